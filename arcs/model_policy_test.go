package arcs_test

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// This is the part of the model that follows a gate's policy: keep_place, admit, opens and
// per_address. All the gates of a history have the same one, or none.

type modelGrant struct {
	resource string
	// at is when it was made, and turn is the turn of the rate that it used.
	at, turn clock.Time
}

func (m *model) closed() bool { return m.wall < m.policy.Opens }

// grantsLeft is how many seats the opening and the rate allow the caller and those ahead of it.
func (m *model) grantsLeft(c arcs.Command) (left int) {
	switch {
	case c.Op != arcs.Bind && m.closed():
		return 0
	case c.Op == arcs.Bind || m.policy.Admit == 0 || m.binding(c.User, c.Resource) != nil:
		return math.MaxInt
	}
	recent := m.recentGrants(c.Resource)
	for turn := m.nextTurn(recent); turn <= m.now && len(recent)+left < int(m.policy.Admit); turn += m.gap() {
		left++
	}
	return left
}

func (m *model) gap() clock.Time { return m.policy.Span / clock.Time(m.policy.Admit) }

func (m *model) recentGrants(resource string) []modelGrant {
	return slices.DeleteFunc(slices.Clone(m.grants), func(g modelGrant) bool { return g.resource != resource || g.at+m.policy.Span < m.now })
}

func (m *model) nextTurn(recent []modelGrant) clock.Time {
	if len(recent) == 0 {
		return m.now
	}
	return max(recent[len(recent)-1].turn+m.gap(), m.now-min(m.policy.Span/10, 5*second))
}

func (m *model) noteGrant(c arcs.Command) {
	if c.Op != arcs.Bind && m.policy.Admit > 0 {
		m.grants = append(m.grants, modelGrant{c.Resource, m.now, m.nextTurn(m.recentGrants(c.Resource))})
	}
}

func (m *model) hasItsShare(resource string, address uint64) bool {
	has := count(m.matching("", resource), func(b modelBinding) bool { return b.gate.held && b.address == address }) +
		count(m.places, func(p modelPlace) bool { return p.resource == resource && p.address == address && !p.surplus })
	return address != 0 && m.policy.PerAddress > 0 && has >= int(m.policy.PerAddress)
}

// newPlace is the one that the caller would get, behind all who came before.
func (m *model) newPlace(c arcs.Command) modelPlace {
	return modelPlace{
		user: c.User, resource: c.Resource, gate: c.Gate, priority: c.Priority, capacity: c.Capacity, units: wanted(c.Count),
		arrival: m.arrivals + 1, joined: m.now, heard: m.now + c.ThereFor, address: c.Address,
		surplus: m.binding(c.User, c.Resource) == nil && m.hasItsShare(c.Resource, c.Address),
	}
}

// onReturn is a place as it stands when its waiter asks again.
func (m *model) onReturn(p modelPlace) modelPlace {
	since := m.wall - clock.Wall((m.now-p.heard)/clock.Time(time.Millisecond))
	aroundOutage := m.excused != 0 && max(p.heard-m.excused, m.excused-p.heard) <= 600*second
	if p.away && !m.closed() && since < m.policy.Opens && !aroundOutage {
		p.lot = 0
	}
	p.away = false
	return p
}

// hearUnderPolicy also follows the taking of a place.
func (m *model) hearUnderPolicy(p *modelPlace, c arcs.Command) {
	*p = m.onReturn(*p)
	if p.heard = m.now + c.ThereFor; p.surplus && !m.hasItsShare(p.resource, p.address) {
		m.arrivals++
		p.surplus, p.lot, p.arrival = false, 0, m.arrivals
	}
	if p.lot == 0 && m.closed() {
		p.lot = 1 + c.Lot
	}
}

func inOrder(a, b modelPlace) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), falseFirst(a.surplus, b.surplus),
		falseFirst(a.lot == 0, b.lot == 0), cmp.Compare(a.lot, b.lot), cmp.Compare(a.arrival, b.arrival))
}

func falseFirst(a, b bool) int {
	number := map[bool]int{true: 1}
	return number[a] - number[b]
}

// roomForPlace drops the places that the limits call for, and reports whether that was enough.
func (m *model) roomForPlace(c arcs.Command) bool {
	surplus, before := m.newPlace(c).surplus, slices.Clone(m.places)
	within := func(limit int, belongs, mayGo func(modelPlace) bool, first func(a, b modelPlace) int) bool {
		if count(m.places, belongs) < max(limit, count(before, belongs)) {
			return true
		}
		spare := slices.DeleteFunc(slices.Clone(m.places), func(p modelPlace) bool { return !belongs(p) || !mayGo(p) })
		return len(spare) > 0 && m.unqueue(func(p modelPlace) bool { return p == slices.MinFunc(spare, first) })
	}
	spare := func(p modelPlace) bool { return p.surplus && p.away || !surplus && (p.surplus || p.away) }
	leastClaim := func(a, b modelPlace) int {
		if a.surplus && b.surplus {
			a.heard = b.heard
		}
		return cmp.Or(falseFirst(b.surplus, a.surplus), falseFirst(b.away, a.away), cmp.Compare(a.heard, b.heard), cmp.Compare(b.arrival, a.arrival))
	}
	oldest := func(a, b modelPlace) int { return cmp.Compare(a.arrival, b.arrival) }
	return m.allOrNothing(func() bool {
		return within(c.Limits.UserPlaces, func(p modelPlace) bool { return p.user == c.User }, func(p modelPlace) bool { return p.away }, oldest) &&
			within(c.Limits.GatePlaces, func(p modelPlace) bool { return p.gate == c.Gate }, spare, leastClaim) &&
			within(c.Limits.Places, func(modelPlace) bool { return true }, spare, leastClaim)
	})
}

// agePlaces sets the late away, and lapses the silent.
func (m *model) agePlaces(outage bool) {
	if m.policy == (rules.Policy{}) {
		m.unqueue(func(p modelPlace) bool { return p.heard+90*second < m.now })
		return
	}
	if outage && slices.ContainsFunc(m.places, modelPlace.there) {
		m.excused = m.now + 10*second
	}
	for i := range m.places {
		if p := &m.places[i]; !p.away && max(p.heard, m.excused) < m.now {
			p.away, p.offered, p.heard = true, false, max(p.heard, m.excused)
		}
	}
	m.unqueue(func(p modelPlace) bool { return p.away && p.heard+m.policy.KeepPlace < m.now })
}

func (p modelPlace) there() bool { return !p.away }
