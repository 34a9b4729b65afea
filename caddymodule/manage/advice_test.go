package manage

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func TestAdviceIsTheSameForLongAndShortRows(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Begin("steady", 0), nodetest.Bind("steady", "cad", 2))
		for range 3 {
			// A burst that is a twelfth of the short rows is in every hour.
			r.Expect(rules.Success, nodetest.Begin("brief", 0), nodetest.Bind("brief", "cad", 2), nodetest.Begin("late", 0))
			r.Expect(rules.Refused, nodetest.Bind("late", "cad", 2))
			r.Expect(rules.Success, nodetest.End("brief"), nodetest.End("late"))
			time.Sleep(time.Hour)
		}
		desk := Desk{id: nodetest.App, leases: r.Node}
		hourly, fine := slices.Collect(desk.Usage("", time.Time{}, false))[0], slices.Collect(desk.Usage("", time.Time{}, true))[0]
		if hourly.Advice != fine.Advice || !strings.Contains(fine.Advice, "someone was turned away 3 times") {
			t.Errorf("hours give %q, and five minutes %q", hourly.Advice, fine.Advice)
		}
	})
}
