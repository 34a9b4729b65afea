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
	heard, offeredAt     clock.Time
	offered, skipped     bool
}

func (m *model) place(user, resource string) *modelPlace {
	for i, p := range m.places {
		if p.user == user && p.resource == resource {
			return &m.places[i]
		}
	}
	return nil
}

// line lists those who wait for a resource, in the order of service.
func (m *model) line(resource string) (line []*modelPlace) {
	for i, p := range m.places {
		if p.resource == resource {
			line = append(line, &m.places[i])
		}
	}
	slices.SortStableFunc(line, func(a, b *modelPlace) int { return cmp.Compare(b.priority, a.priority) })
	return line
}

// position is 0 for someone who has no place.
func (m *model) position(user, resource string) int {
	return slices.Index(m.line(resource), m.place(user, resource)) + 1
}

// ahead lists the unskipped waiters who come before the caller.
func (m *model) ahead(c arcs.Command) (ahead []*modelPlace) {
	own, priority := m.place(c.User, c.Resource), c.Priority
	if own != nil {
		priority = own.priority
	}
	earlier := true
	for i, p := range m.places {
		switch {
		case &m.places[i] == own:
			earlier = false
		case p.resource == c.Resource && !p.skipped && (p.priority > priority || p.priority == priority && earlier):
			ahead = append(ahead, &m.places[i])
		}
	}
	slices.SortStableFunc(ahead, func(a, b *modelPlace) int { return cmp.Compare(b.priority, a.priority) })
	return ahead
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
		p.heard, p.skipped, p.priority, p.capacity = max(p.heard, m.now+slack), false, c.Priority, c.Capacity
		p.units = wanted(c.Count)
		return true, nil
	}
	if !c.Queue || m.binding(c.User, c.Resource) != nil {
		return false, nil
	}
	if count(m.places, func(p modelPlace) bool { return p.user == c.User }) >= c.Limits.UserPlaces ||
		count(m.places, func(p modelPlace) bool { return p.gate == c.Gate }) >= c.Limits.GatePlaces ||
		len(m.places) >= c.Limits.Places {
		return false, rules.ErrLimit
	}
	m.places = append(m.places, modelPlace{
		user: c.User, resource: c.Resource, gate: c.Gate, priority: c.Priority, capacity: c.Capacity, units: wanted(c.Count), joined: m.now, heard: m.now,
	})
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

// agePlaces lapses the silent, and skips those who let an offer pass.
func (m *model) agePlaces() {
	m.unqueue(func(p modelPlace) bool { return p.heard+90*second < m.now })
	for i, p := range m.places {
		if p.offered && p.offeredAt+15*second <= m.now {
			m.places[i].offered, m.places[i].skipped = false, true
		}
	}
}

// offer looks at every place afresh.
func (m *model) offer() {
	for i, p := range m.places {
		c := arcs.Command{Op: arcs.Enter, User: p.user, Resource: p.resource, Priority: p.priority, Count: int32(p.units), Terms: rules.Terms{Capacity: p.capacity}}
		admitted := !p.skipped && m.admits(c)
		if admitted && !p.offered {
			m.places[i].offeredAt = m.now
			m.events = append(m.events, arcs.Event{Event: rules.Event{Type: rules.Offered, User: p.user, Resource: p.resource, Count: int32(shownCount(p.units))}, Application: m.name, Group: p.gate})
		}
		m.places[i].offered = admitted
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
	for _, p := range m.ahead(c) {
		switch limit := min(int64(p.capacity), imposed); {
		case taken+p.units <= limit:
			taken += p.units
		case p.units > 1 && p.units <= limit:
			taken = max(taken, limit)
		}
	}
	return taken+needed <= min(ownCapacity(c, holders), imposed)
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
