package rules

import "strings"

// Bind gives a user with a session a lease, or updates the one that it has.
func (ls *Leases) Bind(args *Args) Decision {
	userRef := ls.userByName.find(args.User)
	if !ls.touchSession(userRef, ls.now.Time) {
		return Decision{Code: NoSuchUser}
	}
	ls.userChanged(userRef)

	applicant := Applicant{Args: args, Limit: bindLimit(args, ls.poolOf(args.Resource))}
	a := ls.admissionOf(applicant, ls.now)
	held := a.ownUnits()
	switch {
	case held == 0 && a.neverFits():
		ls.hooks.Refused(applicant)
		return Decision{Code: Refused, Units: &Units{Capacity: a.Limit}}
	case held > 0 && a.count() > held && !a.fitsPool():
		// A holder never waits for more units. Two who did could each wait for the other's.
		return Decision{Code: Refused, Units: &Units{Capacity: a.Limit}}
	case held == 0:
		switch decision := a.decide(); {
		case decision.Err != nil:
			return decision
		case decision.Code == Refused:
			ls.hooks.Refused(applicant)
			if args.Queue {
				decision.Err = ls.waitToBind(applicant)
			}
			return decision
		}
	}
	if err := a.checkData(); err != nil {
		return Decision{Err: err}
	}
	if a.count() > held {
		a.makeRoom()
	}
	leaseRef := a.own
	if leaseRef == 0 {
		leaseRef = ls.grant(userRef, applicant)
	}

	l := ls.leases.At(leaseRef)
	capacity, b := l.bindingAfter(args)
	// A binding never shrinks, or a late repeat of an older Bind could free units that are in use.
	b.units = ls.pools.At(l.pool).seatsAfter(l, a.count())
	ls.clearBinding(leaseRef)
	ls.setBinding(leaseRef, capacity, b)
	l.update = ls.now.Wall
	ls.deadlines.updateLease(leaseRef, usualSlack)
	ls.poolChanged(l.pool)
	ls.userChanged(userRef)
	if a.own != 0 && args.Given.Has(GivenCapacity) {
		ls.hooks.CapacityChanged(applicant)
	}
	decision := l.granted()
	if decision.Units = b.units; b.units == nil && args.Count != 0 {
		decision.Units = &Units{Seats: []int32{l.seatNumber}}
	}
	return decision
}

// neverFits reports whether a Bind wants more units than its capacity will ever allow.
func (a *admission) neverFits() bool {
	if a.Count <= 1 || a.count() <= a.Limit {
		return false
	}
	own := Args{Terms: a.Terms, Given: GivenCapacity}
	return !a.Given.Has(GivenPassingCeiling) || a.Given.Has(GivenCapacity) && a.count() > bindLimit(&own, nil)
}

// bindLimit is the most units that a Bind's own capacity allows. The pool may be nil.
func bindLimit(args *Args, p *pool) int {
	limit := Unlimited
	switch {
	case args.Given.Has(GivenCapacity):
		if args.Capacity != 0 {
			limit = int(min(max(int64(args.Capacity), -int64(args.Capacity)), Unlimited))
		}
	case args.Given.Has(GivenCeiling):
	case p != nil && p.imposed.Len() > 0:
		// A Bind with no capacity takes the imposed one. If several are imposed, take the
		// widest: the admission rule lowers it to those that current holders impose.
		widest, _ := p.imposed.At(p.imposed.Len() - 1)
		limit = int(widest.Key)
	default:
		limit = 1
	}
	if args.Given.Has(GivenCeiling) {
		return min(limit, int(args.Ceiling))
	}
	return limit
}

// checkData judges the application's text as it will be once the chosen holders are evicted.
func (a *admission) checkData() error {
	growth := len(a.Data) + bytesPerUnit*max(a.count()-max(a.ownUnits(), 1), 0)
	if a.own != 0 && a.Given.Has(GivenData) {
		growth -= len(a.ls.leases.At(a.own).bindingOrPlain().data)
	}
	room := a.ls.TextRoom(a.Limits)
	if room.Check(growth) != nil {
		room.Used -= a.dataFreed()
	}
	return room.Check(growth)
}

// bindingAfter returns the capacity and the binding that a Bind leaves the lease with.
func (l *lease) bindingAfter(args *Args) (int32, binding) {
	capacity, b := l.capacity, l.bindingOrPlain()
	if isNew := !l.isBound() && l.seat == nil; args.Queue && (isNew || b.waits > 0) {
		b.waits++
	} else {
		b.waits = 0
	}
	if args.Given.Has(GivenCapacity) {
		capacity = args.Capacity
	} else if !l.isBound() {
		capacity = 1
	}
	if args.Given.Has(GivenData) {
		b.data = strings.Clone(args.Data)
	}
	return capacity, b
}

// Release ends a user's lease of a resource, however it is held.
func (ls *Leases) Release(args *Args) Decision {
	userRef, leaseRef := ls.find(args.User, args.Resource)
	byOperator := args.Reason == ReasonOperator
	switch {
	case byOperator && ls.Unqueue(args).Code == Success:
		return Decision{Code: Success}
	case userRef == 0:
		return Decision{Code: NoSuchUser}
	case !byOperator:
		ls.touchSession(userRef, ls.now.Time)
	}
	releases := leaseRef != 0 && (args.Fence == 0 || args.Fence == ls.leases.At(leaseRef).fence)
	if releases && args.Reason == ReasonUndone {
		releases = ls.leases.At(leaseRef).undoWait()
	}
	if releases {
		ls.removeLease(leaseRef, Released, args.Reason)
	}
	ls.userChanged(userRef)
	return SuccessIf(releases)
}

// undoWait notes that one waiting Bind left before it heard of this lease. It reports
// whether that was the last caller who could have heard of it.
func (l *lease) undoWait() bool {
	b := l.bindingOrPlain()
	if b.waits > 1 {
		l.binding = &binding{b.data, b.waits - 1, b.units}
	}
	return b.waits == 1 && l.seat == nil
}
