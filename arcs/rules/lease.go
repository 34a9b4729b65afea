package rules

import (
	"cmp"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// holding is the user and the pool of a lease. A user has at most one lease in a pool.
type holding struct{ user, pool ref }

// lease is one user's share of one pool. It is held through Bind, through a gate, or
// both, and it is current for as long as either way keeps it so.
type lease struct {
	holding
	fence           uint64
	initial, update clock.Wall
	// binding is nil unless Bind holds the lease.
	binding *binding
	// seat is nil unless a gate holds the lease.
	seat *seat
	// indexedAt is the time under which the pool's holders have this lease.
	indexedAt  clock.Time
	seatNumber int32
	// capacity is the one that Bind gave. It is kept here so that most leases can share plainBinding.
	capacity int32
}

// binding is the API's side of a lease. Snapshots that are being written share it,
// so it is replaced and never changed.
type binding struct {
	data string
	// waits counts the waiting Binds that were given this lease. If all of them leave
	// before they hear of it, it is undone. It is 0 once any other call has been given it.
	waits int
	// units is nil unless the lease has several.
	units *Units
}

var plainBinding = new(binding)

func (l *lease) isBound() bool { return l.binding != nil }

// bindingOrPlain lets the binding of any lease be read.
func (l *lease) bindingOrPlain() binding { return *cmp.Or(l.binding, plainBinding) }

// imposes is the limit that the lease sets for everyone in its pool.
func (l *lease) imposes() int {
	if l.capacity >= 0 {
		return Unlimited
	}
	return int(min(-int64(l.capacity), Unlimited))
}

func (l *lease) granted() Decision {
	return Decision{Code: Success, Fence: l.fence, Seat: int(l.seatNumber)}
}

// entry orders a lease by a time. Ties go by fence, which is the same on every node.
func (l *lease) entry(at clock.Time, leaseRef ref) ranked.Entry {
	return ranked.Entry{Key: int64(at), Tie: l.fence, Ref: leaseRef}
}

func (l *lease) holderEntry(leaseRef ref) ranked.Entry { return l.entry(l.indexedAt, leaseRef) }

func (l *lease) trafficEntry(leaseRef ref) ranked.Entry {
	return l.entry(l.seat.traffic.deadline(), leaseRef)
}

func (l *lease) imposedEntry(leaseRef ref) ranked.Entry {
	return ranked.Entry{Key: int64(l.imposes()), Tie: l.fence, Ref: leaseRef}
}

// boundaryAt comes after every entry that is earlier than t, and before all others.
func boundaryAt(t clock.Time) ranked.Entry { return ranked.Entry{Key: int64(t)} }
