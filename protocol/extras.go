package protocol

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

const (
	headerPrefix = "Arcs-"
	// TokenHeader carries a secret, and must be kept out of logs.
	TokenHeader = headerPrefix + "Token"

	maxWaitSeconds = 300
)

func storeToken(c *call, value string) error {
	c.token = value
	err := rules.CheckIdentifier(value)
	if err == nil || errors.Is(err, rules.ErrTooLarge) {
		return err
	}
	return errors.New("must be UTF-8 without control characters")
}

func storeWait(c *call, value string) error {
	seconds, ok := parseDecimal(value)
	if !ok || seconds < 0 || seconds > maxWaitSeconds {
		return fmt.Errorf("is not a number of seconds from 0 to %d", maxWaitSeconds)
	}
	c.waits, c.wait = true, time.Duration(seconds*float64(time.Second))
	return nil
}

// storeFence refuses 0, which no grant has and which would release any.
func storeFence(c *call, value string) error {
	number, err := parseWhole(value, 1, maxExact)
	if err != nil {
		return errors.New("is not a whole number from 1 up, as Bind gives")
	}
	c.command.Fence = uint64(number)
	return nil
}

func checkFenceHasResource(c *call) error {
	if c.command.Fence != 0 && c.command.Resource == "" {
		return errors.New("a Fence needs the ResourceID that it was granted for")
	}
	return nil
}

// setHeaders takes extra arguments from headers. It does so in every protocol,
// since to ignore a Token or a Fence would drop a guard that the caller asked for.
func (c *call) setHeaders(header http.Header) error {
	for key, values := range header {
		name, ours := strings.CutPrefix(key, headerPrefix)
		if !ours {
			continue
		}
		if c.array != nil {
			return fmt.Errorf("an array takes no header %s: give each call its own arguments", quote(key))
		}
		position := slices.IndexFunc(c.method.Arguments, func(a argument) bool { return a.header && strings.EqualFold(a.Name, name) })
		if position < 0 {
			return fmt.Errorf("%s takes no header %s", c.method.Name, quote(key))
		}
		// A blank line or an empty field leaves the argument to the header.
		if bit := uint32(1) << position; c.given&bit == 0 {
			c.seen &^= bit
		}
		for _, value := range values {
			if err := c.set(position, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// refuseExtrasInURL keeps a guard from being dropped unseen. It looks for the extras that
// several methods share, and for the call's own. Any other query is ignored.
func (c *call) refuseExtrasInURL(u *url.URL) error {
	if u.RawQuery == "" {
		return nil
	}
	query, arguments := u.Query(), []argument{token, wait, fence}
	if c.method != nil {
		arguments = append(arguments, c.method.Arguments...)
	}
	for _, a := range arguments {
		if a.header && query.Has(a.Name) {
			return fmt.Errorf("%s goes in the call or in the header %s%[1]s, not in the URL", a.Name, headerPrefix)
		}
	}
	return nil
}

// setExtraHeaders gives the extra results of a protocol whose body has no room for them.
func setExtraHeaders(w http.ResponseWriter, m *method, content reply) {
	for i, value := range content.extras {
		if value != "" {
			w.Header()[headerPrefix+m.extraResults[i].Name] = content.extras[i : i+1 : i+1]
		}
	}
}
