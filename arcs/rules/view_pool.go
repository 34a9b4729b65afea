package rules

import (
	"cmp"
	"slices"
	"sort"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// PoolView reads one pool. If the resource is not in use, it reads as empty.
type PoolView struct {
	view View
	ref  ref
	pool *pool
}

// PoolOf returns a resource's pool.
func (v View) PoolOf(resource string) PoolView {
	if poolRef := v.ls.poolByName.find(resource); poolRef != 0 {
		return PoolView{v, poolRef, v.ls.pools.At(poolRef)}
	}
	return PoolView{v, 0, &noPool}
}

// noPool is never changed, since every method that would tidy a pool's index checks for it.
var noPool pool

// Holders counts the holders, whether current or overdue.
func (p PoolView) Holders() int { return p.pool.holders.Len() }

// Units counts the units of all the holders, whether current or overdue.
func (p PoolView) Units() int { return p.pool.units() }

// HasCurrentSeatFrom reports whether a seat that was taken from an address is in use.
func (p PoolView) HasCurrentSeatFrom(address uint64) bool {
	return p.view.ls.queues.Addresses.HasCurrentSeat(p.ref, address, p.view.at.Time)
}

// Current counts the units of the holders that are not overdue.
func (p PoolView) Current() int {
	if p.ref == 0 {
		return 0
	}
	return p.view.ls.deadlines.countCurrent(p.pool, p.view.at.Time)
}

// Occupancy counts the units that are held, and those who wait.
func (p PoolView) Occupancy() Occupancy {
	current := p.Current()
	return Occupancy{current, p.Units() - current, p.view.ls.queues.Of(p.ref).Len()}
}

// Headcount is Occupancy with each holder counted once, however many units it has.
func (p PoolView) Headcount() Occupancy {
	count := p.Occupancy()
	count.Overdue = p.pool.holders.CountBefore(boundaryAt(p.view.at.Time))
	count.Current = p.Holders() - count.Overdue
	return count
}

// CurrentThrough is for use just after Current. If that found at least n units, it
// returns a time through which there will still be n, unless the pool changes. If it
// found fewer, it returns when there last were n. It returns 0 if there are not n at all.
func (p PoolView) CurrentThrough(n int) clock.Time {
	position := p.Holders() - n
	if p.pool.extraUnits != nil {
		position = sort.Search(p.Holders(), func(i int) bool {
			e, _ := p.pool.holders.At(i)
			return p.pool.unitsFrom(e) < n
		}) - 1
	}
	if nthLatest, ok := p.pool.holders.At(position); ok {
		return clock.Time(nthLatest.Key)
	}
	return 0
}

// Imposed is the smallest capacity that any holder imposes, or Unlimited.
func (p PoolView) Imposed() int {
	if strictest, ok := p.pool.imposed.At(0); ok {
		return int(strictest.Key)
	}
	return Unlimited
}

// LatestCapacity is the capacity of the holder with the latest deadline, or 0 if there is none.
func (p PoolView) LatestCapacity() int {
	latest, ok := p.pool.holders.At(p.Holders() - 1)
	if !ok {
		return 0
	}
	switch l := p.view.ls.leases.At(latest.Ref); {
	case !l.isBound():
		return int(l.seat.terms.Capacity)
	case l.capacity > 0:
		return int(l.capacity)
	default:
		return l.imposes()
	}
}

// IdlestHolders names up to most of the holders, in the order of their deadlines.
func (p PoolView) IdlestHolders(most int) (names []string) {
	for e := range p.pool.holders.All() {
		// An entry that has to be moved is met again at its right position.
		if !p.view.ls.deadlines.updateLease(e.Ref, 0) {
			if names = append(names, p.holderName(e)); len(names) == most {
				break
			}
		}
	}
	return names
}

// HoldersByAge names all the holders, oldest first. This order is the same on every node.
func (p PoolView) HoldersByAge() (names []string) {
	byFence := func(x, y ranked.Entry) int { return cmp.Compare(x.Tie, y.Tie) }
	for _, e := range slices.SortedFunc(p.pool.holders.All(), byFence) {
		names = append(names, p.holderName(e))
	}
	return names
}

func (p PoolView) holderName(e ranked.Entry) string {
	return p.view.ls.users.At(p.view.ls.leases.At(e.Ref).user).name
}

// Members returns part of one of the pool's lists. Holders come in the order of their
// deadlines, and waiters in the queue's order.
func (p PoolView) Members(state Membership, skip, most int) (members []Member) {
	if skip < 0 {
		return nil
	}
	count, from, to := p.Headcount(), 0, 0
	switch state {
	case Overdue:
		to = count.Overdue
	case Current:
		from, to = count.Overdue, p.Holders()
	case Waiting:
		to = count.Waiting
	}
	for i := from + min(skip, to); i < to && len(members) < most; i++ {
		if state == Waiting {
			members = append(members, p.view.waiter(p.view.ls.queues.Of(p.ref).At(i)))
		} else {
			e, _ := p.pool.holders.At(i)
			members = append(members, p.view.holder(e.Ref))
		}
	}
	return members
}
