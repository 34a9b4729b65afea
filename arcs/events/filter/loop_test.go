package filter_test

import (
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
)

// A few dozen steps of any of these would take hours, or all memory.
func TestLoopsThatDoubleAValueAreRefused(t *testing.T) {
	for _, text := range []string{
		`[1].map(x, [x, x]).map(x, [x, x]).all(x, x == x)`,
		`[1].map(x, {x: x}).map(x, {x: x}).size() > 0`,
		`[1].all(a, [[a, a]].all(b, b == b))`,
		`["a"].all(a, [string(dyn(a) + dyn(a))].all(b, b != ""))`,
	} {
		if _, err := filter.Compile(text); err == nil || !strings.Contains(err.Error(), "a loop goes over") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestLoopsGoOverDataAndPlainValues(t *testing.T) {
	for text, event := range map[string]int{
		`["x", "doc:"].exists(p, resource.startsWith(p))`: 1,
		`[-1, 2].exists(s, seat == s)`:                    2,
		`data.exists(name, name.startsWith("si"))`:        3,
	} {
		f, err := filter.Compile(text)
		if err != nil || !f.Match(&filter.Attributes{Event: &samples[event]}) {
			t.Errorf("%s: no match, and the error is %v", text, err)
		}
	}
}
