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

// This is the part of the model that makes room: capacities, limits, evictions.

func (m *model) bindingDeadline(b modelBinding) clock.Time {
	if b.byAPI {
		return max(b.gate.deadline(), m.user(b.User).session.deadline())
	}
	return b.gate.deadline()
}

func (m *model) userDeadline(u modelUser) clock.Time {
	deadline := u.session.deadline()
	for _, b := range m.matching(u.User, "") {
		deadline = max(deadline, b.gate.deadline())
	}
	return deadline
}

// overdue keeps the overdue items, longest overdue first and then oldest first.
func overdue[T any](items []T, now clock.Time, deadline func(T) clock.Time) []T {
	late := slices.DeleteFunc(slices.Clone(items), func(item T) bool { return now <= deadline(item) })
	slices.SortStableFunc(late, func(a, b T) int { return cmp.Compare(deadline(a), deadline(b)) })
	return late
}

func (m *model) overdueOthers(caller string) []modelUser {
	return slices.DeleteFunc(overdue(m.users, m.now, m.userDeadline), func(u modelUser) bool { return u.User == caller })
}

func (m *model) overdueGateOnly() []modelBinding {
	return slices.DeleteFunc(overdue(m.bindings, m.now, m.bindingDeadline), func(b modelBinding) bool { return b.byAPI })
}

func (b modelBinding) imposes() int64 {
	if b.byAPI && b.Capacity < 0 {
		return -int64(b.Capacity)
	}
	return 0
}

func ownCapacity(c arcs.Command, holders []modelBinding) int64 {
	switch capacity := int64(c.Capacity); {
	case c.Op != arcs.Bind:
		return capacity
	case c.Given.Has(rules.GivenCapacity):
		return cmp.Or(max(capacity, -capacity), math.MaxInt64)
	}
	widest := int64(1)
	for _, b := range holders {
		widest = max(widest, b.imposes())
	}
	return widest
}

func (m *model) rivals(c arcs.Command) []modelBinding {
	return slices.DeleteFunc(m.matching("", c.Resource), func(b modelBinding) bool { return b.User == c.User })
}

// freeSlot evicts what the caller needs to fit in the resource, or nobody.
func (m *model) freeSlot(c arcs.Command) bool {
	if !m.admits(c) {
		return false
	}
	holders, all := m.rivals(c), m.matching("", c.Resource)
	fitsWithout := func(gone []modelBinding) bool {
		limit, staying := ownCapacity(c, all), wanted(c.Count)
		for _, b := range all {
			if !slices.Contains(gone, b) {
				if b.User != c.User {
					staying += b.units()
				}
				limit = min(limit, cmp.Or(b.imposes(), limit))
			}
		}
		return staying <= limit
	}

	// No current holder goes while an overdue one stays.
	var victims []modelBinding
	displaces := !fitsWithout(overdue(holders, m.now, m.bindingDeadline))
	for late := append(overdue(holders, m.now, m.bindingDeadline), m.yielding(c)...); len(late) > 0 && !fitsWithout(victims); late = late[1:] {
		victims = append(victims, late[0])
	}
	for i := len(victims) - 1; i >= 0 && !displaces; i-- {
		if fewer := slices.Delete(slices.Clone(victims), i, i+1); fitsWithout(fewer) {
			victims = fewer
		}
	}
	yielding := m.yielding(c)
	for _, b := range victims {
		if slices.Contains(yielding, b) {
			m.drop(b, rules.Evicted, rules.ReasonMaxHold)
			continue
		}
		m.drop(b, rules.Evicted, rules.ReasonIdle)
		if b.byAPI {
			m.wipeOut(b.User)
		}
	}
	return true
}

// admitUser makes sure that the caller has a user slot.
func (m *model) admitUser(c arcs.Command) bool {
	if m.user(c.User) != nil {
		return true
	}
	for len(m.users) >= c.Limits.Users {
		late := m.overdueOthers(c.User)
		if len(late) == 0 {
			return false
		}
		m.evictUser(late[0].User)
	}
	m.addUser(c.User)
	return true
}

func (m *model) addUser(name string) {
	if m.user(name) == nil {
		m.users = append(m.users, modelUser{UserRow: rules.UserRow{User: name, Initial: m.wall.Time()}})
	}
}

// grant adds the caller's binding. A limit on bindings only stops a count from
// growing, so total is the application's count before the call.
func (m *model) grant(c arcs.Command, total int) bool {
	if len(m.bindings) >= max(total, c.Limits.Bindings) {
		gates := m.overdueGateOnly()
		users := slices.DeleteFunc(m.overdueOthers(c.User), func(u modelUser) bool { return m.matching(u.User, "") == nil })
		switch {
		case len(gates) > 0 && (len(users) == 0 || gates[0].gate.deadline() <= m.userDeadline(users[0])):
			m.drop(gates[0], rules.Evicted, rules.ReasonLimit)
		case len(users) > 0:
			m.evictUser(users[0].User)
		default:
			return false
		}
	}

	// A user that only gates know may just have ended with its last binding.
	m.addUser(c.User)
	m.fence++
	b := modelBinding{
		BindingRow: rules.BindingRow{User: c.User, Resource: c.Resource, Initial: m.wall.Time()},
		fence:      m.fence, seat: m.lowestSeat(c.Resource),
	}
	m.bindings = append(m.bindings, b)
	m.meet(c)
	m.noteGrant(c)
	event := m.record(b, rules.Bound, "")
	event.Count = int32(shownCount(wanted(c.Count)))
	if c.Op != arcs.Bind {
		event.Group = c.Gate
	}
	if p := m.place(c.User, c.Resource); p != nil {
		event.FromQueue, event.Waited = true, time.Duration(m.now-p.joined)
	}
	m.unqueueUser(c.User, c.Resource)
	return true
}

// meet notes who named a resource first. No history here has so many resources
// that some share a group.
func (m *model) meet(c arcs.Command) {
	if _, met := m.namedBy[c.Resource]; !met {
		m.namedBy[c.Resource] = c.Gate
	}
}

func (m *model) dataFits(c arcs.Command) bool {
	var held modelBinding
	if b := m.binding(c.User, c.Resource); b != nil {
		held = *b
	}
	growth := 4 * int(max(wanted(c.Count)-held.units(), 0))
	if c.Given.Has(rules.GivenData) {
		growth += len(c.Data) - len(held.Data)
	}
	if growth <= 0 {
		return true
	}
	total := growth
	for _, b := range m.bindings {
		total += len(b.Data) + 4*int(b.units()-1)
	}
	return total <= c.Limits.DataBytes
}

// wipeOut ends a session with its API bindings, and spares what gates hold.
func (m *model) wipeOut(user string) {
	latest := longAgo
	for _, b := range m.matching(user, "") {
		if !b.gate.held {
			m.drop(b, rules.Evicted, rules.ReasonIdle)
			continue
		}
		kept := m.binding(user, b.Resource)
		kept.byAPI, kept.Data, kept.more, kept.Capacity = false, "", "", b.gateShows
		// Info goes back to the threshold of the gate with the latest traffic.
		if b.gate.since >= latest {
			latest, m.user(user).Threshold = b.gate.since, b.gate.threshold
		}
	}
	m.endSession(user, rules.ReasonIdle)
}

func (m *model) evictUser(user string) {
	for _, b := range m.matching(user, "") {
		m.drop(b, rules.Evicted, rules.ReasonLimit)
	}
	m.endSession(user, rules.ReasonLimit)
}

func (m *model) endSession(user string, why rules.Reason) {
	if u := m.user(user); u != nil && u.session.held {
		u.session = lease{}
		m.endRequests(user)
		m.events = append(m.events, arcs.Event{Event: rules.Event{Type: rules.Ended, User: user, Reason: why}, Application: m.name})
		m.forgetIfEmpty(user)
	}
}

func (m *model) drop(b modelBinding, how rules.EventType, why rules.Reason) {
	m.bindings = slices.DeleteFunc(m.bindings, func(other modelBinding) bool { return other.fence == b.fence })
	m.record(b, how, why)
	m.noteAbandoned(b, why)
	m.forgetIfEmpty(b.User)
}

func (m *model) forgetIfEmpty(user string) {
	if !m.user(user).session.held && m.matching(user, "") == nil {
		m.endRequests(user)
		m.users = slices.DeleteFunc(m.users, func(u modelUser) bool { return u.User == user })
	}
}

func (m *model) record(b modelBinding, what rules.EventType, why rules.Reason) *arcs.Event {
	group := cmp.Or(m.namedBy[b.Resource], b.Resource)
	if b.gate.held {
		group = b.gateName
	}
	m.events = append(m.events, arcs.Event{
		Event: rules.Event{Type: what, User: b.User, Resource: b.Resource, Seat: b.seat, Fence: b.fence, Reason: why, Gated: b.gate.held, Count: int32(shownCount(b.units()))}, Application: m.name, Group: group,
	})
	return &m.events[len(m.events)-1]
}
