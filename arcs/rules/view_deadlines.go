package rules

import (
	"iter"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// Deadline returns the last instant at which a user's lease, which must exist, is current, and its units.
func (v View) Deadline(userName, resource string) (deadline clock.Time, units int) {
	_, leaseRef := v.ls.find(userName, resource)
	l := v.ls.leases.At(leaseRef)
	return v.ls.leaseDeadline(l), l.units()
}

// OverdueOf yields the resources of which a user has an overdue lease, in an order that is the same on every node.
func (v View) OverdueOf(userName string) iter.Seq[string] {
	return func(yield func(string) bool) {
		userRef := v.ls.userByName.find(userName)
		if userRef == 0 {
			return
		}
		// A program may have thousands of bindings, and none of them is overdue while its session is current.
		u, anyOverdue := v.ls.users.At(userRef), false
		candidates := u.leases()
		if u.session.deadline() >= v.at.Time {
			candidates = u.seats()
		}
		overdue := func(leaseRef ref) bool { return v.ls.leaseDeadline(v.ls.leases.At(leaseRef)) < v.at.Time }
		for _, leaseRef := range candidates {
			anyOverdue = anyOverdue || overdue(leaseRef)
		}
		if !anyOverdue {
			return
		}
		for _, leaseRef := range v.ls.newestFirst(userRef) {
			if overdue(leaseRef) && !yield(v.ls.pools.At(v.ls.leases.At(leaseRef).pool).name) {
				return
			}
		}
	}
}

// Grants yields the Bound event that each lease would have now, in an order that may differ between nodes.
func (v View) Grants() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for leaseRef := range v.ls.leases.All() {
			if !yield(v.ls.eventOf(Bound, leaseRef, "")) {
				return
			}
		}
	}
}
