package arcs_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// This is the part of the model that answers gates.

func codeOf(succeeded bool) arcs.Result {
	if succeeded {
		return arcs.Result{Decision: rules.Decision{Code: rules.Success}}
	}
	return arcs.Result{Decision: rules.Decision{Code: rules.Refused}}
}

// gateHeld returns the binding that a gate's command is about, or nil.
func (m *model) gateHeld(c arcs.Command) *modelBinding {
	if b := m.binding(c.User, c.Resource); b != nil && b.gate.held && (c.Fence == 0 || c.Fence == b.fence) {
		return b
	}
	return nil
}

func (m *model) enter(c arcs.Command) arcs.Result {
	continued, waited := m.gateHeld(c) != nil, m.place(c.User, c.Resource) != nil
	if c.Fence != 0 && !continued {
		return codeOf(false)
	}
	admitted, err := m.takeSeat(c)
	if admitted {
		result := m.traffic(c)
		result.WalkedIn = !continued && !waited
		return result
	}
	if m.meet(c); err == nil {
		_, err = m.wait(c)
	}
	return arcs.Result{Decision: rules.Decision{Code: rules.Refused, Err: err}}
}

func (m *model) takeSeat(c arcs.Command) (admitted bool, err error) {
	if b := m.binding(c.User, c.Resource); b != nil {
		if b.byAPI || m.now <= b.gate.deadline() || m.freeSlot(c) || m.displace(c) {
			return true, nil
		}
		m.drop(*m.binding(c.User, c.Resource), rules.Evicted, rules.ReasonIdle)
		return false, nil
	}
	admitted = m.allOrNothing(func() bool {
		before := m.clone()
		if !m.freeSlot(c) && !m.displace(c) {
			return false
		}
		if !m.ownRoom(c, &before) || before.user(c.User) == nil && !m.admitUser(c) || !m.grant(c, len(before.bindings)) {
			err = rules.ErrLimit
		}
		return err == nil
	})
	return admitted, err
}

// displace frees a slot for a Takeover.
func (m *model) displace(c arcs.Command) bool {
	candidates := slices.DeleteFunc(m.rivals(c), m.notDisplaceable)
	if c.Op != arcs.Takeover || len(m.ahead(c)) > 0 || len(candidates) == 0 {
		return false
	}
	return m.allOrNothing(func() bool {
		idlest := slices.MinFunc(candidates, func(a, b modelBinding) int { return cmp.Compare(a.seen, b.seen) })
		m.drop(idlest, rules.Evicted, rules.ReasonTakeover)
		// It cannot count on turns that are over as well.
		yielding := len(m.yielding(c))
		return m.freeSlot(c) && len(m.yielding(c)) == yielding
	})
}

// ownRoom keeps what the user holds, and at a gate what the gate holds, from
// growing past its limit.
func (m *model) ownRoom(c arcs.Command, before *model) bool {
	within := func(limit int, belongs func(modelBinding) bool) bool {
		if count(m.bindings, belongs) < max(limit, count(before.bindings, belongs)) {
			return true
		}
		// What this very call leaves to a gate alone is no reason to admit it.
		if !slices.ContainsFunc(before.overdueGateOnly(), belongs) {
			return false
		}
		late := m.overdueGateOnly()
		m.drop(late[slices.IndexFunc(late, belongs)], rules.Evicted, rules.ReasonLimit)
		return true
	}
	return within(c.Limits.UserBindings, func(b modelBinding) bool { return b.User == c.User }) &&
		(c.Op == arcs.Bind || within(c.Limits.UserSeats, func(b modelBinding) bool { return b.gate.held && b.User == c.User }) &&
			within(c.Limits.GateSeats, func(b modelBinding) bool { return b.gate.held && b.gateName == c.Gate }))
}

func (m *model) traffic(c arcs.Command) arcs.Result {
	u, b := m.user(c.User), m.binding(c.User, c.Resource)
	until := m.now + window(c.Threshold)
	if u.session.held {
		until = min(until, m.now+window(u.session.threshold))
		u.session.activeAt(until)
	} else {
		u.Threshold = c.Threshold
	}
	if !b.gate.held {
		b.gateSince, b.address = m.now, c.Address
	}
	b.gateName = c.Gate
	b.gate, b.seen, b.maxHold = lease{held: true, threshold: c.Threshold, since: until}, m.now, c.MaxHold
	u.Activity, b.Update = m.wall.Time(), m.wall.Time()
	if b.gateShows = c.Capacity; c.Capacity == rules.Unlimited {
		b.gateShows = 0
	}
	if !b.byAPI {
		b.Capacity = b.gateShows
	}
	return arcs.Result{Decision: rules.Decision{Code: rules.Success, Fence: b.fence, Seat: b.seat}}
}

// seen also brings Info's times up to the request.
func (m *model) seen(c arcs.Command) arcs.Result {
	b, when := m.gateHeld(c), min(c.At, m.now)
	if b != nil && when > b.seen {
		b.seen = when
		wall := m.wall.Time().Add(-time.Duration(m.now - when).Truncate(time.Millisecond))
		for _, shown := range []*time.Time{&b.Update, &m.user(c.User).Activity} {
			if wall.After(*shown) {
				*shown = wall
			}
		}
	}
	return codeOf(b != nil)
}

func (m *model) leave(c arcs.Command) arcs.Result {
	b := m.gateHeld(c)
	switch {
	case b == nil:
	case b.byAPI:
		b.gate = lease{}
	default:
		m.drop(*b, rules.Released, c.Reason)
	}
	return codeOf(b != nil)
}
