package rules

import (
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/numbers"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// pool is a resource for as long as someone holds it or waits for it.
type pool struct {
	name string
	// holders has the leases by deadline, as kept by deadlines.
	holders ranked.Set
	// exactBefore says how far that order is exact. A lease that is indexed before it
	// is indexed at its true deadline.
	exactBefore clock.Time
	// extraUnits is nil until a lease has several units.
	extraUnits *extraUnits
	// imposed has the leases with a negative capacity, smallest limit first.
	imposed *ranked.Set
	// displaceable is nil until the pool has a max_hold or a takeover.
	displaceable *displaceable
	seatNumbers  numbers.Set
}

// displaceable orders the leases that only a gate holds. They are the only ones that
// can be lost while they are current.
type displaceable struct {
	// These two have the seats with a max_hold. byGivingWay has each under the end of
	// its max_hold, or under its deadline if that is sooner.
	byGivingWay, byDeadline ranked.Set
	// bySeen has all the seats by their latest request. It is nil until the first takeover.
	bySeen *ranked.Set
}

func (p *pool) addDisplaceable(l *lease, leaseRef ref) {
	p.changeDisplaceable(l, leaseRef, (*ranked.Set).Add)
}

func (p *pool) removeDisplaceable(l *lease, leaseRef ref) {
	p.changeDisplaceable(l, leaseRef, (*ranked.Set).Remove)
}

func (p *pool) changeDisplaceable(l *lease, leaseRef ref, change func(*ranked.Set, ranked.Entry)) {
	if l.isBound() || l.seat == nil {
		return
	}
	if l.seat.terms.MaxHold != 0 {
		if p.displaceable == nil {
			p.displaceable = new(displaceable)
		}
		change(&p.displaceable.byGivingWay, l.entry(min(l.seat.maxHoldEnd(), l.seat.traffic.deadline()), leaseRef))
		change(&p.displaceable.byDeadline, l.trafficEntry(leaseRef))
	}
	if p.displaceable != nil && p.displaceable.bySeen != nil {
		change(p.displaceable.bySeen, l.entry(l.seat.seen, leaseRef))
	}
}

// countPastMaxHold counts the seats that are current but past their max_hold. They are
// the first current ones in byGivingWay.
func (p *pool) countPastMaxHold(now clock.Time) int {
	d := p.displaceable
	if d == nil {
		return 0
	}
	return d.byGivingWay.CountBefore(boundaryAt(now)) - d.byDeadline.CountBefore(boundaryAt(now))
}

// nextMaxHoldEnd is the last instant before one more seat gives way.
func (p *pool) nextMaxHoldEnd(now clock.Time) clock.Time {
	if p.displaceable != nil {
		if e, ok := p.displaceable.byGivingWay.After(boundaryAt(now)); ok {
			return clock.Time(e.Key)
		}
	}
	return clock.Never
}

// byIdleness returns the seats that can be taken over, longest idle first.
func (p *pool) byIdleness(all *records) *ranked.Set {
	if p.displaceable == nil {
		p.displaceable = new(displaceable)
	}
	if p.displaceable.bySeen == nil {
		p.displaceable.bySeen = new(ranked.Set)
		for e := range p.holders.All() {
			if l := all.leases.At(e.Ref); !l.isBound() {
				p.displaceable.bySeen.Add(l.entry(l.seat.seen, e.Ref))
			}
		}
	}
	return p.displaceable.bySeen
}
