package rules

import (
	"math/bits"
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// MaxCount is the most units that one lease may have.
const MaxCount = 1000

// bytesPerUnit is how much each further seat number of a lease counts against
// Limits.DataBytes, which bounds their memory. Replay depends on this value.
const bytesPerUnit = 4

// Units is the rest of the answer to a Bind that has a Count. It is shared, and never changed.
type Units struct {
	// Seats has a seat number for each unit of the lease, in the order of their grant.
	Seats []int32
	// Capacity comes instead with a refusal that waiting would not change. It is the one that the Bind was held to.
	Capacity int
}

// count is how many units the applicant asks for.
func (a Applicant) count() int { return int(max(a.Count, 1)) }

// several returns a number of units as reports and events show it, which is 0 for a single one.
func several(units int) int32 {
	if units > 1 {
		return int32(units)
	}
	return 0
}

// SeveralUnits returns the units that the applicant asks for, or 0 for a single one.
func (a Applicant) SeveralUnits() int32 { return several(a.count()) }

// extraSeats are the seat numbers of a binding's units after the first.
func (b *binding) extraSeats() []int32 {
	if b == nil || b.units == nil {
		return nil
	}
	return b.units.Seats[1:]
}

// bytes is how much the binding counts against Limits.DataBytes.
func (b binding) bytes() int { return len(b.data) + bytesPerUnit*len(b.extraSeats()) }

// units is how much of its pool's capacity the lease takes. Only a binding has more than one.
func (l *lease) units() int { return 1 + len(l.binding.extraSeats()) }

// seatsAfter returns the seat numbers of a lease that has grown to count units, or nil if
// it has only one. The lease's binding must be in place, and the new numbers are not yet taken.
func (p *pool) seatsAfter(l *lease, count int) *Units {
	if count <= l.units() {
		return l.bindingOrPlain().units
	}
	return &Units{Seats: slices.Concat([]int32{l.seatNumber}, l.binding.extraSeats(), p.seatNumbers.Lowest(count-l.units()))}
}

// extraUnits sums the units that a pool's leases have beyond their first. It has each such
// lease under the same entry as the pool's holders do.
//
// A ranked.Set can count entries but not add up weights. So there is a set for each binary
// digit, and a lease with five extra units is in those for 4 and 1.
type extraUnits []ranked.Set

// changeExtraUnits adds a lease to the sets for its units, or removes it.
func (p *pool) changeExtraUnits(l *lease, leaseRef ref, change func(*ranked.Set, ranked.Entry)) {
	extra := uint(l.units() - 1)
	if extra == 0 {
		return
	}
	if p.extraUnits == nil {
		p.extraUnits = new(extraUnits)
	}
	for len(*p.extraUnits) < bits.Len(extra) {
		*p.extraUnits = append(*p.extraUnits, ranked.Set{})
	}
	for digit := range bits.Len(extra) {
		if extra&(1<<digit) != 0 {
			change(&(*p.extraUnits)[digit], l.holderEntry(leaseRef))
		}
	}
}

// unitsFrom sums the units of the pool's holders that are indexed at or after an entry.
func (p *pool) unitsFrom(e ranked.Entry) int {
	return p.holders.Len() - p.holders.CountBefore(e) + p.extraUnitsFrom(e)
}

// units sums the units of all the pool's holders, whether current or overdue.
func (p *pool) units() int {
	if p.extraUnits == nil {
		return p.holders.Len()
	}
	first, _ := p.holders.At(0)
	return p.holders.Len() + p.extraUnitsFrom(first)
}

func (p *pool) extraUnitsFrom(e ranked.Entry) (units int) {
	if p.extraUnits == nil {
		return 0
	}
	for digit := range *p.extraUnits {
		set := &(*p.extraUnits)[digit]
		units += (set.Len() - set.CountBefore(e)) << digit
	}
	return units
}
