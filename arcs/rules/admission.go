package rules

import (
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

// admission works out whether an applicant fits, and who must be evicted to make
// room. Nobody is evicted until makeRoom, so a call that fails costs nobody a lease.
type admission struct {
	ls *Leases
	Applicant
	at clock.Moment
	// Each of these is 0 if there is none yet. own is the applicant's overdue seat in
	// this pool, which it keeps only if a newcomer would be admitted, or the lease that a
	// Bind wants more units for.
	user, pool, own ref

	// overdue are the pool's overdue leases that must go.
	overdue []ref
	// displaced are current seats that must go, for the reason displacedFor.
	displaced    []ref
	displacedFor Reason
	// elsewhere is the applicant's own overdue seat in another pool, which must go
	// because the user is at its limit.
	elsewhere ref
}

func (ls *Leases) admissionOf(applicant Applicant, at clock.Moment) admission {
	a := admission{ls: ls, Applicant: applicant, at: at}
	a.user, a.pool = ls.userByName.find(applicant.User), ls.poolByName.find(applicant.Resource)
	a.own = ls.leaseIn(a.user, a.pool)
	return a
}

// ownUnits counts the units that the applicant already has in the pool.
func (a *admission) ownUnits() int {
	if a.own == 0 {
		return 0
	}
	return a.ls.leases.At(a.own).units()
}

// decide judges the applicant by the pool, and then by the application's limits.
func (a *admission) decide() Decision {
	if a.ls.View(a.at).Banned(a.User) {
		return Decision{Err: ErrBanned}
	}
	if !a.fitsPool() {
		return Decision{Code: Refused}
	}
	if a.own == 0 {
		if err := a.checkLimits(); err != nil {
			return Decision{Err: err}
		}
	}
	return Decision{Code: Success}
}

// fitsPool reports whether the pool has room once those who wait ahead have had theirs.
func (a *admission) fitsPool() bool {
	request := a.request()
	if a.pool == 0 {
		return a.ls.roomIn(a.Resource, nil, a.Limit, a.asker(request.Policy, false), a.at).Fits(a.count())
	}
	p, q, place := a.ls.pools.At(a.pool), a.ls.queues.Of(a.pool), a.ls.queues.Find(a.User, a.pool)
	who := a.asker(request.Policy, place != 0)
	request.Policy = who.policy
	rank := a.ls.queues.NewcomerRank(a.pool, &request)
	if who.passesPause {
		// Those who wait could not have the seat anyway.
		rank = queue.Front
	} else if place != 0 {
		rank = a.ls.queues.RankOnReturn(place, &request, a.at)
	}
	// Whether a large waiter holds others up does not depend on the capacity of whoever asks.
	widest := a.Limit
	if q.HasLargeWaiters() {
		widest = Unlimited
	}
	room := a.ls.roomIn(a.Resource, p, widest, who, a.at)
	limit, needed := min(room.Limit, a.Limit), a.count()
	if a.own != 0 && a.ls.leaseDeadline(a.ls.leases.At(a.own)) >= a.at.Time {
		needed -= a.ownUnits()
	}
	pastMaxHold := place != 0 && p.countPastMaxHold(a.at.Time) > 0
	takesOver := a.Takeover && !who.passesPause && !room.Within(limit).Free() && !pastMaxHold && !q.AnyoneAhead(rank)
	if takesOver {
		room.Taken--
	}
	switch {
	case !q.RoomAfter(room, rank).Within(limit).Fits(needed):
		return false
	case takesOver:
		return a.displace(p, limit, p.byIdleness(a.ls.records), ReasonTakeover)
	case pastMaxHold && a.ls.deadlines.countCurrent(p, a.at.Time)+needed > limit:
		return a.displace(p, limit, &p.displaceable.byGivingWay, ReasonMaxHold)
	}
	a.chooseOverdue(p)
	return true
}

// displace chooses the first current seats among the candidates, as many as must go for
// the applicant to fit within the limit, and reports whether there are enough. No current
// holder may go while an overdue one stays, so all of those are chosen too.
func (a *admission) displace(p *pool, limit int, candidates *ranked.Set, why Reason) bool {
	needed := a.ls.deadlines.countCurrent(p, a.at.Time) - limit + a.count()
	a.displacedFor = why
	for e := range candidates.All() {
		if a.ls.leaseDeadline(a.ls.leases.At(e.Ref)) >= a.at.Time {
			if a.displaced = append(a.displaced, e.Ref); len(a.displaced) == needed {
				break
			}
		}
	}
	for e := range a.ls.deadlines.overdueHolders(p, a.at.Time) {
		if e.Ref != a.own {
			a.overdue = append(a.overdue, e.Ref)
		}
	}
	return len(a.displaced) == needed
}

// chooseOverdue chooses the longest overdue holders, until the applicant fits beside those who stay.
func (a *admission) chooseOverdue(p *pool) {
	// This counts the units that there will be, with the applicant's among them.
	staying := p.units() - a.ownUnits() + a.count()
	// An overdue holder's imposed capacity counts for as long as that holder stays.
	strictest, imposed := p.imposed.At(0)
	limit := func() int {
		if imposed {
			return min(a.Limit, int(strictest.Key))
		}
		return a.Limit
	}
	if staying <= limit() {
		return
	}
	for e := range a.ls.deadlines.overdueHolders(p, a.at.Time) {
		if e.Ref == a.own {
			continue
		}
		a.overdue = append(a.overdue, e.Ref)
		staying -= a.ls.leases.At(e.Ref).units()
		// Every holder up to e has been chosen, so pass over what those impose.
		for imposed && strictest.Ref != a.own && ranked.Compare(a.ls.leases.At(strictest.Ref).holderEntry(strictest.Ref), e) <= 0 {
			strictest, imposed = p.imposed.After(strictest)
		}
		if staying <= limit() {
			break
		}
	}
	a.spareOverdue(staying, limit())
}

// spareOverdue lets chosen holders stay after all, if the applicant fits even so. That
// happens when a holder who was chosen later had imposed a small capacity, or had many units.
func (a *admission) spareOverdue(staying, limit int) {
	for i, leaseRef := range slices.Backward(a.overdue) {
		l := a.ls.leases.At(leaseRef)
		if limitWith := min(limit, l.imposes()); staying+l.units() <= limitWith {
			a.overdue[i], staying, limit = 0, staying+l.units(), limitWith
		}
	}
	a.overdue = slices.DeleteFunc(a.overdue, func(leaseRef ref) bool { return leaseRef == 0 })
}
