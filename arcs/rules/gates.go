package rules

import (
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

// seatExpiry is how long a seat may be overdue before it is dropped, even if nobody
// needs it. Replay depends on this value.
const seatExpiry = clock.Time(24 * time.Hour)

// seat is a gate's side of a lease. Snapshots that are being written share it, so
// it is replaced and never changed.
type seat struct {
	terms   *sharedTerms
	traffic idleness
	// taken is when a gate first held the lease, and seen is the time of its latest request.
	taken, seen clock.Time
	// nodes is nil outside a cluster.
	nodes *servingNodes
	// address is the one from which the seat was taken, if its gate counts addresses.
	address uint64
	// pages is nil until a page of the app has reported.
	pages *openPages
}

func (s *seat) maxHoldEnd() clock.Time {
	return idleness{Since: s.taken, Threshold: s.terms.MaxHold}.deadline()
}

// sharedTerms let the seats of a gate use one copy of its terms.
type sharedTerms struct {
	Terms
	gate *gate
}

// gate has the seats that one gate of the config has given out.
type gate struct {
	name string
	// seats is in the exact order of the deadlines of their traffic.
	seats ranked.Set
	// latest are the terms of the latest seat, which the next is likely to share.
	latest *sharedTerms
}

// gates keeps the seats of all gates in order.
type gates struct {
	*records
	// byName has every gate that has been met. A config has few, so none is removed.
	byName map[string]*gate
	// departures has the seats that are departing, by when they stop waiting for their nodes.
	departures ranked.Set
	addresses  queue.Addresses
}

func (gs *gates) named(name string) *gate {
	g := gs.byName[name]
	if g == nil {
		g = &gate{name: strings.Clone(name)}
		gs.byName[g.name] = g
	}
	return g
}

func (gs *gates) share(terms Terms) *sharedTerms {
	g := gs.named(terms.Gate)
	if g.latest == nil || g.latest.Terms != terms {
		terms.Gate = g.name
		g.latest = &sharedTerms{terms, g}
	}
	return g.latest
}

// setSeat gives a lease a seat, in place of any that it has.
func (gs *gates) setSeat(leaseRef ref, s seat) {
	gs.clearSeat(leaseRef)
	l := gs.leases.At(leaseRef)
	l.seat = &s
	gs.addresses.CountSeat(l.pool, s.address, 1, s.traffic.deadline())
	gs.users.At(l.user).markSeat(leaseRef)
	gs.index(l, leaseRef)
}

func (gs *gates) index(l *lease, leaseRef ref) {
	l.seat.terms.gate.seats.Add(l.trafficEntry(leaseRef))
	if l.seat.nodes.departing() {
		gs.departures.Add(l.entry(l.seat.nodes.waitEnd(), leaseRef))
	}
	gs.pools.At(l.pool).addDisplaceable(l, leaseRef)
}

func (gs *gates) clearSeat(leaseRef ref) {
	l := gs.leases.At(leaseRef)
	if l.seat == nil {
		return
	}
	gs.pools.At(l.pool).removeDisplaceable(l, leaseRef)
	l.seat.terms.gate.seats.Remove(l.trafficEntry(leaseRef))
	if l.seat.nodes.departing() {
		gs.departures.Remove(l.entry(l.seat.nodes.waitEnd(), leaseRef))
	}
	gs.addresses.CountSeat(l.pool, l.seat.address, -1, 0)
	l.seat = nil
	gs.users.At(l.user).unmarkSeat(leaseRef)
}

// excuseOutage gives each current seat a full threshold again. That moves nearly
// every entry, so the orders are built afresh.
func (gs *gates) excuseOutage(now clock.Time) {
	gs.departures = ranked.Set{}
	for _, g := range gs.byName {
		g.seats = ranked.Set{}
	}
	for _, p := range gs.pools.All() {
		p.displaceable = nil
	}
	for leaseRef, l := range gs.leases.All() {
		if l.seat != nil {
			l.seat = new(*l.seat)
			l.seat.traffic.excuseOutage(now)
			gs.addresses.CountSeat(l.pool, l.seat.address, 0, l.seat.traffic.deadline())
			gs.index(l, leaseRef)
		}
	}
}

// expired returns the seat that is longest past seatExpiry, or 0.
func (gs *gates) expired(now clock.Time) ref {
	earliest := boundaryAt(now - seatExpiry)
	for _, g := range gs.byName {
		if first, ok := g.seats.At(0); ok && ranked.Compare(first, earliest) < 0 {
			earliest = first
		}
	}
	return earliest.Ref
}

// dueDeparture returns a seat that has waited long enough for its nodes, or 0.
func (gs *gates) dueDeparture(now clock.Time) ref {
	if first, ok := gs.departures.At(0); ok && clock.Time(first.Key) <= now {
		return first.Ref
	}
	return 0
}

// The next three return the longest overdue of some seats, for eviction at a limit.
// They pass over a lease that Bind holds too, since taking its seat would free nothing.
// The entry's Ref is 0 if there is none.

func (gs *gates) idlestAt(g *gate, now clock.Time) ranked.Entry {
	for e := range g.seats.All() {
		if clock.Time(e.Key) >= now {
			break
		}
		if !gs.leases.At(e.Ref).isBound() {
			return e
		}
	}
	return boundaryAt(now)
}

func (gs *gates) idlestAnywhere(now clock.Time) ranked.Entry {
	idlest := boundaryAt(now)
	for _, g := range gs.byName {
		if e := gs.idlestAt(g, now); ranked.Compare(e, idlest) < 0 {
			idlest = e
		}
	}
	return idlest
}

func (gs *gates) idlestOf(u *user, now clock.Time) ranked.Entry {
	idlest := boundaryAt(now)
	for _, leaseRef := range u.seats() {
		if l := gs.leases.At(leaseRef); !l.isBound() && ranked.Compare(l.trafficEntry(leaseRef), idlest) < 0 {
			idlest = l.trafficEntry(leaseRef)
		}
	}
	return idlest
}
