package node_test

import (
	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

// useUnits leaves a lease of three units, and a waiter for two who keeps the last one from a newcomer.
func (a author) useUnits() {
	units := func(user string, count int32, waits bool) arcs.Command {
		return changed(nodetest.Bind(user, "gpus", 4), func(c *arcs.Command) { c.Count, c.Queue = count, waits })
	}
	a.expect(rules.Success, nodetest.Begin("trainer", 0), nodetest.Begin("tuner", 0), nodetest.Begin("tester", 0), units("trainer", 3, false))
	a.expect(rules.Refused, units("tuner", 2, true), units("tester", 1, false),
		changed(nodetest.CheckIn("tuner"), func(c *arcs.Command) { c.Resource = "gpus" }))
}
