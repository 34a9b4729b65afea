package rules

import (
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

// KeepPlace records that a user at a gate still waits, or gives it a place if it
// queues and has none. It never takes a seat.
func (ls *Leases) KeepPlace(args *Args) Decision { return ls.keepPlace(GateApplicant(args)) }

func (ls *Leases) keepPlace(a Applicant) Decision {
	request := a.request()
	if place := ls.findPlace(a.User, a.Resource); place != 0 {
		ls.queues.Hear(place, &request, ls.now)
		return Decision{Code: Success}
	}
	if _, leaseRef := ls.find(a.User, a.Resource); leaseRef != 0 || !a.Queue || ls.View(ls.now).Banned(a.User) {
		return Decision{Code: Refused}
	}
	toDrop, err := ls.checkPlaceLimits(a)
	if err != nil {
		return Decision{Err: err}
	}
	for _, spare := range toDrop {
		ls.removePlace(spare)
	}
	place := ls.queues.Add(a.User, ls.openPool(a.Resource), a.Gate, &request, ls.now)
	ls.emitPlace(Queued, ls.queues.At(place))
	return Decision{Code: Success}
}

// request returns what the queue needs to know of an applicant.
func (a Applicant) request() queue.Request {
	r := queue.Request{Priority: a.Priority, Capacity: int32(a.Limit), Count: a.SeveralUnits()}
	if a.Policy != nil {
		r.Policy, r.ThereFor, r.Address, r.Lot = *a.Policy, a.ThereFor, a.Address, a.Lot
	}
	return r
}

// findPlace returns a user's place in a resource's queue, or 0.
func (ls *Leases) findPlace(userName, resource string) ref {
	return ls.queues.Find(userName, ls.poolByName.find(resource))
}

// checkPlaceLimits says which limit a new place would pass, or else which places must be dropped for it.
func (ls *Leases) checkPlaceLimits(a Applicant) (toDrop []ref, err error) {
	qs, limits, poolRef, request := ls.queues, a.Limits.withDefaults(), ls.poolByName.find(a.Resource), a.request()
	if !a.AtGate && !qs.Of(poolRef).HasLaneFor(int32(a.Limit)) {
		return nil, limit.Reached("a queue", queue.MaxLanes, "different capacities")
	}
	if own := qs.OfUser(a.User); len(own) >= limits.UserPlaces {
		left := slices.IndexFunc(own, func(place ref) bool { return qs.At(place).Away })
		if left < 0 {
			return nil, limit.Reached("a user", limits.UserPlaces, "places in queues")
		}
		toDrop = append(toDrop, own[left])
	}
	if qs.AtGate(a.Gate) >= limits.GatePlaces && (toDrop == nil || qs.At(toDrop[0]).Gate != a.Gate) {
		if toDrop = append(toDrop, qs.SpareAtGate(a.Gate, poolRef, &request)); slices.Contains(toDrop, 0) {
			return nil, limit.Reached("a gate", limits.GatePlaces, "places in queues")
		}
	}
	if qs.Len() >= limits.Places && toDrop == nil {
		if toDrop = append(toDrop, qs.Spare(poolRef, &request)); slices.Contains(toDrop, 0) {
			return nil, limit.Reached("an application", limits.Places, "places in queues")
		}
	}
	return toDrop, nil
}

// waitToBind gives a refused Bind a place, or keeps the one that its user has.
func (ls *Leases) waitToBind(a Applicant) error {
	place := ls.findPlace(a.User, a.Resource)
	if place == 0 {
		return ls.keepPlace(a).Err
	}
	p, capacity, count := ls.queues.At(place), int32(a.Limit), a.request().Count
	if p.Gate != "" {
		count = 0
	}
	// A Bind cannot change the capacity of a place that was taken at a gate, or add a lane past the limit.
	if p.Gate != "" || !ls.queues.Of(p.Pool).HasLaneFor(capacity) {
		capacity = p.Capacity
	}
	ls.queues.Hear(place, &queue.Request{Priority: p.Priority, Capacity: capacity, Count: count}, ls.now)
	return nil
}

// Unqueue gives up a user's place for a resource, or all its places if none is named.
func (ls *Leases) Unqueue(args *Args) Decision {
	ls.hooks.GaveUp(args.User, args.Resource)
	removed := false
	for _, place := range ls.queues.OfUser(args.User) {
		p := ls.queues.At(place)
		// When a waiting Bind leaves, a place that the user took at a gate is not its to give up.
		if (args.Resource == "" || ls.pools.At(p.Pool).name == args.Resource) && (args.Reason != ReasonUndone || p.Gate == "") {
			ls.removePlace(place)
			removed = true
		}
	}
	return SuccessIf(removed)
}

// Resize gives all who wait at a gate its new capacity. If it has a Ceiling, it gives that
// to the Binds that wait for a resource instead.
func (ls *Leases) Resize(args *Args) Decision {
	if args.Given.Has(GivenCeiling) {
		ls.queues.ResizeBinds(ls.poolByName.find(args.Resource), args.Ceiling, ls.now.Time)
	} else {
		ls.queues.Resize(args.Gate, args.Capacity, ls.now.Time)
	}
	ls.Operator().reapplyOverrides()
	return Decision{Code: Success}
}

// servePlace ends the place, if there is one, of a user who has been granted a lease.
func (ls *Leases) servePlace(userName string, poolRef ref) (waited time.Duration, hadPlace bool) {
	place := ls.queues.Find(userName, poolRef)
	if place == 0 {
		return 0, false
	}
	waited = time.Duration(ls.now.Time - ls.queues.At(place).Joined)
	ls.queues.Of(poolRef).NoteServed(ls.now.Time)
	ls.removePlace(place)
	return waited, true
}

func (ls *Leases) removePlace(place ref) {
	poolRef := ls.queues.At(place).Pool
	ls.queues.Remove(place, ls.now.Time)
	ls.closePoolIfUnused(poolRef)
}

// ReviewQueues offers free leases to those who wait, in each pool whose room may have
// changed. Call it after each command.
func (ls *Leases) ReviewQueues() {
	ls.eachDue(ls.queues.DueReview, func(poolRef ref) {
		p, now := ls.pools.At(poolRef), ls.now.Time
		// Each waiter has a capacity of its own, which the queue applies.
		room := ls.roomIn(p.name, p, Unlimited, asker{policy: ls.queues.Of(poolRef).Policy, queued: true}, ls.now)
		room.Until = min(room.Until, ls.deadlines.next(p, now), p.nextMaxHoldEnd(now))
		ls.queues.Review(poolRef, room, now, func(offered *queue.Place) { ls.emitPlace(Offered, offered) })
	})
}

func (ls *Leases) emitPlace(what EventType, p *queue.Place) {
	ls.hooks.Changed(Event{Type: what, User: p.User, Resource: ls.pools.At(p.Pool).name, Gate: p.Gate, Count: p.Count})
}
