package arcs_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

func TestCheckIdentifier(t *testing.T) {
	longest := strings.Repeat("é", rules.MaxIdentifierBytes/2)
	for _, id := range []string{"alice", "Ann Lee", "doc:/a?b=<c>", "日本語", "\uFFFD", longest} {
		if err := rules.CheckIdentifier(id); err != nil {
			t.Errorf("%q %v", id, err)
		}
	}
	for id, cause := range map[string]string{
		"": "empty", "a\tb": "U+0009", "a\x7f": "U+007F", "a\u0085": "U+0085", "\uFFFF": "U+FFFF",
		"caf\xe9": "UTF-8", longest + "x": "1025 bytes",
	} {
		err := rules.CheckIdentifier(id)
		if err == nil || !strings.Contains(err.Error(), cause) || errors.Is(err, rules.ErrTooLarge) != (len(id) > len(longest)) {
			t.Errorf("%q gave %v, want an error that says %q", id, err, cause)
		}
	}
}

func TestUnknownOperationIsAnError(t *testing.T) {
	for op := range arcs.KeepSecret + 2 {
		result := arcs.NewState().Apply(&arcs.Command{Op: op, Application: app, User: "alice", Resource: "doc"})
		if known := arcs.Begin <= op && op <= arcs.KeepSecret; op.Known() != known || (result.Err == nil) != known {
			t.Errorf("operation %d: Known is %t, and Apply gave %+v", op, op.Known(), result)
		}
	}
}
