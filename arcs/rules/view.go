package rules

import (
	"iter"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// View reads an application as of one moment. Reading is nobody's activity, and changes
// no later decision. A View is valid until the Leases next change.
type View struct {
	ls *Leases
	at clock.Moment
}

// View returns the application as of a moment that is no earlier than Now.
func (ls *Leases) View(at clock.Moment) View { return View{ls, at} }

// Moment is the one as of which the view reads.
func (v View) Moment() clock.Moment { return v.at }

// Counts are an application's sizes, with overdue holders included, and waiters who are away left out.
type Counts struct{ Users, Bindings, Pools, Waiting int }

// Counts returns the application's sizes.
func (v View) Counts() Counts {
	return Counts{v.ls.users.Len(), v.ls.leases.Len(), v.ls.pools.Len(), v.ls.queues.There()}
}

// HasUser reports whether someone has a session or a lease.
func (v View) HasUser(name string) bool { return v.ls.userByName.find(name) != 0 }

// Holds reports whether a user has a lease of a resource, and under this fence unless that is 0.
func (v View) Holds(userName, resource string, fence uint64) bool {
	_, leaseRef := v.ls.find(userName, resource)
	return leaseRef != 0 && (fence == 0 || fence == v.ls.leases.At(leaseRef).fence)
}

// InUse reports whether anyone holds a resource or waits for it.
func (v View) InUse(resource string) bool { return v.ls.poolByName.find(resource) != 0 }

// ResourcesInUse yields them all, in an order that may differ between nodes.
func (v View) ResourcesInUse() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, p := range v.ls.pools.All() {
			if !yield(p.name) {
				return
			}
		}
	}
}

// Occupancy counts the units that are held, and those who wait.
type Occupancy struct{ Current, Overdue, Waiting int }

// GateLoad sums the seats and places of all the pools of one gate.
func (v View) GateLoad(name string) Occupancy {
	load := Occupancy{Waiting: v.ls.queues.ThereAtGate(name)}
	if g := v.ls.gates.byName[name]; g != nil {
		load.Overdue = g.seats.CountBefore(boundaryAt(v.at.Time))
		load.Current = g.seats.Len() - load.Overdue
	}
	return load
}
