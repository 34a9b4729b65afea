package rules

import (
	"cmp"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

// Leases is who holds and who waits for the resources of one application. It is not
// safe for concurrent use, even by readers, because reading may tidy its indexes.
type Leases struct {
	*records
	deadlines deadlines
	gates     gates
	queues    *queue.Queues
	rates     rates
	controls  controls.Set
	hooks     Hooks
	// now is the moment of the latest batch.
	now clock.Moment
	// lastFence and lastUser number the grants and the users.
	lastFence, lastUser uint64
}

// New returns an application in which nobody holds anything, as of a moment.
func New(now clock.Moment, hooks Hooks) *Leases {
	r, queues := newRecords(), queue.New()
	return &Leases{
		records: r, deadlines: deadlines{records: r}, gates: gates{records: r, byName: map[string]*gate{}, addresses: queues.Addresses},
		queues: queues, hooks: hooks, now: now, lastFence: now.FenceFloor,
	}
}

// Now is the moment of the latest batch.
func (ls *Leases) Now() clock.Moment { return ls.now }

// LastFence is at or above every fence that has been given out.
func (ls *Leases) LastFence() uint64 { return ls.lastFence }

// RaiseFences makes all later fences higher than floor.
func (ls *Leases) RaiseFences(floor uint64) { ls.lastFence = max(ls.lastFence, floor) }

// Advance starts a batch, and does what has become due by its time. The time never goes back.
func (ls *Leases) Advance(now clock.Moment) {
	ls.now = now
	if now.Outage {
		ls.excuseOutage()
	}
	ls.Operator().expire()
	ls.eachDue(ls.gates.expired, func(leaseRef ref) { ls.dropSeat(leaseRef, Evicted, ReasonExpired) })
	ls.eachDue(ls.gates.dueDeparture, func(leaseRef ref) {
		ls.dropSeat(leaseRef, Released, ls.leases.At(leaseRef).seat.nodes.Reason)
	})
	ls.eachDue(ls.rates.ended, ls.rates.remove)
	ls.eachDue(ls.queues.Late, func(place ref) { ls.queues.SetAway(place, now.Time) })
	ls.eachDue(ls.queues.Expired, ls.removePlace)
	ls.ReviewQueues()
}

// Due reports whether an Advance to the given time would do anything.
func (ls *Leases) Due(at clock.Time) bool {
	return ls.gates.expired(at) != 0 || ls.gates.dueDeparture(at) != 0 ||
		ls.queues.Late(at) != 0 || ls.queues.Expired(at) != 0 || ls.queues.DueReview(at) != 0
}

// TimeMatters reports whether anyone waits, or may still be current under a threshold.
func (ls *Leases) TimeMatters() bool {
	return ls.queues.Len() > 0 || ls.users.Len() > 0 && ls.deadlines.latest >= ls.now.Time
}

// TextRoom returns how much text the application has, and how much the limits allow.
func (ls *Leases) TextRoom(limits Limits) limit.Room {
	return limit.Room{Used: ls.dataBytes + ls.hooks.TextBytes(), Most: cmp.Or(limits.DataBytes, DefaultMaxDataBytes)}
}

// maxDueAtOnce keeps calls from stalling when a great many things become due together.
// The rest wait for the next batch. Replay depends on this value.
const maxDueAtOnce = 1000

// eachDue handles what next finds to be due, until it returns 0.
func (ls *Leases) eachDue(next func(now clock.Time) ref, handle func(ref)) {
	for range maxDueAtOnce {
		due := next(ls.now.Time)
		if due == 0 {
			return
		}
		handle(due)
	}
}

func (ls *Leases) excuseOutage() {
	for _, u := range ls.users.All() {
		if u.begun {
			u.session.excuseOutage(ls.now.Time)
		}
	}
	ls.gates.excuseOutage(ls.now.Time)
	ls.queues.ExcuseOutage(ls.now.Time)
	ls.deadlines.rebuild()
}

// openPool returns a resource's pool, which it makes if there is none.
func (ls *Leases) openPool(resource string) ref {
	poolRef := ls.poolByName.find(resource)
	if poolRef == 0 {
		// The name may be a slice of a large request, which a clone lets the collector free.
		poolRef = ls.insertPool(strings.Clone(resource))
		ls.poolChanged(poolRef)
	}
	return poolRef
}

// poolChanged follows a change to who holds a pool, or until when.
func (ls *Leases) poolChanged(poolRef ref) {
	ls.queues.Changed(poolRef, ls.now.Time)
	ls.hooks.PoolChanged(ls.pools.At(poolRef).name)
}

func (ls *Leases) closePoolIfUnused(poolRef ref) {
	if p := ls.pools.At(poolRef); p.holders.Len() == 0 && ls.queues.Of(poolRef) == nil {
		ls.hooks.PoolClosed(p.name)
		ls.deletePool(poolRef)
	}
}

// grant makes a new lease. The caller then gives it a binding or a seat.
func (ls *Leases) grant(userRef ref, to Applicant) ref {
	poolRef := ls.openPool(to.Resource)
	ls.lastFence++
	leaseRef := ls.insertLease(lease{
		holding:    holding{userRef, poolRef},
		fence:      ls.lastFence,
		initial:    ls.now.Wall,
		seatNumber: ls.pools.At(poolRef).seatNumbers.LowestFree(),
	})
	ls.deadlines.addLease(leaseRef)
	if to.Policy != nil && to.Policy.Admit > 0 {
		ls.rates.note(to.Resource, *to.Policy, ls.now.Time, ls.lastFence)
	}
	bound := ls.eventOf(Bound, leaseRef, "")
	bound.Gate, bound.Count = to.Gate, to.SeveralUnits()
	bound.Waited, bound.FromQueue = ls.servePlace(to.User, poolRef)
	ls.hooks.Granted(to, bound)
	return leaseRef
}

// removeLease ends a lease, however it is held. The caller then calls userChanged.
func (ls *Leases) removeLease(leaseRef ref, how EventType, why Reason) {
	ls.hooks.Changed(ls.eventOf(how, leaseRef, why))
	poolRef := ls.leases.At(leaseRef).pool
	ls.clearBinding(leaseRef)
	ls.gates.clearSeat(leaseRef)
	ls.deadlines.removeLease(leaseRef)
	ls.deleteLease(leaseRef)
	ls.queues.Of(poolRef).NoteFreed()
	ls.poolChanged(poolRef)
	ls.closePoolIfUnused(poolRef)
}

// evict takes a lease from its holder. If Bind holds it, the API's rule is that the
// whole session ends with it.
func (ls *Leases) evict(leaseRef ref, why Reason) {
	l := ls.leases.At(leaseRef)
	userRef, bound := l.user, l.isBound()
	ls.removeLease(leaseRef, Evicted, why)
	if bound {
		ls.evictSession(userRef, why)
	} else {
		ls.userChanged(userRef)
	}
}

// Evict takes a user's lease of a resource, which must exist. It is for extensions.
func (ls *Leases) Evict(userName, resource string, why Reason) {
	_, leaseRef := ls.find(userName, resource)
	ls.evict(leaseRef, why)
}

// Free releases a user's lease of a resource, which must exist. It is for extensions.
func (ls *Leases) Free(userName, resource string, why Reason) {
	userRef, leaseRef := ls.find(userName, resource)
	ls.removeLease(leaseRef, Released, why)
	ls.userChanged(userRef)
}

func (r *records) eventOf(what EventType, leaseRef ref, why Reason) Event {
	l := r.leases.At(leaseRef)
	event := Event{
		Type: what, User: r.users.At(l.user).name, Resource: r.pools.At(l.pool).name,
		Seat: int(l.seatNumber), Fence: l.fence, Reason: why, Count: several(l.units()),
	}
	if l.seat != nil {
		event.Gated, event.Gate = true, l.seat.terms.Gate
	}
	return event
}
