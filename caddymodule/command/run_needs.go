package command

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	leases "github.com/caddy-arcs/caddy-arcs/protocol/client"
)

// needFlags are the flags of a run that say what to hold. Their order matters, since
// --capacity and --count apply to the --resource before them.
type needFlags struct {
	// needs has no Resource in its first element until a --resource comes.
	needs []leases.Need
	// early says that --capacity or --count came before any --resource.
	early bool
}

func (n *needFlags) define(flags *pflag.FlagSet) {
	n.needs = make([]leases.Need, 1)
	flags.Func("resource", "Hold the resource with this `id`. Repeat the flag to hold several", n.setResource)
	flags.Func("capacity", "Let the preceding --resource have this many `units` in all. 0 is no limit, and a negative number binds other callers too "+
		"(default: a fixed gate's or an imposed one, or else 1)", n.setCapacity)
	flags.Func("count", "Take this many `units` of the preceding --resource (default 1)", n.setCount)
}

func (n *needFlags) latest() *leases.Need { return &n.needs[len(n.needs)-1] }

func (n *needFlags) setResource(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return errors.New("it is empty")
	case n.latest().Resource == "":
		n.early = *n.latest() != leases.Need{}
		n.latest().Resource = name
	case n.latest().Resource != name:
		n.needs = append(n.needs, leases.Need{Resource: name})
	}
	return nil
}

var errGivenTwice = errors.New("it was given more than once for one resource, with different values")

func (n *needFlags) setCapacity(text string) error {
	capacity, err := strconv.ParseInt(text, 0, 32)
	switch earlier := n.latest().Capacity; {
	case err != nil:
		return errors.New("it is not a whole number of 32 bits")
	case earlier != nil && *earlier != int(capacity):
		return errGivenTwice
	}
	n.latest().Capacity = new(int(capacity))
	return nil
}

func (n *needFlags) setCount(text string) error {
	count, err := strconv.Atoi(text)
	switch earlier := n.latest().Count; {
	case err != nil || count < 1:
		return errors.New("it is not a whole number from 1 up")
	case earlier != 0 && earlier != count:
		return errGivenTwice
	}
	n.latest().Count = count
	return nil
}

// check follows the last flag.
func (n *needFlags) check() error {
	if n.early && len(n.needs) > 1 {
		return errors.New("with several resources, put --capacity and --count after the --resource that they are for")
	}
	return nil
}

var leaseVariable = regexp.MustCompile(`^ARCS_(FENCE|SEATS?)(_\d+)?=`)

// withLeases returns an environment that tells a command of its leases, and of none
// that belong to a run around this one.
func withLeases(env []string, held []*leases.Lease) []string {
	env = slices.DeleteFunc(env, leaseVariable.MatchString)
	describe := func(suffix string, l *leases.Lease) {
		seats := make([]string, len(l.Seats))
		for i, seat := range l.Seats {
			seats[i] = strconv.Itoa(seat)
		}
		env = append(env, fmt.Sprintf("ARCS_FENCE%s=%d", suffix, l.Fence), fmt.Sprintf("ARCS_SEAT%s=%d", suffix, l.Seat),
			fmt.Sprintf("ARCS_SEATS%s=%s", suffix, strings.Join(seats, ",")))
	}
	describe("", held[0])
	for i, l := range held {
		describe(fmt.Sprint("_", i+1), l)
	}
	return env
}
