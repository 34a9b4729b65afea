// Package limit words the refusal of a call that would pass a stated total.
package limit

import (
	"errors"
	"fmt"
)

// Err is what every such refusal wraps.
var Err = errors.New("limit reached")

// Reached says that a holder, such as "a user", has the most of something.
func Reached(holder string, most int, what string) error {
	return fmt.Errorf("%w: %s holds at most %d %s", Err, holder, most, what)
}

// Room is how much text an application has, and may have, in bytes.
type Room struct{ Used, Most int }

// Check refuses growth past the total. What does not grow always fits.
func (r Room) Check(growth int) error {
	if growth > 0 && r.Used+growth > r.Most {
		return Reached("an application", r.Most, "bytes of Data, State and messages")
	}
	return nil
}
