package rules

import (
	"errors"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// The largest sizes, in bytes of UTF-8.
const (
	MaxIdentifierBytes = 1 << 10
	MaxDataBytes       = 16 << 10
)

// ErrTooLarge marks text that is past its size limit.
var ErrTooLarge = errors.New("too large")

// CheckIdentifier says why id cannot name a user, a resource or an
// application. The error reads on from the name of the argument.
func CheckIdentifier(id string) error {
	switch {
	case id == "":
		return errors.New("is empty")
	case len(id) > MaxIdentifierBytes:
		return fmt.Errorf("is %w: %d bytes, and the limit is %d", ErrTooLarge, len(id), MaxIdentifierBytes)
	case !utf8.ValidString(id):
		return errors.New("is not valid UTF-8")
	}
	for _, r := range id {
		// XML cannot carry the last two, so a SOAP reply would show another name.
		if (r < ' ' || r > '~') && (unicode.IsControl(r) || r == 0xFFFE || r == 0xFFFF) {
			return fmt.Errorf("has the control character %U", r)
		}
	}
	return nil
}
