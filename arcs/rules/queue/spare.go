package queue

import (
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// A place is spare if it is Surplus or its waiter is away. When a limit allows no more places,
// a spare one is dropped for a newcomer, so that those who have gone cannot keep people out.
//
// Surplus places go first, or one address could have every sleeper's place dropped. These are their
// keys, and any other spare place has the time at which its waiter went away. Replay depends on this order.
const (
	surplusAndAway  = -2
	surplusAndThere = -1
)

func (p *Place) isSpare() bool { return p.Surplus || p.Away }

// spareEntry puts the latest arrival first among equals.
func (p *Place) spareEntry(ref paged.Ref) ranked.Entry {
	e := ranked.Entry{Key: int64(p.Heard), Tie: lastRank - p.Arrival, Ref: ref}
	if p.Surplus && p.Away {
		e.Key = surplusAndAway
	} else if p.Surplus {
		e.Key = surplusAndThere
	}
	return e
}

// SpareAtGate returns the place at a gate to drop for a request to join a pool's queue, or 0.
func (qs *Queues) SpareAtGate(name string, pool paged.Ref, r *Request) paged.Ref {
	var first ranked.Entry
	if g := qs.byGate[name]; g != nil {
		first, _ = g.spare.At(0)
	}
	return qs.dropFor(first, pool, r)
}

// Spare is SpareAtGate for the places of all gates.
func (qs *Queues) Spare(pool paged.Ref, r *Request) paged.Ref {
	var first ranked.Entry
	for _, g := range qs.byGate {
		if e, ok := g.spare.At(0); ok && (first.Ref == 0 || ranked.Compare(e, first) < 0) {
			first = e
		}
	}
	return qs.dropFor(first, pool, r)
}

// dropFor returns the spare place, unless the newcomer's own would have no better claim.
func (qs *Queues) dropFor(spare ranked.Entry, pool paged.Ref, r *Request) paged.Ref {
	if spare.Key != surplusAndAway && qs.Addresses.hasItsShare(pool, r.Address, r.Policy) {
		return 0
	}
	return spare.Ref
}
