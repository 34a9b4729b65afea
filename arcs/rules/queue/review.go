package queue

import (
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// Changed has a pool's queue reviewed soon, if it has one. Call it after any change
// that may alter whom the pool's free leases are for.
func (qs *Queues) Changed(pool paged.Ref, now clock.Time) {
	if q := qs.Of(pool); q != nil && q.ReviewAt > max(now, q.RestUntil) {
		qs.scheduleReview(q, now)
	}
}

// DueReview returns a pool whose queue should be reviewed, or 0.
func (qs *Queues) DueReview(now clock.Time) paged.Ref {
	if first, ok := qs.byReview.At(0); ok && clock.Time(first.Key) <= now {
		return first.Ref
	}
	return 0
}

// Review offers each free lease to the first waiter who fits, and calls offer for
// each new offer. It skips those who have let an offer run out, and withdraws the
// offers that no longer stand.
func (qs *Queues) Review(pool paged.Ref, room Room, now clock.Time, offer func(*Place)) {
	q, nextReview := qs.Of(pool), min(room.Until, clock.Never-1)+1
	var standing []Rank
	room.Taken += q.awaited.Len()
	for rank, ok := q.nextServed(&room, Front); ok; rank, ok = q.nextServed(&room, rank) {
		p := qs.At(rank.Ref)
		if q.Policy.Admit > 0 && p.Keep > 0 && p.Heard > now+clock.Time(DueSoon) {
			if qs.passTurn(rank.Ref, now) {
				room.Taken++
				continue
			}
			nextReview = min(nextReview, q.PassAt)
		}
		switch {
		case p.ComeBy == 0:
			comeBy := now + offerTime
			if p.Keep > 0 {
				// Someone who was told to come back later than that must not lose the turn by obeying.
				comeBy = max(comeBy, p.Heard, qs.excusedUntil)
			}
			qs.change(rank.Ref, func() { p.ComeBy = comeBy })
			offer(p)
		case p.ComeBy <= now:
			qs.change(rank.Ref, func() { p.ComeBy, p.Skipped = 0, true })
			continue
		}
		room.grantUnits(max(int(p.Count), 1))
		standing, nextReview = append(standing, rank), min(nextReview, p.ComeBy)
	}
	for rank := range q.offered.All() {
		if _, stands := slices.BinarySearchFunc(standing, rank, ranked.Compare); !stands {
			qs.change(rank.Ref, func() { qs.At(rank.Ref).ComeBy = 0 })
		}
	}

	if len(standing) > manyOffers {
		q.RestUntil = now + restPerOffer*clock.Time(len(standing))
	}
	qs.scheduleReview(q, nextReview)
}

// passTurn makes a waiter Awaited, and reports whether it could.
//
// After a large opening the first in line may not be back for minutes, and a turn of the rate that
// nobody takes is lost. But if all who are missing were passed at once, the turns would go to whoever
// asks most often. So the queue passes them no faster than the rate would have let them in.
func (qs *Queues) passTurn(place paged.Ref, now clock.Time) bool {
	p := qs.At(place)
	q := qs.Of(p.Pool)
	if q.PassAt > now {
		return false
	}
	q.PassAt = max(q.PassAt, now-passCatchUp) + q.Policy.Span/clock.Time(q.Policy.Admit)
	qs.change(place, func() { p.ComeBy, p.Awaited = 0, true })
	return true
}

func (qs *Queues) scheduleReview(q *Queue, at clock.Time) {
	qs.byReview.Remove(q.reviewEntry())
	q.ReviewAt = max(at, q.RestUntil)
	qs.byReview.Add(q.reviewEntry())
}

func (h *Header) reviewEntry() ranked.Entry {
	return ranked.Entry{Key: int64(h.ReviewAt), Tie: h.Number, Ref: h.Pool}
}
