package protocol

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

const (
	// maxNumberBytes bounds the work of reading a number exactly. Any Threshold
	// that Info shows fits.
	maxNumberBytes = 1 << 10
	// maxExact is the last whole number that every JSON reader holds exactly.
	maxExact = 1<<53 - 1
)

// Text is cloned because a lease would otherwise keep the whole body alive.

func storeUser(c *call, value string) error {
	c.command.User = strings.Clone(value)
	return rules.CheckIdentifier(value)
}

func storeResource(c *call, value string) error {
	c.command.Resource = strings.Clone(value)
	return rules.CheckIdentifier(value)
}

func storeData(c *call, value string) error {
	if err := checkSize(value, rules.MaxDataBytes); err != nil {
		return err
	}
	c.command.Data = strings.Clone(value)
	c.command.Given |= rules.GivenData
	return nil
}

func storeThreshold(c *call, value string) error {
	seconds, ok := parseDecimal(value)
	if !ok {
		return errors.New("is not a finite number of seconds, such as 600 or 90.5")
	}
	if seconds < 0 {
		return errors.New("is negative: use 0 for never")
	}
	c.command.Threshold = seconds
	c.command.Given |= rules.GivenThreshold
	return nil
}

func storeCapacity(c *call, value string) error {
	number, err := parseWhole(value, math.MinInt32, math.MaxInt32)
	c.command.Capacity = int32(number)
	c.command.Given |= rules.GivenCapacity
	return err
}

// checkText refuses what XML cannot carry, so that every protocol gives the text back unchanged.
func checkText(value string, limit int) error {
	if err := checkSize(value, limit); err != nil {
		return err
	}
	for _, r := range value {
		if r < ' ' && r != '\t' && r != '\r' && r != '\n' || r == 0xFFFE || r == 0xFFFF {
			return fmt.Errorf("has the character %U, which XML cannot carry: encode binary data, for example in base64", r)
		}
	}
	return nil
}

func checkSize(value string, limit int) error {
	if len(value) > limit {
		return fmt.Errorf("is %w: %d bytes, and the limit is %d", rules.ErrTooLarge, len(value), limit)
	}
	return nil
}

func parseWhole(text string, least, most int64) (int64, error) {
	// Plain digits are the usual spelling, and far quicker to read.
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && least <= number && number <= most && len(text) <= maxNumberBytes {
		return number, nil
	}
	number, ok := parseDecimal(text)
	if !ok || number < float64(least) || number > float64(most) || !isWhole(text, number) {
		return 0, fmt.Errorf("is not a whole number from %d to %d", least, most)
	}
	return int64(number), nil
}

// parseDecimal reads a finite decimal number. It gives 0 only for a true zero,
// since that means "never" or "unlimited", and never gives -0.
func parseDecimal(text string) (number float64, ok bool) {
	// ParseFloat alone would take NaN, Inf and hexadecimal too.
	if len(text) > maxNumberBytes || strings.TrimLeft(text, "0123456789+-.eE") != "" {
		return 0, false
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number != 0 {
		return number, err == nil
	}
	if rest := strings.TrimLeft(text, "+-.0"); rest == "" || rest[0] == 'e' || rest[0] == 'E' {
		return 0, true
	}
	return math.Copysign(math.SmallestNonzeroFloat64, number), true
}

// isWhole reports whether text, which was rounded to number, has no fraction.
func isWhole(text string, number float64) bool {
	if number != math.Trunc(number) {
		return false
	}
	if number == 0 || !strings.ContainsAny(text, ".eE") {
		return true
	}
	exact, ok := new(big.Rat).SetString(text)
	return ok && exact.IsInt()
}
