package queue

import (
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// largeWaiters are those who want several units, and are neither away nor skipped.
//
// Units come free one at a time. If small requests could take each, a large one would
// never find enough. So all that is free within its capacity is kept for a large waiter who does
// not fit yet. That holds up those behind it, unless their own capacity is larger.
type largeWaiters struct {
	// Set leaves out those who want more than their capacity, as while a schedule has lowered it.
	ranked.Set
	needs map[paged.Ref]need
	// byCapacity has the Set again, smallest capacity first.
	byCapacity ranked.Set
	// extraUnits sums the units that they want beyond their first.
	extraUnits int
}

// need is a large waiter's Count and Capacity.
type need struct{ count, capacity int }

func (w *largeWaiters) add(p *Place, ref paged.Ref) {
	if w.needs == nil {
		w.needs = map[paged.Ref]need{}
	}
	w.needs[ref] = need{int(p.Count), int(p.Capacity)}
	w.extraUnits += int(p.Count) - 1
	if p.Count <= p.Capacity {
		w.Add(p.rank(ref))
		w.byCapacity.Add(p.capacityEntry(ref))
	}
}

func (w *largeWaiters) remove(p *Place, ref paged.Ref) {
	delete(w.needs, ref)
	w.extraUnits -= int(p.Count) - 1
	if p.Count <= p.Capacity {
		w.Remove(p.rank(ref))
		w.byCapacity.Remove(p.capacityEntry(ref))
	}
}

func (p *Place) capacityEntry(ref paged.Ref) ranked.Entry {
	return ranked.Entry{Key: int64(p.Capacity), Tie: p.Arrival, Ref: ref}
}

// haveClaimOn reports whether the room has a free unit within the capacity of any of them.
func (w *largeWaiters) haveClaimOn(room Room) bool {
	widest, ok := w.byCapacity.At(w.Len() - 1)
	return ok && room.Within(int(widest.Key)).Free()
}

// next returns the first waiter after the rank for whom the pool is large enough. One
// who would not fit even if every unit were free holds nobody up.
func (w *largeWaiters) next(room Room, after Rank) (Rank, bool) {
	rank, ok := w.After(after)
	for ok && w.needs[rank.Ref].count > room.Limit {
		rank, ok = w.After(rank)
	}
	return rank, ok
}

// fitsNow reports whether all the units that a waiter wants are free.
func (w *largeWaiters) fitsNow(room Room, rank Rank) bool {
	n := w.needs[rank.Ref]
	return room.Within(n.capacity).Fits(n.count)
}

// keepUnits takes out of the room all that is free within the capacity of a waiter who does not fit yet.
func (w *largeWaiters) keepUnits(room *Room, rank Rank) {
	room.Taken = max(room.Taken, min(w.needs[rank.Ref].capacity, room.Limit))
}

// HasLargeWaiters reports whether anyone who wants several units may be holding others up.
func (q *Queue) HasLargeWaiters() bool { return q != nil && q.large.Len() > 0 }

// UnitsWanted is Len with each large waiter counted by its units.
func (q *Queue) UnitsWanted() int {
	if q == nil {
		return 0
	}
	return q.Len() + q.large.extraUnits
}

// RoomAfter returns the room that is left once all who are ahead of the rank, and fit, have
// had a lease. If the queue has large waiters, the room's Limit must be the one for everybody.
func (q *Queue) RoomAfter(room Room, rank Rank) Room {
	if q == nil {
		return room
	}
	from := Front
	room.Taken += q.awaited.CountBefore(rank)
	for q.HasLargeWaiters() && q.large.haveClaimOn(room) {
		large, ok := q.large.next(room, from)
		if !ok || ranked.Compare(large, rank) >= 0 {
			break
		}
		if room, from = q.roomAfterLanes(room, from, large), large; q.large.fitsNow(room, large) {
			room.grantUnits(q.large.needs[large.Ref].count)
		} else {
			q.large.keepUnits(&room, large)
		}
	}
	return q.roomAfterLanes(room, from, rank)
}

// nextServed returns the first waiter after the rank who fits in the room. It takes out of
// the room what is kept for the large waiters whom it passes.
func (q *Queue) nextServed(room *Room, after Rank) (Rank, bool) {
	for {
		small, found := q.nextAdmitted(*room, after)
		if !q.HasLargeWaiters() || !q.large.haveClaimOn(*room) {
			return small, found
		}
		large, ok := q.large.next(*room, after)
		switch {
		case !ok || found && ranked.Compare(small, large) < 0:
			return small, found
		case q.large.fitsNow(*room, large):
			return large, true
		}
		q.large.keepUnits(room, large)
		after = large
	}
}
