package arcs

import (
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// admission is what must go before a new binding fits. Working it out first
// means that a call that fails evicts nobody.
type admission struct {
	// holders are overdue bindings of the resource.
	holders []slot
	// displaced are current ones, and why they must go.
	displaced []slot
	why       Reason
	// own is an overdue binding of a user who is at a limit.
	own slot
	// newUser and newBinding say which totals grow, and so may need room.
	newUser, newBinding bool
}

// admit decides whether the command's user may have a slot as a newcomer.
func (a *application) admit(c *Command, capacity int, now Time) (admission, Result) {
	us, bs := a.find(c.User, c.Resource)
	room, ok := a.roomInPool(c, capacity, bs, now)
	if !ok {
		return admission{}, Result{Code: Refused}
	}
	room.newUser, room.newBinding = us == 0, bs == 0
	if room.newBinding {
		if err := a.roomInTotals(c, us, &room, now); err != nil {
			return admission{}, Result{Err: err}
		}
	}
	return room, Result{Code: Success}
}

// roomInPool judges the resource alone: its holders, and those who wait ahead.
func (a *application) roomInPool(c *Command, capacity int, own slot, now Time) (room admission, ok bool) {
	ps := a.poolByName.find(c.Resource)
	if ps == 0 {
		return room, capacity > 0
	}
	p := a.pools.At(ps)
	if p.queue != 0 || c.Op == Takeover {
		limit, current := a.widestLimit(p, capacity, now), a.currentHolders(p, now)
		turn, queued := a.turnOf(c, ps)
		var candidates *ranked.Set
		giving := 0
		if queued {
			candidates, giving = p.pastMaxHold(now)
			room.why = ReasonMaxHold
		}
		if c.Op == Takeover && giving == 0 && current >= limit && !a.anyoneAhead(p, turn) {
			candidates, giving, room.why = a.byIdleness(p), 1, ReasonTakeover
		}
		if !a.leavesRoom(p, current-giving, limit, turn) {
			return admission{}, false
		}
		if current >= limit {
			room.displaced = a.firstCurrent(candidates, current-limit+1, now)
			for e := range overdue(&p.holders, now, a.refileBinding) {
				if e.Slot != own {
					room.holders = append(room.holders, e.Slot)
				}
			}
			return room, len(room.displaced) > current-limit
		}
	}
	room.holders, ok = a.vacancy(p, capacity, own, now)
	return room, ok
}

// roomInTotals judges a new binding by the stated limits.
func (a *application) roomInTotals(c *Command, us slot, room *admission, now Time) error {
	if err := a.roomForNames(c); err != nil {
		return err
	}
	limits, atGate := c.Limits.withDefaults(), c.Op != Bind
	if us == 0 {
		if _, ok := a.userVacancy(limits.Users+a.usersFreedBy(room.displaced, now), now); !ok {
			return limit.Reached("an application", limits.Users, "users")
		}
	} else if u := a.users.At(us); len(u.bindings()) >= limits.UserBindings || atGate && int(u.gated) >= limits.UserSeats {
		room.own = a.idlestSeat(us, now)
		switch {
		case room.own == 0 && len(u.bindings()) >= limits.UserBindings:
			return limit.Reached("a user", limits.UserBindings, "resources")
		case room.own == 0:
			return limit.Reached("a user", limits.UserSeats, "seats")
		}
	}
	if room.own == 0 && len(room.holders)+len(room.displaced) == 0 && a.bindings.Len() >= limits.Bindings {
		if victim, seat := a.bindingVacancy(us, now); victim == 0 && seat == 0 {
			return limit.Reached("an application", limits.Bindings, "bindings")
		}
	}
	if !atGate {
		return nil
	}
	g := a.gate(c.Gate)
	ofThisGate := func(bs slot) bool { seat := a.bindings.At(bs).gate; return seat != nil && seat.at == g }
	if g.seats.Len() >= limits.GateSeats && a.idlestAtGate(g, now).Slot == 0 &&
		!slices.ContainsFunc(room.holders, ofThisGate) && !slices.ContainsFunc(room.displaced, ofThisGate) {
		return limit.Reached("a gate", limits.GateSeats, "seats")
	}
	return nil
}

// usersFreedBy counts the users for whom a displaced seat is all that is current.
func (a *application) usersFreedBy(displaced []slot, now Time) (freed int) {
	for _, lost := range displaced {
		u := a.users.At(a.bindings.At(lost).user)
		keepsUser := func(bs slot) bool { return bs != lost && a.bindings.At(bs).gate.Traffic.deadline() >= now }
		if (!u.begun || u.session.deadline() < now) && !slices.ContainsFunc(u.seats(), keepsUser) {
			freed++
		}
	}
	return freed
}

// makeRoom carries out an admission. Each eviction may free what a later step
// needs, so the totals are looked at again.
func (a *application) makeRoom(c *Command, room admission) {
	limits := c.Limits.withDefaults()
	// Above a lowered limit, it is enough that the total does not grow.
	limits.Bindings = max(limits.Bindings, a.bindings.Len())
	var g *gate
	if c.Op != Bind {
		g = a.gate(c.Gate)
		limits.GateSeats = max(limits.GateSeats, g.seats.Len())
	}
	for _, bs := range room.holders {
		a.evictBinding(bs, ReasonIdle)
	}
	for _, bs := range room.displaced {
		a.evictBinding(bs, room.why)
	}
	if room.own != 0 {
		a.evictBinding(room.own, ReasonLimit)
	}
	if room.newBinding && g != nil && g.seats.Len() >= limits.GateSeats {
		a.evictBinding(a.idlestAtGate(g, a.state.now).Slot, ReasonLimit)
	}
	if room.newUser {
		victims, _ := a.userVacancy(limits.Users, a.state.now)
		for _, victim := range victims {
			a.removeUser(victim, Evicted, ReasonLimit)
		}
	}
	if room.newBinding && a.bindings.Len() >= limits.Bindings {
		if victim, seat := a.bindingVacancy(a.userByName.find(c.User), a.state.now); victim != 0 {
			a.removeUser(victim, Evicted, ReasonLimit)
		} else if seat != 0 {
			a.evictBinding(seat, ReasonLimit)
		}
	}
}

// evictBinding frees a slot, and wipes out the session that bound it.
func (a *application) evictBinding(bs slot, why Reason) {
	b := a.bindings.At(bs)
	us, byAPI := b.user, b.byAPI()
	a.removeBinding(bs, Evicted, why)
	if byAPI {
		a.wipeOut(us, why)
	} else {
		a.settleUser(us)
	}
}
