package arcs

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
	// Since is when the user got the binding or the place.
	Since time.Time
	// Idle, Seat, Fence and the ways of holding are a holder's.
	Idle          time.Duration
	Seat          int
	Fence         uint64
	ByAPI, ByGate bool
	// Position and Priority are a waiter's.
	Position, Priority int
}

// Members returns part of one of a pool's lists: holders by how soon they are
// overdue, and waiters in their order.
func (v View) Members(resource string, state Membership, skip, most int) (members []Member) {
	ps := v.a.poolByName.find(resource)
	if ps == 0 || skip < 0 {
		return nil
	}
	p := v.a.pools.At(ps)
	overdue := p.holders.Len() - v.a.currentHolders(p, v.now)
	set, from, to := &p.holders, 0, 0
	switch {
	case state == Overdue:
		to = overdue
	case state == Current:
		from, to = overdue, set.Len()
	case state == Waiting && p.queue != 0:
		set = &v.a.queueOf(ps).everyone
		to = set.Len()
	}
	for i := from + min(skip, to); i < to && len(members) < most; i++ {
		if e, _ := set.At(i); state == Waiting {
			members = append(members, v.waiter(e.Slot))
		} else {
			members = append(members, v.holder(e.Slot))
		}
	}
	return members
}

// Memberships returns up to most of a user's bindings and places, and whether
// the user is known at all.
func (v View) Memberships(userName string, most int) (members []Member, known bool) {
	us, places := v.a.userByName.find(userName), v.a.placesOf[userName]
	if us != 0 {
		bindings := v.a.users.At(us).bindings()
		for _, bs := range bindings[:min(most, len(bindings))] {
			members = append(members, v.holder(bs))
		}
	}
	for _, ws := range places[:min(most-len(members), len(places))] {
		members = append(members, v.waiter(ws))
	}
	return members, us != 0 || len(places) > 0
}

// Membership returns a user's binding of a resource, or place in its queue.
func (v View) Membership(userName, resource string) (Member, bool) {
	if _, bs := v.a.find(userName, resource); bs != 0 {
		return v.holder(bs), true
	}
	if ws := v.a.findPlace(userName, resource); ws != 0 {
		return v.waiter(ws), true
	}
	return Member{}, false
}

func (v View) holder(bs slot) Member {
	b := v.a.bindings.At(bs)
	u, active, state := v.a.users.At(b.user), b.update, Current
	if b.byAPI() {
		active = max(active, u.activity)
	}
	if v.a.bindingDeadline(b) < v.now {
		state = Overdue
	}
	return Member{
		User: u.name, Resource: v.a.pools.At(b.pool).name, State: state, Since: b.initial.Time(),
		Idle: time.Duration(max(v.wall-active, 0)) * time.Millisecond,
		Seat: int(b.seat), Fence: b.fence, ByAPI: b.byAPI(), ByGate: b.gate != nil,
	}
}

func (v View) waiter(ws slot) Member {
	w := v.a.places.At(ws)
	return Member{
		User: w.User, Resource: v.a.pools.At(w.Resource).name, State: Waiting,
		Since:    v.wall.Time().Add(-time.Duration(v.now - w.Joined)).Truncate(time.Millisecond),
		Position: v.a.queueOf(w.Resource).everyone.CountBefore(w.entry(ws)) + 1, Priority: int(w.Priority),
	}
}
