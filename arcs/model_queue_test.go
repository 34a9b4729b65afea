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

// This is the part of the model that keeps the queues.

const second = clock.Time(time.Second)

type modelPlace struct {
	user, resource, gate string
	priority, capacity   int32
	units                int64
	joined               clock.Time
	heard, comeBy        clock.Time
	offered, skipped     bool
	away, surplus        bool
	arrival, address     uint64
	lot                  uint32
}

func (m *model) place(user, resource string) *modelPlace {
	for i, p := range m.places {
		if p.user == user && p.resource == resource {
			return &m.places[i]
		}
	}
	return nil
}

// line lists those who wait for a resource and are there, in the order of service.
func (m *model) line(resource string) []modelPlace {
	line := slices.DeleteFunc(slices.Clone(m.places), func(p modelPlace) bool { return p.resource != resource || p.away })
	slices.SortFunc(line, inOrder)
	return line
}

// position is 0 for someone who has no place.
func (m *model) position(user, resource string) int {
	own := m.place(user, resource)
	if own == nil {
		return 0
	}
	return 1 + count(m.line(resource), func(p modelPlace) bool { return inOrder(p, m.onReturn(*own)) < 0 })
}

// ahead lists the waiters who come before the caller, and are neither skipped nor too large for their capacity.
func (m *model) ahead(c arcs.Command) []modelPlace {
	own := m.newPlace(c)
	if p := m.place(c.User, c.Resource); p != nil {
		own = m.onReturn(*p)
	}
	return slices.DeleteFunc(m.line(c.Resource), func(p modelPlace) bool {
		return p.skipped || p.units > max(int64(p.capacity), 1) || inOrder(p, own) >= 0
	})
}

func (m *model) unqueue(gone func(modelPlace) bool) bool {
	before := len(m.places)
	m.places = slices.DeleteFunc(m.places, gone)
	return len(m.places) < before
}

// unqueueUser drops one place, or with no resource all the user's.
func (m *model) unqueueUser(user, resource string) bool {
	return m.unqueue(func(p modelPlace) bool { return p.user == user && (resource == "" || p.resource == resource) })
}

// wait hears a user who has a place, or gives one.
func (m *model) wait(c arcs.Command) (placed bool, err error) {
	if p := m.place(c.User, c.Resource); p != nil {
		slack := min(30, 1+clock.Time(len(m.line(c.Resource))/100)) * second
		if c.Policy != nil {
			m.hearUnderPolicy(p, c)
		} else {
			p.heard = max(p.heard, m.now+slack)
		}
		p.skipped, p.priority, p.capacity, p.units = false, c.Priority, c.Capacity, wanted(c.Count)
		return true, nil
	}
	if !c.Queue || m.binding(c.User, c.Resource) != nil {
		return false, nil
	}
	if !m.roomForPlace(c) {
		return false, rules.ErrLimit
	}
	m.places = append(m.places, m.newPlace(c))
	if m.arrivals++; c.Policy != nil {
		m.hearUnderPolicy(m.place(c.User, c.Resource), c)
	}
	m.events = append(m.events, arcs.Event{Event: rules.Event{Type: rules.Queued, User: c.User, Resource: c.Resource, Count: int32(shownCount(wanted(c.Count)))}, Application: m.name, Group: c.Gate})
	return true, nil
}

func (m *model) resize(c arcs.Command) (changed bool) {
	for i, p := range m.places {
		if p.gate == c.Gate && p.capacity != c.Capacity {
			m.places[i].capacity, changed = c.Capacity, true
		}
	}
	return changed
}

// offer looks at every place afresh, and skips those who have let an offer pass.
func (m *model) offer() {
	for _, listed := range slices.SortedFunc(slices.Values(m.places), inOrder) {
		p := m.place(listed.user, listed.resource)
		c := arcs.Command{Op: arcs.Enter, User: p.user, Resource: p.resource, Priority: p.priority, Count: int32(p.units), Terms: rules.Terms{Capacity: p.capacity}}
		switch {
		case p.skipped || p.away || !m.admits(c):
			p.offered = false
		case !p.offered:
			if p.offered, p.comeBy = true, m.now+15*second; m.policy.KeepPlace > 0 {
				p.comeBy = max(p.comeBy, p.heard)
			}
			m.events = append(m.events, arcs.Event{Event: rules.Event{Type: rules.Offered, User: p.user, Resource: p.resource, Count: int32(shownCount(p.units))}, Application: m.name, Group: p.gate})
		case p.comeBy <= m.now:
			p.offered, p.skipped = false, true
		}
	}
}

// admits says whether the caller fits, behind the current holders and those ahead.
func (m *model) admits(c arcs.Command) bool {
	holders := m.matching("", c.Resource)
	imposed, taken, needed := int64(math.MaxInt64), int64(0), wanted(c.Count)
	yielding := m.yielding(c)
	for _, b := range holders {
		if m.now <= m.bindingDeadline(b) && !slices.Contains(yielding, b) {
			taken += b.units()
			imposed = min(imposed, cmp.Or(b.imposes(), imposed))
			if b.User == c.User {
				needed -= b.units()
			}
		}
	}
	grants := m.grantsLeft(c)
	for _, p := range m.ahead(c) {
		switch limit := min(int64(p.capacity), imposed); {
		case taken+p.units <= limit:
			taken, grants = taken+p.units, grants-1
		case p.units > 1 && p.units <= limit:
			taken = max(taken, limit)
		}
	}
	return grants > 0 && taken+needed <= min(ownCapacity(c, holders), imposed)
}

// yielding lists the current holders whose turn is over, earliest first, if
// the caller comes from the queue.
func (m *model) yielding(c arcs.Command) []modelBinding {
	if m.place(c.User, c.Resource) == nil {
		return nil
	}
	return overdue(slices.DeleteFunc(m.rivals(c), m.notDisplaceable), m.now, modelBinding.turnEnds)
}

func (m *model) notDisplaceable(b modelBinding) bool { return b.byAPI || b.gate.deadline() < m.now }

func (b modelBinding) turnEnds() clock.Time {
	return lease{held: true, threshold: b.maxHold, since: b.gateSince}.deadline()
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}
