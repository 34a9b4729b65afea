package queue

import (
	"fmt"
	"iter"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

// Frozen is an application's queues at one instant. Any goroutine may read it later.
type Frozen struct {
	LastArrival  uint64
	ExcusedUntil clock.Time
	queues       paged.View[Queue]
	places       paged.View[Place]
}

// Freeze returns the queues as they are now.
func (qs *Queues) Freeze() Frozen {
	return Frozen{qs.lastArrival, qs.excusedUntil, qs.queues.Freeze(), qs.places.Freeze()}
}

// Headers yields that of each queue.
func (f Frozen) Headers() iter.Seq[Header] {
	return func(yield func(Header) bool) {
		for _, q := range f.queues.All() {
			if !yield(q.Header) {
				return
			}
		}
	}
}

// Places yields the places of all queues, in no order.
func (f Frozen) Places() iter.Seq2[paged.Ref, *Place] { return f.places.All() }

// Restorer fills empty Queues from a snapshot, and refuses records that contradict each other.
type Restorer struct {
	queues            *Queues
	numbers, arrivals map[uint64]bool
}

// Restore starts to fill the queues.
func (qs *Queues) Restore(lastArrival uint64, excusedUntil clock.Time) *Restorer {
	qs.lastArrival, qs.excusedUntil = lastArrival, excusedUntil
	return &Restorer{qs, map[uint64]bool{}, map[uint64]bool{}}
}

// AddQueue takes a queue, which must come before its places.
func (r *Restorer) AddQueue(h Header) error {
	if r.queues.Of(h.Pool) != nil {
		return fmt.Errorf("queue %d names a resource that has a queue", h.Number)
	}
	if r.numbers[h.Number] || h.Number > r.queues.lastArrival {
		return fmt.Errorf("queue %d comes twice, or is past the last arrival", h.Number)
	}
	r.numbers[h.Number] = true
	r.queues.insertQueue(h)
	return nil
}

// AddPlace takes a place.
func (r *Restorer) AddPlace(p Place) error {
	switch {
	case r.queues.Of(p.Pool) == nil:
		return fmt.Errorf("place %d names no queue", p.Arrival)
	case r.arrivals[p.Arrival] || p.Arrival > r.queues.lastArrival:
		return fmt.Errorf("place %d comes twice, or is past the last arrival", p.Arrival)
	case p.Lot > lots || p.Keep < 0 || p.Away && (p.Keep == 0 || p.ComeBy != 0):
		return fmt.Errorf("place %d has a lot or a time away that cannot be", p.Arrival)
	case r.queues.Find(p.User, p.Pool) != 0:
		return fmt.Errorf("place %d is for a user who already waits", p.Arrival)
	}
	r.arrivals[p.Arrival] = true
	r.queues.insertPlace(p)
	return nil
}

// Finish drops any queue that has no places, which nothing else would ever do.
func (r *Restorer) Finish() {
	for _, q := range r.queues.queues.All() {
		if q.empty() {
			r.queues.removeQueue(q.Pool)
		}
	}
}
