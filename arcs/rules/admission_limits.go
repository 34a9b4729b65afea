package rules

import (
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
)

// checkLimits says which of the Limits a new lease would pass, even with overdue holders evicted.
func (a *admission) checkLimits() error {
	if err := a.ls.checkNames(a.User, a.Resource); err != nil {
		return err
	}
	limits := a.Limits.withDefaults()
	if err := a.checkUserLimits(limits); err != nil {
		return err
	}
	evicting := a.elsewhere != 0 || len(a.overdue)+len(a.displaced) > 0
	if !evicting && a.ls.leases.Len() >= limits.Bindings {
		if userRef, seatRef := a.idlestAnywhere(); userRef == 0 && seatRef == 0 {
			return limit.Reached("an application", limits.Bindings, "bindings")
		}
	}
	if !a.AtGate {
		return nil
	}
	g := a.ls.gates.named(a.Gate)
	atThisGate := func(leaseRef ref) bool {
		s := a.ls.leases.At(leaseRef).seat
		return s != nil && s.terms.gate == g
	}
	if g.seats.Len() >= limits.GateSeats && a.ls.gates.idlestAt(g, a.at.Time).Ref == 0 &&
		!slices.ContainsFunc(a.overdue, atThisGate) && !slices.ContainsFunc(a.displaced, atThisGate) {
		return limit.Reached("a gate", limits.GateSeats, "seats")
	}
	return nil
}

func (a *admission) checkUserLimits(limits Limits) error {
	if a.user == 0 {
		if _, enough := a.ls.deadlines.usersToEvict(limits.Users+a.usersLeftOverdue(), a.at.Time); !enough {
			return limit.Reached("an application", limits.Users, "users")
		}
		return nil
	}
	u := a.ls.users.At(a.user)
	hasMostLeases := len(u.leases()) >= limits.UserBindings
	if !hasMostLeases && (!a.AtGate || int(u.seatCount) < limits.UserSeats) {
		return nil
	}
	switch a.elsewhere = a.ls.gates.idlestOf(u, a.at.Time).Ref; {
	case a.elsewhere != 0:
		return nil
	case hasMostLeases:
		return limit.Reached("a user", limits.UserBindings, "resources")
	}
	return limit.Reached("a user", limits.UserSeats, "seats")
}

// usersLeftOverdue counts the users who will have nothing current once their seats are displaced.
func (a *admission) usersLeftOverdue() (count int) {
	now := a.at.Time
	for _, lost := range a.displaced {
		u := a.ls.users.At(a.ls.leases.At(lost).user)
		keepsUser := func(other ref) bool { return other != lost && a.ls.leases.At(other).seat.traffic.deadline() >= now }
		if (!u.begun || u.session.deadline() < now) && !slices.ContainsFunc(u.seats(), keepsUser) {
			count++
		}
	}
	return count
}

// idlestAnywhere returns what to evict when the application has all the leases that it
// may: another user, or a single seat, whichever is longer overdue. Both are 0 if nothing is.
func (a *admission) idlestAnywhere() (userRef, seatRef ref) {
	// The user is looked up again, since an eviction may have removed it.
	holder := a.ls.deadlines.idlestHolder(a.ls.userByName.find(a.User), a.at.Time)
	if seat := a.ls.gates.idlestAnywhere(a.at.Time); seat.Ref != 0 && seat.Key <= holder.Key {
		return 0, seat.Ref
	}
	return holder.Ref, 0
}

// dataFreed is the size of the Data of the sessions that end with the overdue holders.
func (a *admission) dataFreed() (bytes int) {
	for _, victim := range a.overdue {
		if l := a.ls.leases.At(victim); l.isBound() {
			for _, leaseRef := range a.ls.users.At(l.user).leases() {
				bytes += a.ls.leases.At(leaseRef).bindingOrPlain().bytes()
			}
		}
	}
	return bytes
}

// makeRoom evicts those who were chosen, and then whoever else the limits call for.
// Each eviction may free what a later step needs, so each step counts again.
func (a *admission) makeRoom() {
	ls, limits := a.ls, a.Limits.withDefaults()
	// If a limit was lowered below the present count, it is enough that the count does not grow.
	limits.Bindings = max(limits.Bindings, ls.leases.Len())
	var g *gate
	if a.AtGate {
		g = ls.gates.named(a.Gate)
		limits.GateSeats = max(limits.GateSeats, g.seats.Len())
	}
	for _, leaseRef := range a.overdue {
		ls.evict(leaseRef, ReasonIdle)
	}
	for _, leaseRef := range a.displaced {
		ls.evict(leaseRef, a.displacedFor)
	}
	if a.own != 0 {
		return
	}
	if a.elsewhere != 0 {
		ls.evict(a.elsewhere, ReasonLimit)
	}
	if g != nil && g.seats.Len() >= limits.GateSeats {
		ls.evict(ls.gates.idlestAt(g, a.at.Time).Ref, ReasonLimit)
	}
	if a.user == 0 {
		ls.makeRoomForUser(limits.Users)
	}
	if ls.leases.Len() >= limits.Bindings {
		if userRef, seatRef := a.idlestAnywhere(); userRef != 0 {
			ls.removeUser(userRef, Evicted, ReasonLimit)
		} else if seatRef != 0 {
			ls.evict(seatRef, ReasonLimit)
		}
	}
}
