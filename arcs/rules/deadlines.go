package rules

import (
	"iter"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// deadlines keeps the users, and each pool's holders, in the order of their deadlines,
// so that the longest overdue is found without a scan.
//
// Moving an entry at every sign of activity would be slow. So an entry may be indexed
// under a time that is earlier than its deadline, though never under a later one.
// A search corrects the entries that it meets, so its result is always exact.
type deadlines struct {
	*records
	// holdingUsers has the users with a lease, and otherUsers the rest.
	holdingUsers, otherUsers ranked.Set
	// countedAt is the latest time at which any pool's current holders were counted.
	// That count took the entries before it for overdue, so activity must move such
	// an entry at once.
	countedAt clock.Time
	// latest is at or after every deadline, apart from those that are Never.
	latest clock.Time
}

const (
	// usualSlack is how far an entry may fall behind its deadline before activity moves it.
	usualSlack = clock.Time(time.Second)
	// manyLeases is the most that a session's activity moves. Those of a user who has
	// more are left for a search to correct.
	manyLeases = 16
)

// misplaced reports whether an entry is indexed after its deadline, or too far before it.
func misplaced(indexedAt, deadline, slack clock.Time) bool {
	return deadline < indexedAt || deadline > indexedAt && deadline-slack > indexedAt
}

func (d *deadlines) userEntry(userRef ref) (*ranked.Set, ranked.Entry) {
	u, set := d.users.At(userRef), &d.otherUsers
	if u.indexedAsHolder {
		set = &d.holdingUsers
	}
	return set, ranked.Entry{Key: int64(u.indexedAt), Tie: u.number, Ref: userRef}
}

func (d *deadlines) addUser(userRef ref) {
	u := d.users.At(userRef)
	u.indexedAt, u.indexedAsHolder = d.userDeadline(u), len(u.leases()) > 0
	set, entry := d.userEntry(userRef)
	set.Add(entry)
}

func (d *deadlines) removeUser(userRef ref) {
	set, entry := d.userEntry(userRef)
	set.Remove(entry)
}

// updateUser moves a user's entry if it is misplaced, and reports whether it was.
func (d *deadlines) updateUser(userRef ref, slack clock.Time) bool {
	u := d.users.At(userRef)
	if u.indexedAsHolder == (len(u.leases()) > 0) && !misplaced(u.indexedAt, d.userDeadline(u), slack) {
		return false
	}
	d.removeUser(userRef)
	d.addUser(userRef)
	return true
}

func (d *deadlines) addLease(leaseRef ref) {
	l := d.leases.At(leaseRef)
	l.indexedAt = d.leaseDeadline(l)
	p := d.pools.At(l.pool)
	p.holders.Add(l.holderEntry(leaseRef))
	p.changeExtraUnits(l, leaseRef, (*ranked.Set).Add)
}

func (d *deadlines) removeLease(leaseRef ref) {
	l := d.leases.At(leaseRef)
	p := d.pools.At(l.pool)
	p.holders.Remove(l.holderEntry(leaseRef))
	p.changeExtraUnits(l, leaseRef, (*ranked.Set).Remove)
}

// updateLease moves a lease's entry if it is misplaced, and reports whether it was.
func (d *deadlines) updateLease(leaseRef ref, slack clock.Time) bool {
	l := d.leases.At(leaseRef)
	if l.indexedAt < d.countedAt {
		slack = 0
	}
	if !misplaced(l.indexedAt, d.leaseDeadline(l), slack) {
		return false
	}
	d.removeLease(leaseRef)
	d.addLease(leaseRef)
	return true
}

// updateSession moves the entries of a user's leases after its session's deadline has changed.
func (d *deadlines) updateSession(u *user, previous clock.Time) {
	d.note(u.session)
	if len(u.leases()) <= manyLeases || u.session.deadline() < previous || previous < d.countedAt {
		for _, leaseRef := range u.leases() {
			d.updateLease(leaseRef, usualSlack)
		}
	}
}

// note keeps latest up to date.
func (d *deadlines) note(i idleness) {
	if deadline := i.deadline(); deadline != clock.Never {
		d.latest = max(d.latest, deadline)
	}
}

// rebuild indexes everything afresh, after a restore or after an outage has moved every deadline.
func (d *deadlines) rebuild() {
	*d = deadlines{records: d.records}
	for _, p := range d.pools.All() {
		p.holders, p.extraUnits, p.exactBefore = ranked.Set{}, nil, 0
	}
	for leaseRef, l := range d.leases.All() {
		d.addLease(leaseRef)
		if l.seat != nil {
			d.note(l.seat.traffic)
		}
	}
	for userRef, u := range d.users.All() {
		d.addUser(userRef)
		if u.begun {
			d.note(u.session)
		}
	}
}

// overdueIn yields the entries whose deadlines have passed, longest overdue first.
// An entry that update moves is met again at its right position.
func overdueIn(set *ranked.Set, now clock.Time, update func(ref, clock.Time) bool) iter.Seq[ranked.Entry] {
	return func(yield func(ranked.Entry) bool) {
		for e := range set.All() {
			if clock.Time(e.Key) >= now || !update(e.Ref, 0) && !yield(e) {
				return
			}
		}
	}
}

func (d *deadlines) overdueHolders(p *pool, now clock.Time) iter.Seq[ranked.Entry] {
	return overdueIn(&p.holders, now, d.updateLease)
}

// countCurrent counts the units of a pool's holders that are not overdue.
func (d *deadlines) countCurrent(p *pool, now clock.Time) int {
	d.countedAt = max(d.countedAt, now)
	e, ok := p.holders.After(boundaryAt(p.exactBefore))
	for ; ok && clock.Time(e.Key) < now; e, ok = p.holders.After(e) {
		d.updateLease(e.Ref, 0)
	}
	p.exactBefore = max(p.exactBefore, now)
	return p.unitsFrom(boundaryAt(now))
}

// next is the earliest deadline among a pool's current holders.
func (d *deadlines) next(p *pool, now clock.Time) clock.Time {
	e, ok := p.holders.After(boundaryAt(now))
	for ; ok; e, ok = p.holders.After(e) {
		if !d.updateLease(e.Ref, 0) {
			return clock.Time(e.Key)
		}
	}
	return clock.Never
}

// usersToEvict returns the longest overdue users, as many as must go for one more
// to fit within the limit. It reports whether enough of them are overdue.
func (d *deadlines) usersToEvict(limit int, now clock.Time) (victims []ref, enough bool) {
	needed := d.users.Len() - limit + 1
	if needed <= 0 {
		return nil, true
	}
	// After the limit was lowered, counting spares each refusal a long search.
	if needed > 1 && d.holdingUsers.CountBefore(boundaryAt(now))+d.otherUsers.CountBefore(boundaryAt(now)) < needed {
		return nil, false
	}
	var candidates []ranked.Entry
	for _, set := range []*ranked.Set{&d.holdingUsers, &d.otherUsers} {
		most := len(candidates) + needed
		for e := range overdueIn(set, now, d.updateUser) {
			if candidates = append(candidates, e); len(candidates) == most {
				break
			}
		}
	}
	if len(candidates) < needed {
		return nil, false
	}
	slices.SortFunc(candidates, ranked.Compare)
	for _, e := range candidates[:needed] {
		victims = append(victims, e.Ref)
	}
	return victims, true
}

// idlestHolder returns the longest overdue user who has a lease, apart from the given
// one. The entry's Ref is 0 if there is none, and its Key is then now.
func (d *deadlines) idlestHolder(except ref, now clock.Time) ranked.Entry {
	for e := range overdueIn(&d.holdingUsers, now, d.updateUser) {
		if e.Ref != except {
			return e
		}
	}
	return boundaryAt(now)
}
