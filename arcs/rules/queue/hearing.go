package queue

import (
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

// NewcomerRank is the rank that someone would get by joining a pool's queue now.
func (qs *Queues) NewcomerRank(pool paged.Ref, r *Request) Rank {
	newcomer := Place{Priority: r.Priority, Arrival: lastRank, Surplus: qs.Addresses.hasItsShare(pool, r.Address, r.Policy)}
	return newcomer.rank(0)
}

// RankOnReturn is the rank by which a request is judged, whose user may have been away until now.
func (qs *Queues) RankOnReturn(place paged.Ref, r *Request, at clock.Moment) Rank {
	p := *qs.At(place)
	if qs.missedOpening(&p, r.Policy, at) {
		p.Lot = 0
	}
	return p.rank(place)
}

// missedOpening reports whether the waiter has been away since before the opening. It then
// loses its lot, since the random order is for those who were there. But a waiter who went
// missing around an outage may have tried to come back, and then put off its next try.
func (qs *Queues) missedOpening(p *Place, policy Policy, at clock.Moment) bool {
	awaySince := at.Wall - clock.Wall(time.Duration(at.Time-p.Heard).Milliseconds())
	aroundOutage := qs.excusedUntil != 0 && time.Duration(p.Heard-qs.excusedUntil).Abs() <= LatestComeBack
	return p.Away && policy.Opens != 0 && awaySince < policy.Opens && !policy.Closed(at) && !aroundOutage
}

// Add gives a user a place in a pool's queue. The gate is empty for a Bind.
func (qs *Queues) Add(user string, pool paged.Ref, gate string, r *Request, at clock.Moment) paged.Ref {
	qs.lastArrival++
	if qs.Of(pool) == nil {
		qs.insertQueue(Header{Pool: pool, Number: qs.lastArrival, ReviewAt: clock.Never})
	}
	qs.Of(pool).follow(r)
	p := Place{
		User: strings.Clone(user), Pool: pool, Gate: gate, Arrival: qs.lastArrival, Priority: r.Priority, Capacity: r.Capacity, Count: r.Count,
		Joined: at.Time, Heard: at.Time + r.ThereFor, Lot: r.draw(at),
		Surplus: qs.Addresses.hasItsShare(pool, r.Address, r.Policy),
	}
	if r.Policy.PerAddress > 0 {
		p.Address = r.Address
	}
	if r.ThereFor > 0 {
		p.Keep = r.Policy.KeepPlace
	}
	place := qs.insertPlace(p)
	qs.Changed(pool, at.Time)
	return place
}

// Hear records a request from someone who has a place.
func (qs *Queues) Hear(place paged.Ref, r *Request, at clock.Moment) {
	p := qs.At(place)
	q, differs := qs.Of(p.Pool), qs.Differs(place, r, at)
	q.follow(r)
	qs.unfile(p, place)
	if differs {
		qs.change(place, func() { qs.restate(p, r, at) })
		qs.Changed(p.Pool, at.Time)
	}
	switch {
	case r.ThereFor > 0:
		p.Heard, p.Keep = at.Time+r.ThereFor, r.Policy.KeepPlace
	case p.Keep > 0:
		// A Bind is waiting on a place that was taken at a gate.
		p.Heard = max(p.Heard, at.Time+Patience)
	default:
		p.Heard = max(p.Heard, at.Time+min(clock.Time(time.Second)*clock.Time(1+q.Len()/placesPerSecond), longestCover))
	}
	qs.file(p, place)
}

// Differs reports whether hearing a request would change more than how long the place lasts.
func (qs *Queues) Differs(place paged.Ref, r *Request, at clock.Moment) bool {
	p := qs.At(place)
	return p.Skipped || p.Awaited || p.Away || p.Priority != r.Priority || p.Capacity != r.Capacity || p.Count != r.Count ||
		p.Lot == 0 && r.Policy.Closed(at) || qs.mayPromote(p, r) || qs.Of(p.Pool).wouldFollow(r)
}

func (qs *Queues) mayPromote(p *Place, r *Request) bool {
	return p.Surplus && r.ThereFor > 0 && !qs.Addresses.hasItsShare(p.Pool, p.Address, r.Policy)
}

// restate brings a place up to date with a request, while the place is out of its queue.
func (qs *Queues) restate(p *Place, r *Request, at clock.Moment) {
	if p.Capacity != r.Capacity {
		qs.Of(p.Pool).pace = pace{}
	}
	if qs.missedOpening(p, r.Policy, at) {
		p.Lot = 0
	}
	if qs.mayPromote(p, r) {
		// The place counts as taken now. If it kept its arrival, an address that had
		// taken many places early could use them one after another, ahead of everyone.
		if p.Surplus = false; r.Policy.PerAddress > 0 {
			qs.lastArrival++
			p.Arrival, p.Lot = qs.lastArrival, 0
		}
		qs.Addresses.countPlace(p, 1)
	}
	if p.Lot == 0 {
		p.Lot = r.draw(at)
	}
	p.Skipped, p.Awaited, p.Away = false, false, false
	p.Priority, p.Capacity, p.Count = r.Priority, r.Capacity, r.Count
}

// wouldFollow reports whether a request would change the policy that the queue's offers go by.
// Gates with different policies can share a pool, as when staff have one of their own. The
// waiters of the highest priority then decide, since the next offer is for them.
func (q *Queue) wouldFollow(r *Request) bool {
	if r.ThereFor == 0 || r.Policy == q.Policy {
		return false
	}
	return q.there.CountBefore(firstRankOf(r.Priority)) == 0
}

// follow is called before a request changes the queue.
func (q *Queue) follow(r *Request) {
	// How the queue moved before it last stood empty says little about how it will move now.
	if q.Len() == 0 {
		q.pace = pace{}
	}
	if q.wouldFollow(r) {
		q.Policy, q.pace = r.Policy, pace{}
	}
}

// ExcuseOutage gives those who are there some time to find the gate again before they are away.
func (qs *Queues) ExcuseOutage(now clock.Time) {
	if qs.byDue.Len() > 0 {
		qs.excusedUntil = now + timeToReconnect
	}
}

// Late returns a place whose waiter still counts as there, but has not come back in time, or 0.
func (qs *Queues) Late(now clock.Time) paged.Ref {
	if first, ok := qs.byDue.At(0); ok && max(clock.Time(first.Key), qs.excusedUntil) < now {
		return first.Ref
	}
	return 0
}

// SetAway takes a Late waiter out of the order until it is heard from again.
func (qs *Queues) SetAway(place paged.Ref, now clock.Time) {
	p := qs.At(place)
	qs.unfile(p, place)
	qs.change(place, func() { p.Away, p.ComeBy, p.Heard = true, 0, max(p.Heard, qs.excusedUntil) })
	qs.file(p, place)
	qs.Changed(p.Pool, now)
}

// Expired returns a place that has been kept for long enough, or 0.
func (qs *Queues) Expired(now clock.Time) paged.Ref {
	if first, ok := qs.byExpiry.At(0); ok && clock.Time(first.Key) < now {
		return first.Ref
	}
	return 0
}
