package manage

import (
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
)

func TestAdviceKnowsOfPeopleRefusedBeforeItsRows(t *testing.T) {
	turnedAway := usage.Row{Peak: 2, Demand: 3, Capacity: 2, Refused: 1}
	passed := usage.Row{Peak: 2, Demand: 3, Capacity: 2, Refused: 1, Passed: 1}
	wanting := usage.Row{Peak: 2, Demand: 3, Capacity: 2}
	content := usage.Row{Peak: 2, Demand: 2, Capacity: 2}
	for name, c := range map[string]struct {
		rows   []usage.Row
		hidden bool
		says   string
	}{
		"still waiting":   {[]usage.Row{turnedAway, wanting, wanting}, true, "The cap hid the true demand"},
		"refusal too old": {[]usage.Row{wanting, wanting}, true, "The cap hid the true demand"},
		"still passing":   {[]usage.Row{passed, wanting, wanting}, false, "when_full allow let them in"},
		"gone":            {[]usage.Row{turnedAway, content}, false, "Nobody was refused."},
	} {
		t.Run(name, func(t *testing.T) {
			last := len(c.rows) - 1
			got := presentUsage("default", usage.Report{Resource: "seats", Rows: c.rows[last:]}, c.rows[:last], c.rows[last:])
			if got.DemandHidden != c.hidden || !strings.Contains(got.Advice, c.says) {
				t.Errorf("demand_hidden is %v, and the advice %q", got.DemandHidden, got.Advice)
			}
		})
	}
}
