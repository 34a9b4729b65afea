package arcs_test

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// The model restates the lease rules for one application with plain slices and
// scans. It shares no logic with package arcs, and must stay that way.
type model struct {
	name     string
	now      clock.Time
	wall     clock.Wall
	fence    uint64
	users    []modelUser    // oldest first
	bindings []modelBinding // oldest first
	places   []modelPlace   // oldest first
	events   []arcs.Event
	// namedBy has the gate, if any, of each resource's first grant or refusal.
	namedBy map[string]string

	policy   rules.Policy
	grants   []modelGrant // oldest first
	arrivals uint64
	// excused is the time until which nobody is set away, after an outage.
	excused clock.Time

	requests    []modelRequest // oldest first
	lastRequest uint64
	modelWork
}

type modelUser struct {
	rules.UserRow
	session lease
}

type modelBinding struct {
	rules.BindingRow
	fence uint64
	seat  int
	// more has the seat number of each further unit, as the runes of a string, so that bindings can be compared.
	more  string
	byAPI bool
	gate  lease
	// gateShows is the capacity that Info shows while only a gate holds it.
	gateShows       int32
	gateName        string
	gateSince, seen clock.Time
	maxHold         float64
	address         uint64
}

// A lease is a session, or the gate's side of a binding.
type lease struct {
	held      bool
	threshold float64
	since     clock.Time
	graced    bool
}

// longAgo is the deadline of what is not held at all.
const longAgo clock.Time = -1 << 62

func endless(threshold float64) bool { return threshold == 0 || threshold >= 4e9 }

func (l lease) deadline() clock.Time {
	switch {
	case !l.held:
		return longAgo
	case endless(l.threshold):
		return clock.Never
	case l.threshold < 1e-9:
		return l.since - 1
	}
	return l.since + clock.Time(l.threshold*1e9)
}

func (l lease) counting(now clock.Time) bool {
	return !endless(l.threshold) && now <= l.deadline()
}

func (l *lease) activeAt(t clock.Time) { l.since, l.graced = max(l.since, t), false }

func (l *lease) outage(now clock.Time) {
	if l.counting(now) && !l.graced {
		l.since, l.graced = max(l.since, now), true
	}
}

func window(threshold float64) clock.Time {
	const widest = clock.Time(30 * time.Second)
	if endless(threshold) {
		return widest
	}
	return min(clock.Time(threshold*1e9)/25, widest)
}

func (m *model) clone() model {
	c := *m
	c.users, c.bindings, c.events = slices.Clone(m.users), slices.Clone(m.bindings), slices.Clone(m.events)
	c.places, c.grants, c.namedBy = slices.Clone(m.places), slices.Clone(m.grants), maps.Clone(m.namedBy)
	c.requests, c.modelWork = slices.Clone(m.requests), m.modelWork.clone()
	return c
}

func (m *model) user(name string) *modelUser {
	for i := range m.users {
		if m.users[i].User == name {
			return &m.users[i]
		}
	}
	return nil
}

func (m *model) binding(user, resource string) *modelBinding {
	for i, b := range m.bindings {
		if b.User == user && b.Resource == resource {
			return &m.bindings[i]
		}
	}
	return nil
}

// matching copies the bindings of a user and a resource. An empty name is any.
func (m *model) matching(user, resource string) (found []modelBinding) {
	for _, b := range m.bindings {
		if (user == "" || b.User == user) && (resource == "" || b.Resource == resource) {
			found = append(found, b)
		}
	}
	return found
}

func (m *model) counting() bool {
	return len(m.places) > 0 || slices.ContainsFunc(m.users, func(u modelUser) bool { return u.session.counting(m.now) }) ||
		slices.ContainsFunc(m.bindings, func(b modelBinding) bool { return b.gate.counting(m.now) })
}

func (m *model) info(user, resource string) (rows tables) {
	for _, u := range m.users {
		if (user == "" || u.User == user) && (resource == "" || m.binding(u.User, resource) != nil) {
			rows.users = append(rows.users, u.UserRow)
		}
	}
	for _, b := range m.matching(user, resource) {
		b.Count = int32(shownCount(b.units()))
		rows.bindings = append(rows.bindings, b.BindingRow)
	}
	return rows
}

func (m *model) advance(moment clock.Moment) {
	m.now, m.wall = moment.Time, moment.Wall
	if moment.Outage {
		m.interruptRequests()
		for i := range m.users {
			m.users[i].session.outage(m.now)
		}
		for i := range m.bindings {
			m.bindings[i].gate.outage(m.now)
		}
	}
	for _, b := range m.matching("", "") {
		switch {
		case !b.gate.held || b.gate.deadline() >= m.now-clock.Time(24*time.Hour):
		case b.byAPI:
			m.binding(b.User, b.Resource).gate = lease{}
		default:
			m.drop(b, rules.Evicted, rules.ReasonExpired)
		}
	}
	m.agePlaces(moment.Outage)
	m.offer()
}

func (m *model) apply(c arcs.Command) arcs.Result {
	defer m.offer()
	c.Limits = rules.Limits{
		Users:        cmp.Or(c.Limits.Users, 1_000_000),
		UserBindings: cmp.Or(c.Limits.UserBindings, 10_000),
		Bindings:     cmp.Or(c.Limits.Bindings, 4_000_000),
		DataBytes:    cmp.Or(c.Limits.DataBytes, 256<<20),
		Places:       cmp.Or(c.Limits.Places, 200_000),
		GateSeats:    cmp.Or(c.Limits.GateSeats, rules.Unlimited),
		GatePlaces:   cmp.Or(c.Limits.GatePlaces, 150_000),
		UserSeats:    cmp.Or(c.Limits.UserSeats, 256),
		UserPlaces:   cmp.Or(c.Limits.UserPlaces, 32),
	}
	switch c.Op {
	case arcs.Begin:
		return m.begin(c)
	case arcs.Submit:
		return m.submit(c.Work)
	case arcs.Discard:
		return m.discard(c.Work.Job)
	case arcs.Forget:
		return m.forget(c.Resource)
	case arcs.Enter, arcs.Takeover:
		return m.enter(c)
	case arcs.Renew:
		if m.gateHeld(c) != nil {
			return m.traffic(c)
		}
		return codeOf(false)
	case arcs.Seen:
		return m.seen(c)
	case arcs.Leave:
		return m.leave(c)
	case arcs.KeepPlace:
		placed, err := m.wait(c)
		if placed {
			m.meet(c)
		}
		return arcs.Result{Decision: rules.Decision{Code: codeOf(placed).Code, Err: err}}
	case arcs.Unqueue:
		return codeOf(m.unqueueUser(c.User, c.Resource))
	case arcs.Resize:
		m.resize(c)
		return codeOf(true)
	case arcs.Refuse:
		if m.binding(c.User, c.Resource) == nil {
			m.meet(c)
		}
		return codeOf(false)
	case arcs.Release:
		if c.Reason == rules.ReasonOperator && m.unqueueUser(c.User, c.Resource) {
			return codeOf(true)
		}
	case arcs.End:
		if m.unqueueUser(c.User, "") && c.Reason == rules.ReasonOperator && m.user(c.User) == nil {
			return codeOf(true)
		}
	}

	u := m.user(c.User)
	if u == nil || !u.session.held && c.Op != arcs.Release && c.Op != arcs.End {
		return arcs.Result{Decision: rules.Decision{Code: rules.NoSuchUser}}
	}
	if u.session.held && c.Reason != rules.ReasonOperator {
		u.Activity = m.wall.Time()
		u.session.activeAt(m.now)
	}
	switch c.Op {
	case arcs.Bind:
		return m.bind(c)
	case arcs.CheckIn:
		b := m.binding(c.User, c.Resource)
		return codeOf(c.Resource == "" || b != nil && cmp.Or(c.Fence, b.fence) == b.fence)
	case arcs.Ask:
		if c.Mail.ID != 0 {
			return m.listen(c.User, c.Mail)
		}
		return m.ask(c.User, c.Mail)
	case arcs.Requests:
		return m.received(c.User)
	case arcs.Reply:
		return m.reply(c.User, c.Mail)
	case arcs.Save, arcs.Load, arcs.Finish:
		return m.asHolder(c)
	case arcs.Claim:
		return m.claim(c)
	case arcs.Release:
		b := m.binding(c.User, c.Resource)
		if b == nil {
			return arcs.Result{Decision: rules.Decision{Code: rules.Refused}}
		}
		m.drop(*b, rules.Released, c.Reason)
	case arcs.End:
		for _, b := range m.matching(c.User, "") {
			m.drop(b, rules.Released, cmp.Or(c.Reason, rules.ReasonEnd))
		}
		m.endSession(c.User, cmp.Or(c.Reason, rules.ReasonEnd))
	}
	return arcs.Result{Decision: rules.Decision{Code: rules.Success}}
}

func (m *model) begin(c arcs.Command) arcs.Result {
	if !m.allOrNothing(func() bool { return m.admitUser(c) }) {
		return arcs.Result{Decision: rules.Decision{Code: rules.Refused}}
	}
	u := m.user(c.User)
	if !u.session.held {
		u.session = lease{held: true}
		m.events = append(m.events, arcs.Event{Event: rules.Event{Type: rules.Began, User: c.User}, Application: m.name})
	}
	u.session.activeAt(m.now)
	if c.Given.Has(rules.GivenThreshold) {
		u.session.threshold = c.Threshold
		u.session.since = min(u.session.since, m.now+window(c.Threshold))
	}
	u.Activity, u.Threshold = m.wall.Time(), u.session.threshold
	return arcs.Result{Decision: rules.Decision{Code: rules.Success}}
}

// allOrNothing undoes the evictions of a step that fails in the end.
func (m *model) allOrNothing(step func() bool) bool {
	before := m.clone()
	if step() {
		return true
	}
	*m = before
	return false
}

func (m *model) moment() clock.Moment { return clock.Moment{Time: m.now, Wall: m.wall} }
