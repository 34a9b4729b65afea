package arcs

import "fmt"

// admission is what must go before a new binding fits. Working it out first
// means that a call that fails evicts nobody.
type admission struct {
	// holders are overdue bindings of the resource.
	holders []slot
	// own is an overdue binding of a user who is at the limit.
	own slot
	// newUser and newBinding say which totals grow, and so may need room.
	newUser, newBinding bool
}

// admit decides whether the command's user may have a slot as a newcomer.
func (a *application) admit(c *Command, capacity int, now Time) (admission, Result) {
	us, bs := a.find(c.User, c.Resource)
	limits := c.Limits.withDefaults()
	room := admission{newUser: us == 0, newBinding: bs == 0}

	var ok bool
	if room.holders, ok = a.vacancy(c.Resource, capacity, bs, now); !ok {
		return admission{}, Result{Code: Refused}
	}
	if room.newUser {
		if _, ok = a.userVacancy(limits.Users, now); !ok {
			return admission{}, Result{Code: Refused}
		}
	} else if room.newBinding && len(a.users.At(us).bindings) >= limits.UserBindings {
		if room.own = a.idlestSeat(us, now); room.own == 0 {
			return admission{}, Result{Err: fmt.Errorf("%w: a user holds at most %d resources", ErrLimit, limits.UserBindings)}
		}
	}
	if room.newBinding && room.own == 0 && len(room.holders) == 0 && a.bindings.Len() >= limits.Bindings {
		if victim, seat := a.bindingVacancy(us, now); victim == 0 && seat == 0 {
			return admission{}, Result{Err: fmt.Errorf("%w: an application holds at most %d bindings", ErrLimit, limits.Bindings)}
		}
	}
	return room, Result{Code: Success}
}

// makeRoom carries out an admission. Each eviction may free what a later step
// needs, so the totals are looked at again.
func (a *application) makeRoom(c *Command, room admission) {
	limits := c.Limits.withDefaults()
	// Above a lowered limit, it is enough that the total does not grow.
	limits.Bindings = max(limits.Bindings, a.bindings.Len())
	for _, bs := range room.holders {
		a.evictBinding(bs, ReasonIdle)
	}
	if room.own != 0 {
		a.evictBinding(room.own, ReasonLimit)
	}
	if room.newUser {
		victims, _ := a.userVacancy(limits.Users, a.state.now)
		for _, victim := range victims {
			a.removeUser(victim, Evicted, ReasonLimit)
		}
	}
	if room.newBinding && a.bindings.Len() >= limits.Bindings {
		if victim, seat := a.bindingVacancy(a.userByName[c.User], a.state.now); victim != 0 {
			a.removeUser(victim, Evicted, ReasonLimit)
		} else if seat != 0 {
			a.evictBinding(seat, ReasonLimit)
		}
	}
}

// evictBinding frees an overdue slot, and wipes out the session that bound it.
func (a *application) evictBinding(bs slot, why Reason) {
	b := a.bindings.At(bs)
	us, byAPI := b.user, b.byAPI
	a.removeBinding(bs, Evicted, why)
	if byAPI {
		a.wipeOut(us, why)
	} else {
		a.settleUser(us)
	}
}
