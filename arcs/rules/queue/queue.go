package queue

import (
	"cmp"
	"slices"
	"sort"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// Queue is the order of those who wait for one pool. A nil Queue reads as empty.
type Queue struct {
	Header
	// there has the waiters who are not away, and away counts the rest.
	there ranked.Set
	away  int
	// lanes has those who are there and not skipped, grouped by their capacity, smallest first.
	lanes []*lane
	// large has those who would be in a lane, but want several units.
	large largeWaiters
	// awaited has those who would be in a lane, but are Awaited.
	awaited ranked.Set
	// offered has those for whom a free lease is being kept.
	offered ranked.Set
	pace    pace
}

// Header is what a Queue has beside its places. The tags are its stored form.
type Header struct {
	Pool paged.Ref `cbor:"1,keyasint"`
	// Number is the arrival of the place that began the queue.
	Number   uint64     `cbor:"2,keyasint"`
	ReviewAt clock.Time `cbor:"3,keyasint"`
	// RestUntil puts off the next review after a long one.
	RestUntil clock.Time `cbor:"4,keyasint,omitempty"`
	// Policy is the one that the offers go by.
	Policy Policy `cbor:"32,keyasint,omitzero"`
	// PassAt is the earliest time at which one more waiter may become Awaited.
	PassAt clock.Time `cbor:"33,keyasint,omitempty"`
}

// lane is the waiters of one capacity. Waiters can have different capacities, as
// when some seats are kept for staff, so a free lease is not always for the first.
type lane struct {
	capacity int
	ranked.Set
}

// Len counts the waiters who are there.
func (q *Queue) Len() int {
	if q == nil {
		return 0
	}
	return q.there.Len()
}

func (q *Queue) empty() bool { return q.Len()+q.away == 0 }

// At returns the place at a position, counted from 0.
func (q *Queue) At(position int) paged.Ref {
	rank, _ := q.there.At(position)
	return rank.Ref
}

// Position counts from 1, among those who are there.
func (q *Queue) Position(rank Rank) int { return q.there.CountBefore(rank) + 1 }

// AnyoneAhead reports whether someone who is not skipped comes before the rank.
func (q *Queue) AnyoneAhead(rank Rank) bool {
	return q != nil && countBefore(q.lanes, rank)+q.large.CountBefore(rank)+q.awaited.CountBefore(rank) > 0
}

// HasLaneFor reports whether a waiter of this capacity would stay within MaxLanes.
func (q *Queue) HasLaneFor(capacity int32) bool {
	if q == nil {
		return true
	}
	_, found := q.findLane(int(capacity))
	return found || len(q.lanes) < MaxLanes
}

func (q *Queue) findLane(capacity int) (int, bool) {
	return slices.BinarySearchFunc(q.lanes, capacity, func(l *lane, capacity int) int { return cmp.Compare(l.capacity, capacity) })
}

// admitted returns the lanes whose waiters fit in the room, each by its own capacity.
func (q *Queue) admitted(room Room) []*lane {
	if !room.Free() {
		return nil
	}
	firstLarger, _ := q.findLane(room.Taken + 1)
	return q.lanes[firstLarger:]
}

// nextAdmitted returns the first waiter after the rank who fits in the room.
func (q *Queue) nextAdmitted(room Room, after Rank) (next Rank, found bool) {
	for _, l := range q.admitted(room) {
		if candidate, ok := l.After(after); ok && (!found || ranked.Compare(candidate, next) < 0) {
			next, found = candidate, true
		}
	}
	return next, found
}

// roomAfterLanes returns the room that is left once all in the lanes between two ranks,
// who fit, have had a lease.
//
// Walking the queue would take too long, so it counts them in runs. Until the pool
// reaches the smallest capacity that still fits, every admitted lane stays admitted.
func (q *Queue) roomAfterLanes(room Room, from, rank Rank) Room {
	for {
		lanes := q.admitted(room)
		if len(lanes) == 0 {
			break
		}
		run, counted := min(min(lanes[0].capacity, room.Limit)-room.Taken, room.mostGrants()), countBefore(lanes, from)
		ahead := countBefore(lanes, rank) - counted
		if room.grant(min(ahead, run)); ahead <= run || !room.Free() {
			break
		}
		from, _ = q.there.At(sort.Search(q.there.Len(), func(position int) bool {
			other, _ := q.there.At(position)
			return countBefore(lanes, other)-counted >= run
		}))
	}
	return room
}

func countBefore(lanes []*lane, rank Rank) (count int) {
	for _, l := range lanes {
		count += l.CountBefore(rank)
	}
	return count
}

func (q *Queue) insert(p *Place, ref paged.Ref) {
	if p.Away {
		q.away++
		return
	}
	q.there.Add(p.rank(ref))
	if p.ComeBy != 0 {
		q.offered.Add(p.rank(ref))
	}
	switch {
	case p.Awaited:
		q.awaited.Add(p.rank(ref))
	case p.Skipped:
	case p.Count > 1:
		q.large.add(p, ref)
	default:
		i, found := q.findLane(int(p.Capacity))
		if !found {
			q.lanes = slices.Insert(q.lanes, i, &lane{capacity: int(p.Capacity)})
		}
		q.lanes[i].Add(p.rank(ref))
	}
}

func (q *Queue) remove(p *Place, ref paged.Ref) {
	if p.Away {
		q.away--
		return
	}
	q.there.Remove(p.rank(ref))
	if p.ComeBy != 0 {
		q.offered.Remove(p.rank(ref))
	}
	switch {
	case p.Awaited:
		q.awaited.Remove(p.rank(ref))
	case p.Skipped:
	case p.Count > 1:
		q.large.remove(p, ref)
	default:
		i, _ := q.findLane(int(p.Capacity))
		q.lanes[i].Remove(p.rank(ref))
		if q.lanes[i].Len() == 0 {
			q.lanes = slices.Delete(q.lanes, i, i+1)
		}
	}
}
