package rules

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

// Report is the answer to Info. Its rows come oldest first, and are those of
// one instant however late they are read. Any goroutine may read them.
type Report struct {
	Time     time.Time
	Users    iter.Seq[UserRow]
	Bindings iter.Seq[BindingRow]
}

// UserRow describes one user.
type UserRow struct {
	User      string
	Initial   time.Time
	Activity  time.Time
	Threshold float64
}

// BindingRow describes one lease.
type BindingRow struct {
	User     string
	Resource string
	Initial  time.Time
	Update   time.Time
	Capacity int32
	Data     string
	// Count is the lease's units, if it has more than one.
	Count int32
}

// mostCopied is the largest pool whose records a report copies at once. Copying a larger
// one would hold up other calls, so its report reads a Frozen later instead.
const mostCopied = 512

// reportedLease is a lease with the other records that its row needs.
type reportedLease struct {
	user     *user
	lease    *lease
	resource string
}

// Report reads the users and leases that match. An empty name matches all.
func (v View) Report(userName, resource string) Report {
	users, leases := func() []*user { return nil }, func() []reportedLease { return nil }
	var poolRef ref
	if resource != "" {
		poolRef = v.ls.poolByName.find(resource)
	}
	switch {
	case resource != "" && poolRef == 0:
	case v.ls.tooManyToCopy(userName, poolRef):
		users, leases = v.ls.Freeze().match(poolRef)
	default:
		copiedUsers, copiedLeases := v.ls.copyMatches(userName, poolRef)
		users = func() []*user { return slices.Clone(copiedUsers) }
		leases = func() []reportedLease { return slices.Clone(copiedLeases) }
	}
	return Report{
		Time:     v.at.Wall.Time(),
		Users:    rows(users, func(u *user) uint64 { return u.number }, (*user).row),
		Bindings: rows(leases, func(r reportedLease) uint64 { return r.lease.fence }, reportedLease.row),
	}
}

// ReportSize estimates the records that a Report would keep in memory, if the user is
// granted some more leases first. Records are either copied, or kept alive by a Frozen.
func (v View) ReportSize(userName, resource string, grants int) (copied, frozen int) {
	switch userRef, poolRef := v.ls.userByName.find(userName), v.ls.poolByName.find(resource); {
	case resource != "" && (poolRef == 0 || userName != ""):
		return 0, 0
	case v.ls.tooManyToCopy(userName, poolRef):
		return 0, v.ls.users.Len() + v.ls.leases.Len()
	case poolRef != 0:
		return 2 * v.ls.pools.At(poolRef).holders.Len(), 0
	case userRef != 0:
		return len(v.ls.users.At(userRef).leases()) + grants, 0
	}
	return grants, 0
}

func (r *records) tooManyToCopy(userName string, poolRef ref) bool {
	return userName == "" && (poolRef == 0 || r.pools.At(poolRef).holders.Len() > mostCopied)
}

func rows[Record, Row any](records func() []Record, age func(Record) uint64, row func(Record) Row) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		sorted := records()
		slices.SortFunc(sorted, func(x, y Record) int { return cmp.Compare(age(x), age(y)) })
		for _, record := range sorted {
			if !yield(row(record)) {
				return
			}
		}
	}
}

// copyMatches copies the records of one user, or else of one pool.
func (r *records) copyMatches(userName string, poolRef ref) (users []*user, leases []reportedLease) {
	copyLease := func(owner *user, leaseRef ref) {
		l := new(*r.leases.At(leaseRef))
		leases = append(leases, reportedLease{owner, l, r.pools.At(l.pool).name})
	}
	copyHolder := func(leaseRef ref) {
		owner := new(*r.users.At(r.leases.At(leaseRef).user))
		users = append(users, owner)
		copyLease(owner, leaseRef)
	}
	switch userRef := r.userByName.find(userName); {
	case userName == "":
		for e := range r.pools.At(poolRef).holders.All() {
			copyHolder(e.Ref)
		}
	case poolRef != 0:
		if leaseRef := r.leaseIn(userRef, poolRef); leaseRef != 0 {
			copyHolder(leaseRef)
		}
	case userRef != 0:
		users = []*user{new(*r.users.At(userRef))}
		for _, leaseRef := range users[0].leases() {
			copyLease(users[0], leaseRef)
		}
	}
	return users, leases
}

// match selects the records of one pool, or of all if poolRef is 0.
func (f Frozen) match(poolRef ref) (users func() []*user, leases func() []reportedLease) {
	leases = func() (matches []reportedLease) {
		if poolRef == 0 {
			matches = make([]reportedLease, 0, f.leases.Span())
		}
		for _, l := range f.leases.All() {
			if poolRef == 0 || l.pool == poolRef {
				matches = append(matches, reportedLease{f.users.At(l.user), l, f.pools.At(l.pool).name})
			}
		}
		return matches
	}
	users = func() (matches []*user) {
		if poolRef != 0 {
			for _, r := range leases() {
				matches = append(matches, r.user)
			}
			return matches
		}
		matches = make([]*user, 0, f.users.Span())
		for _, u := range f.users.All() {
			matches = append(matches, u)
		}
		return matches
	}
	return users, leases
}

func (u *user) row() UserRow {
	return UserRow{User: u.name, Initial: u.initial.Time(), Activity: u.activity.Time(), Threshold: u.session.Threshold}
}

func (r reportedLease) row() BindingRow {
	l := r.lease
	capacity := l.capacity
	// Info shows a gate's capacity as a Bind would give it, so an unlimited one is 0.
	if !l.isBound() && l.seat.terms.Capacity != Unlimited {
		capacity = l.seat.terms.Capacity
	}
	return BindingRow{
		User: r.user.name, Resource: r.resource, Initial: l.initial.Time(), Update: l.update.Time(),
		Capacity: capacity, Data: l.bindingOrPlain().data, Count: several(l.units()),
	}
}
