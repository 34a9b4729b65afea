package arcs_test

import (
	"cmp"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

var (
	queueOps = rapid.SampledFrom([]arcs.Op{
		arcs.Enter, arcs.Enter, arcs.KeepPlace, arcs.Enter, arcs.Takeover, arcs.Bind, arcs.Begin, arcs.Leave, arcs.Enter, arcs.Renew,
		arcs.Seen, arcs.CheckIn, arcs.Bind, arcs.Begin, arcs.Resize, arcs.Release, arcs.Unqueue, arcs.End, arcs.Refuse,
	})
	// These often add up to the time for which an offer or a place lasts.
	queuePauses = rapid.SampledFrom([]time.Duration{
		time.Second, 5 * time.Second, 2 * time.Second, 15*time.Second - 1, 1, 10 * time.Second, 80 * time.Millisecond,
		15 * time.Second, 26 * time.Second, 75 * time.Second, 90 * time.Second, 24 * time.Hour,
	})
	queueThresholds = rapid.SampledFrom([]float64{25, 1000, 2, 5, 0, 0.5, 1e-12})
	maxHolds        = rapid.SampledFrom([]float64{0, 5, 1, 30, 0, 1e-12, 1e18})
	priorities      = rapid.SampledFrom([]int32{0, 0, 1, -1, 0, 1<<31 - 1, -1 << 31})
)

// drawPolicy leaves each option out now and then.
func drawPolicy(t *rapid.T, start clock.Wall) rules.Policy {
	policy := rules.Policy{
		KeepPlace:  rapid.SampledFrom([]clock.Time{900 * second, 20 * second, 1}).Draw(t, "keep place"),
		PerAddress: rapid.SampledFrom([]int32{1, 2, 0}).Draw(t, "per address"),
	}
	if policy.Admit = rapid.SampledFrom([]int32{2, 20, 1, 0}).Draw(t, "admit"); policy.Admit > 0 {
		policy.Span = rapid.SampledFrom([]clock.Time{10 * second, 60 * second, second}).Draw(t, "span")
	}
	if after := rapid.SampledFrom([]clock.Wall{15_000, 0, 6000, 100_000}).Draw(t, "opens"); after > 0 {
		policy.Opens = start + after
	}
	return policy
}

// drawGateOptions fills in what only gates send.
func (h *history) drawGateOptions(t *rapid.T, m *model, c *arcs.Command) {
	c.Gate = rapid.SampledFrom([]string{"g0", "g1"}).Draw(t, "gate")
	c.Queue = rapid.IntRange(0, 5).Draw(t, "no queue if 5") < 5
	c.Allow = !c.Queue && rapid.Bool().Draw(t, "allow")
	c.Priority, c.MaxHold = priorities.Draw(t, "priority"), maxHolds.Draw(t, "max hold")
	if b := m.binding(c.User, c.Resource); rapid.IntRange(0, 7).Draw(t, "fenced if 7") == 7 {
		c.Fence = m.fence
		if b != nil && rapid.Bool().Draw(t, "own fence") {
			c.Fence = b.fence
		}
	}
	if h.policed {
		// Nobody is due back so late as to be Awaited, which has tests of its own.
		c.Policy, c.ThereFor = &m.policy, rapid.SampledFrom([]clock.Time{30 * second, 8 * second, 2 * second}).Draw(t, "there for")
		c.Address, c.Lot = rapid.Uint64Range(1, 3).Draw(t, "address"), rapid.Uint32Range(0, 9).Draw(t, "lot")
	}
	switch c.Op {
	case arcs.Seen:
		c.At = m.now + second - clock.Time(h.pause(t))
	case arcs.Leave:
		c.Reason = rules.ReasonLogout
	case arcs.Unqueue:
		if rapid.Bool().Draw(t, "all places") {
			c.Resource = ""
		}
	}
}

// compareQueueReads checks the reads with which a gate avoids a write.
func (h *history) compareQueueReads(t *rapid.T, m *model, c arcs.Command, when clock.Moment) {
	p := m.place(c.User, c.Resource)
	stale := p != nil && (p.heard < when.Time || p.skipped || p.priority != c.Priority || p.capacity != c.Capacity || p.units > 1)
	stale = stale || p != nil && (p.away || p.lot == 0 && when.Wall < m.policy.Opens || p.surplus && !m.hasItsShare(p.resource, p.address))
	if got, _ := h.questioned.View(c.Application, when).Place(c.Args()); got.Stale != stale {
		t.Fatalf("Place(%+v, %+v) = %+v for %+v", c, when, got, p)
	}
	resized := m.clone()
	if got, want := h.questioned.View(c.Application, clock.Moment{}).NeedsResize(c.Terms), resized.resize(c); got != want {
		t.Fatalf("NeedsResize(%+v) = %t", c, got)
	}
	if p == nil && m.binding(c.User, c.Resource) == nil {
		joined := m.clone()
		c.Op, c.Queue = arcs.KeepPlace, true
		if got, want := h.questioned.View(c.Application, clock.Moment{}).MayQueue(c.Args()), joined.apply(c).Err; (got == nil) != (want == nil) {
			t.Fatalf("MayQueue(%+v) = %v, want %v", c, got, want)
		}
	}
}

func (h *history) comparePools(t *rapid.T, s *arcs.State, m *model) {
	for _, resource := range h.resourceNames {
		for _, user := range h.userNames {
			got, ok := s.View(m.name, m.moment()).Place(&rules.Args{User: user, Resource: resource, Policy: &m.policy})
			if want := m.position(user, resource); got.Position != want || ok != (want > 0) {
				t.Fatalf("the place of %s for %s is %+v, %t; want position %d", user, resource, got, ok, want)
			}
		}
		if s == h.plain {
			continue
		}
		holders := m.matching("", resource)
		slices.SortStableFunc(holders, func(a, b modelBinding) int { return cmp.Compare(m.bindingDeadline(a), m.bindingDeadline(b)) })
		var want []string
		for _, b := range holders[:min(len(holders), 2)] {
			want = append(want, b.User)
		}
		if got := s.View(m.name, clock.Moment{}).PoolOf(resource).IdlestHolders(2); !slices.Equal(got, want) {
			t.Fatalf("the holders of %s are %v, want %v", resource, got, want)
		}
	}
}

// sameRecords reports whether nothing but the time differs.
func (m *model) sameRecords(other *model) bool {
	return slices.Equal(m.users, other.users) && slices.Equal(m.bindings, other.bindings) && slices.Equal(m.places, other.places)
}
