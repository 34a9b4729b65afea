package arcs

import (
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// vacancy returns the overdue holders that must go for one more to fit, longest
// overdue first. A returning holder's own binding does not count.
func (a *application) vacancy(p *pool, capacity int, own slot, now Time) (victims []slot, ok bool) {
	if own != 0 {
		a.unfileBinding(own)
		defer a.fileBinding(own)
	}
	staying := p.holders.Len()
	strictest, imposed := p.imposed.At(0)
	limit := func() int {
		if imposed {
			return min(capacity, int(strictest.Key))
		}
		return capacity
	}
	if staying < limit() {
		return nil, true
	}
	if !mayBeOverdue(&p.holders, staying-limit()+1, now) &&
		!mayBeOverdue(&p.holders, staying-a.widestLimit(p, capacity, now)+1, now) {
		return nil, false
	}

	for e := range overdue(&p.holders, now, a.refileBinding) {
		victims = append(victims, e.Slot)
		staying--
		// Every holder up to e is a victim, and takes what it imposed with it.
		for imposed && ranked.Compare(a.bindings.At(strictest.Slot).holderEntry(strictest.Slot), e) <= 0 {
			strictest, imposed = p.imposed.After(strictest)
		}
		if staying < limit() {
			return a.spare(victims, staying, limit()), true
		}
	}
	return nil, false
}

// widestLimit is the limit that would hold with every overdue holder gone.
func (a *application) widestLimit(p *pool, capacity int, now Time) int {
	for e := range p.imposed.All() {
		if int(e.Key) >= capacity || a.bindingDeadline(a.bindings.At(e.Slot)) >= now {
			return min(capacity, int(e.Key))
		}
	}
	return capacity
}

// spare strikes from the victims those whom the call can do without, which
// happens when evicting a later one lifts an imposed capacity.
func (a *application) spare(victims []slot, staying, limit int) []slot {
	for i, bs := range slices.Backward(victims) {
		if with := min(limit, a.bindings.At(bs).imposes()); staying+1 < with {
			victims[i], staying, limit = 0, staying+1, with
		}
	}
	return slices.DeleteFunc(victims, func(bs slot) bool { return bs == 0 })
}

// userVacancy returns the overdue users that must go for one more to fit.
func (a *application) userVacancy(limit int, now Time) (victims []slot, ok bool) {
	needed := a.users.Len() - limit + 1
	if needed <= 0 {
		return nil, true
	}
	firstCurrent := ranked.Entry{Key: int64(now)}
	if needed > 1 && a.holdingUsers.CountBefore(firstCurrent)+a.otherUsers.CountBefore(firstCurrent) < needed {
		return nil, false
	}
	var candidates []ranked.Entry
	for _, set := range []*ranked.Set{&a.holdingUsers, &a.otherUsers} {
		enough := len(candidates) + needed
		for e := range overdue(set, now, a.refileUser) {
			candidates = append(candidates, e)
			if len(candidates) == enough {
				break
			}
		}
	}
	if len(candidates) < needed {
		return nil, false
	}
	slices.SortFunc(candidates, ranked.Compare)
	for _, e := range candidates[:needed] {
		victims = append(victims, e.Slot)
	}
	return victims, true
}

// bindingVacancy returns the longest overdue of what holds a binding anywhere:
// a user other than the caller, or a gate's seat. Both are 0 if there is none.
func (a *application) bindingVacancy(caller slot, now Time) (victim, seat slot) {
	earliest := now
	for e := range overdue(&a.holdingUsers, now, a.refileUser) {
		if e.Slot != caller {
			victim, earliest = e.Slot, Time(e.Key)
			break
		}
	}
	idlest := ranked.Entry{Key: int64(now)}
	for _, g := range a.gates {
		if e := a.idlestAtGate(g, now); e.Slot != 0 && ranked.Compare(e, idlest) < 0 {
			idlest = e
		}
	}
	if idlest.Slot != 0 && Time(idlest.Key) <= earliest {
		return 0, idlest.Slot
	}
	return victim, 0
}

// idlestAtGate returns the longest overdue binding of those that only this gate
// holds. Its Slot is 0 if there is none.
func (a *application) idlestAtGate(g *gate, now Time) ranked.Entry {
	for e := range g.seats.All() {
		if Time(e.Key) >= now {
			break
		}
		if !a.bindings.At(e.Slot).byAPI() {
			return e
		}
	}
	return ranked.Entry{}
}

// idlestSeat returns the user's longest overdue binding of those that only a
// gate holds, or 0.
func (a *application) idlestSeat(us slot, now Time) slot {
	u, idlest := a.users.At(us), ranked.Entry{Key: int64(now)}
	for _, bs := range u.seats() {
		if b := a.bindings.At(bs); !b.byAPI() && ranked.Compare(b.trafficEntry(bs), idlest) < 0 {
			idlest = b.trafficEntry(bs)
		}
	}
	return idlest.Slot
}
