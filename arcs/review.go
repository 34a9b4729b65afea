package arcs

import (
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

const (
	// offerTime is how long a free seat is kept for someone who waits.
	offerTime = Time(15 * time.Second)
	// A review that offers more than manyOffers rests for restPerOffer for each,
	// so that reviews take a bounded share of the time however many seats are free.
	manyOffers   = 64
	restPerOffer = Time(20 * time.Microsecond)
)

func (q *queue) reviewEntry() ranked.Entry {
	return ranked.Entry{Key: int64(q.ReviewAt), Tie: q.Number, Slot: q.Resource}
}

func (a *application) scheduleReview(q *queue, at Time) {
	a.byReview.Remove(q.reviewEntry())
	q.ReviewAt = max(at, q.RestUntil)
	a.byReview.Add(q.reviewEntry())
}

// disturbQueue follows a change that may alter whom a pool's free seats are for.
func (a *application) disturbQueue(ps slot) {
	if a.pools.At(ps).queue != 0 {
		if q := a.queueOf(ps); q.ReviewAt > max(a.state.now, q.RestUntil) {
			a.scheduleReview(q, a.state.now)
		}
	}
}

// dueReview returns a pool whose queue should be reviewed, or 0.
func (a *application) dueReview(now Time) slot {
	if first, ok := a.byReview.At(0); ok && Time(first.Key) <= now {
		return first.Slot
	}
	return 0
}

func (a *application) reviewQueues() {
	a.eachDue(a.dueReview, a.review)
}

// review offers each free seat to the first whom it would admit, and skips
// those who have not come for theirs.
func (a *application) review(ps slot) {
	p, q, now := a.pools.At(ps), a.queueOf(ps), a.state.now
	_, giving := p.pastMaxHold(now)
	taken, limit := a.currentHolders(p, now)-giving, a.widestLimit(p, Unlimited, now)
	next := min(a.nextDeadline(p, now), p.nextTurnEnd(now), Never-1) + 1

	var offered []ranked.Entry
	for e, ok := q.nextAdmitted(beforeAll, taken); ok && taken < limit; e, ok = q.nextAdmitted(e, taken) {
		w := a.places.At(e.Slot)
		switch {
		case w.ComeBy == 0:
			a.changePlace(e.Slot, func() { w.ComeBy = now + offerTime })
			a.emitPlace(Offered, e.Slot)
		case w.ComeBy <= now:
			a.changePlace(e.Slot, func() { w.ComeBy, w.Skipped = 0, true })
			continue
		}
		taken++
		offered, next = append(offered, e), min(next, w.ComeBy)
	}
	for e := range q.offered.All() {
		if _, stands := slices.BinarySearchFunc(offered, e, ranked.Compare); !stands {
			a.changePlace(e.Slot, func() { a.places.At(e.Slot).ComeBy = 0 })
		}
	}

	if len(offered) > manyOffers {
		q.RestUntil = now + restPerOffer*Time(len(offered))
	}
	a.scheduleReview(q, next)
}

// nextAdmitted returns the first place after e whose capacity has room.
func (q *queue) nextAdmitted(e ranked.Entry, taken int) (next ranked.Entry, found bool) {
	for _, l := range q.lanesAdmitted(taken) {
		if candidate, ok := l.After(e); ok && (!found || ranked.Compare(candidate, next) < 0) {
			next, found = candidate, true
		}
	}
	return next, found
}
