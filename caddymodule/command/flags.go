package command

import (
	"fmt"

	"github.com/spf13/pflag"
)

// watchRepeats returns a check, for use once the flags are parsed, that fails if a
// flag was given two different values. Left alone, the parser would keep the last
// value and drop the others without a word.
func watchRepeats(flags *pflag.FlagSet) (check func() error) {
	var conflict error
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Value = watchedValue{Value: flag.Value, flag: flag, conflict: &conflict}
	})
	return func() error { return conflict }
}

// watchedValue is a flag's value that records a conflict when it is replaced.
type watchedValue struct {
	pflag.Value
	flag     *pflag.Flag
	conflict *error
}

func (v watchedValue) Set(text string) error {
	earlier := v.String()
	if err := v.Value.Set(text); err != nil {
		return err
	}
	if v.flag.Changed && v.String() != earlier {
		*v.conflict = fmt.Errorf("--%s was given more than once, as %q and %q, but it takes one value", v.flag.Name, earlier, v.String())
	}
	return nil
}
