package arcs_test

import (
	"pgregory.net/rapid"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

var (
	counts = rapid.SampledFrom([]int32{2, 3, 1, 4, 0, 6, 9})
	// Most callers agree on the capacity, so that they contend.
	unitCapacities = rapid.SampledFrom([]int32{6, 6, 6, 4, -6, -3, 8, 0})
)

// drawUnits draws a Bind with a Count, or another call that its user would make.
func (h *history) drawUnits(t *rapid.T, m *model, c arcs.Command) arcs.Command {
	if u := m.user(c.User); u == nil || !u.session.held {
		return begin(c.User, h.threshold(t))
	}
	c.Op = rapid.SampledFrom([]arcs.Op{arcs.Bind, arcs.Bind, arcs.Release, arcs.Bind, arcs.CheckIn}).Draw(t, "op")
	c.Resource = rapid.SampledFrom(h.resourceNames).Draw(t, "resource")
	if c.Op == arcs.CheckIn {
		c.Fence = rapid.Uint64Range(0, m.fence).Draw(t, "fence")
	}
	if c.Op == arcs.Bind {
		c.Count, c.Queue = counts.Draw(t, "count"), h.queueing && rapid.IntRange(0, 3).Draw(t, "no wait if 3") < 3
		if rapid.IntRange(0, 7).Draw(t, "no capacity if 7") < 7 {
			c.Given, c.Capacity = rules.GivenCapacity, unitCapacities.Draw(t, "capacity")
		}
	}
	return c
}
