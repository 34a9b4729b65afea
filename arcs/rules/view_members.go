package rules

import "time"

// Membership is how a user stands in a pool.
type Membership string

// The memberships.
const (
	Current Membership = "current"
	Overdue Membership = "overdue"
	Waiting Membership = "waiting"
)

// Member is one user who holds or waits for one resource.
type Member struct {
	User, Resource string
	State          Membership
	// Since is when the user got the lease or the place.
	Since time.Time
	// Count is the units that the user has or waits for, if that is more than one.
	Count int
	// Idle, Seat, Fence and the ways of holding are a holder's.
	Idle          time.Duration
	Seat          int
	Fence         uint64
	ByAPI, ByGate bool
	// Position and Priority are a waiter's.
	Position, Priority int
}

// Memberships returns up to most of a user's leases and places, and whether the user is known at all.
func (v View) Memberships(userName string, most int) (members []Member, known bool) {
	userRef, places := v.ls.userByName.find(userName), v.ls.queues.OfUser(userName)
	if userRef != 0 {
		leases := v.ls.users.At(userRef).leases()
		for _, leaseRef := range leases[:min(most, len(leases))] {
			members = append(members, v.holder(leaseRef))
		}
	}
	for _, place := range places[:min(most-len(members), len(places))] {
		members = append(members, v.waiter(place))
	}
	return members, userRef != 0 || len(places) > 0
}

// Membership returns a user's lease of a resource, or its place in that queue.
func (v View) Membership(userName, resource string) (Member, bool) {
	if holder, holds := v.Holder(userName, resource); holds {
		return holder, true
	}
	if place := v.ls.findPlace(userName, resource); place != 0 {
		return v.waiter(place), true
	}
	return Member{}, false
}

// Holder returns a user's lease of a resource, whether it is current or overdue.
func (v View) Holder(userName, resource string) (Member, bool) {
	if _, leaseRef := v.ls.find(userName, resource); leaseRef != 0 {
		return v.holder(leaseRef), true
	}
	return Member{}, false
}

func (v View) holder(leaseRef ref) Member {
	l := v.ls.leases.At(leaseRef)
	u, active, state := v.ls.users.At(l.user), l.update, Current
	if l.isBound() {
		active = max(active, u.activity)
	}
	if v.ls.leaseDeadline(l) < v.at.Time {
		state = Overdue
	}
	var count int
	if l.units() > 1 {
		count = l.units()
	}
	return Member{
		User: u.name, Resource: v.ls.pools.At(l.pool).name, State: state, Count: count, Since: l.initial.Time(),
		Idle: time.Duration(max(v.at.Wall-active, 0)) * time.Millisecond,
		Seat: int(l.seatNumber), Fence: l.fence, ByAPI: l.isBound(), ByGate: l.seat != nil,
	}
}

func (v View) waiter(place ref) Member {
	p := v.ls.queues.At(place)
	return Member{
		User: p.User, Resource: v.ls.pools.At(p.Pool).name, State: Waiting, Count: int(p.Count),
		Since:    v.at.Wall.Time().Add(-time.Duration(v.at.Time - p.Joined)).Truncate(time.Millisecond),
		Position: v.ls.queues.Of(p.Pool).Position(v.ls.queues.Rank(place)), Priority: int(p.Priority),
	}
}
