package rules

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// ref refers to a user, a lease, a pool or a place, and 0 refers to none. Refs differ
// between nodes, so no decision may depend on their values.
type ref = paged.Ref

// records holds the users, leases and pools, and finds them. It decides nothing.
type records struct {
	users  paged.Table[user]
	leases paged.Table[lease]
	pools  paged.Table[pool]

	userByName, poolByName nameIndex
	// leaseByHolding has the leases of those users who have more than fewLeases.
	leaseByHolding map[holding]ref
	// dataBytes is the size of all the bindings' Data and extra seat numbers.
	dataBytes int
}

// fewLeases is the longest list of a user's leases that is quicker to search than a map.
const fewLeases = 8

func newRecords() *records {
	r := &records{leaseByHolding: map[holding]ref{}}
	r.userByName = newNameIndex(func(userRef ref) string { return r.users.At(userRef).name })
	r.poolByName = newNameIndex(func(poolRef ref) string { return r.pools.At(poolRef).name })
	return r
}

// find returns the user and its lease of the resource. Each is 0 if it is missing.
func (r *records) find(userName, resource string) (userRef, leaseRef ref) {
	userRef = r.userByName.find(userName)
	return userRef, r.leaseIn(userRef, r.poolByName.find(resource))
}

// leaseIn returns a user's lease in a pool, or 0.
func (r *records) leaseIn(userRef, poolRef ref) ref {
	if userRef == 0 || poolRef == 0 {
		return 0
	}
	leases := r.users.At(userRef).leases()
	if len(leases) > fewLeases {
		return r.leaseByHolding[holding{userRef, poolRef}]
	}
	for _, leaseRef := range leases {
		if r.leases.At(leaseRef).pool == poolRef {
			return leaseRef
		}
	}
	return 0
}

// poolOf returns a resource's pool, or nil.
func (r *records) poolOf(resource string) *pool {
	if poolRef := r.poolByName.find(resource); poolRef != 0 {
		return r.pools.At(poolRef)
	}
	return nil
}

func (r *records) insertUser(u user) ref {
	userRef := r.users.Add(u)
	r.userByName.add(u.name, userRef)
	return userRef
}

func (r *records) deleteUser(userRef ref) {
	r.userByName.remove(r.users.At(userRef).name)
	r.users.Remove(userRef)
}

func (r *records) insertPool(resource string) ref {
	poolRef := r.pools.Add(pool{name: resource})
	r.poolByName.add(resource, poolRef)
	return poolRef
}

func (r *records) deletePool(poolRef ref) {
	r.poolByName.remove(r.pools.At(poolRef).name)
	r.pools.Remove(poolRef)
}

func (r *records) insertLease(l lease) ref {
	leaseRef, u := r.leases.Add(l), r.users.At(l.user)
	r.pools.At(l.pool).seatNumbers.Take(l.seatNumber)
	u.addLease(leaseRef)
	switch leases := u.leases(); {
	case len(leases) == fewLeases+1:
		for _, each := range leases {
			r.leaseByHolding[r.leases.At(each).holding] = each
		}
	case len(leases) > fewLeases:
		r.leaseByHolding[l.holding] = leaseRef
	}
	return leaseRef
}

// deleteLease is for a lease that has neither a binding nor a seat any longer.
func (r *records) deleteLease(leaseRef ref) {
	l := r.leases.At(leaseRef)
	u := r.users.At(l.user)
	switch leases := u.leases(); {
	case len(leases) == fewLeases+1:
		for _, each := range leases {
			delete(r.leaseByHolding, r.leases.At(each).holding)
		}
	case len(leases) > fewLeases:
		delete(r.leaseByHolding, l.holding)
	}
	u.removeLease(leaseRef)
	r.pools.At(l.pool).seatNumbers.Free(l.seatNumber)
	r.leases.Remove(leaseRef)
}

// setBinding gives a binding to a lease that has none.
func (r *records) setBinding(leaseRef ref, capacity int32, b binding) {
	l := r.leases.At(leaseRef)
	p := r.pools.At(l.pool)
	p.removeDisplaceable(l, leaseRef)
	l.capacity, l.binding = capacity, plainBinding
	if b != *plainBinding {
		l.binding = new(b)
	}
	r.dataBytes += b.bytes()
	for _, number := range b.extraSeats() {
		p.seatNumbers.Take(number)
	}
	p.changeExtraUnits(l, leaseRef, (*ranked.Set).Add)
	if capacity < 0 {
		if p.imposed == nil {
			p.imposed = new(ranked.Set)
		}
		p.imposed.Add(l.imposedEntry(leaseRef))
	}
}

func (r *records) clearBinding(leaseRef ref) {
	l := r.leases.At(leaseRef)
	if !l.isBound() {
		return
	}
	p := r.pools.At(l.pool)
	r.dataBytes -= l.binding.bytes()
	for _, number := range l.binding.extraSeats() {
		p.seatNumbers.Free(number)
	}
	p.changeExtraUnits(l, leaseRef, (*ranked.Set).Remove)
	if l.capacity < 0 {
		p.imposed.Remove(l.imposedEntry(leaseRef))
	}
	l.capacity, l.binding = 0, nil
	p.addDisplaceable(l, leaseRef)
}

// newestFirst copies a user's leases, in an order that is the same on every node.
func (r *records) newestFirst(userRef ref) []ref {
	leases := slices.Clone(r.users.At(userRef).leases())
	slices.SortFunc(leases, func(x, y ref) int { return cmp.Compare(r.leases.At(y).fence, r.leases.At(x).fence) })
	return leases
}

// leaseDeadline is the last instant at which the session or the seat keeps a lease current.
func (r *records) leaseDeadline(l *lease) clock.Time {
	deadline := clock.Time(math.MinInt64)
	if l.isBound() {
		deadline = r.users.At(l.user).session.deadline()
	}
	if l.seat != nil {
		deadline = max(deadline, l.seat.traffic.deadline())
	}
	return deadline
}

// userDeadline is the last instant at which the session or any of the user's seats is current.
func (r *records) userDeadline(u *user) clock.Time {
	deadline := clock.Time(math.MinInt64)
	if u.begun {
		deadline = u.session.deadline()
	}
	for _, leaseRef := range u.seats() {
		deadline = max(deadline, r.leases.At(leaseRef).seat.traffic.deadline())
	}
	return deadline
}

// checkNames refuses only names that are both new and long, so that those who use
// long names cannot keep others out.
func (r *records) checkNames(userName, resource string) error {
	added := r.userByName.countIfLongAndNew(userName) + r.poolByName.countIfLongAndNew(resource)
	if added > 0 && r.userByName.long+r.poolByName.long+added > maxLongNames {
		return limit.Reached("an application", maxLongNames, fmt.Sprintf("names of over %d bytes", usualNameBytes))
	}
	return nil
}
