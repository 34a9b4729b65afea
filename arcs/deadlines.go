package arcs

import (
	"iter"
	"math"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// deadlines orders an application's records so that the longest overdue is
// found without a scan. Each pool's holders are such an order too.
//
// A user or a holder is filed under its due time, which may be earlier than its
// deadline but never later. A search corrects the entries that it meets.
type deadlines struct {
	holdingUsers, otherUsers ranked.Set
	// departures has the seats that wait for their nodes.
	departures ranked.Set
	// horizon is the latest time at which a pool's current holders were counted.
	// Activity corrects at once what is filed before it, so the count holds.
	horizon Time
	// latestDeadline is no earlier than any deadline but Never.
	latestDeadline Time
}

const (
	// tolerance is how far a due time may trail before activity corrects it. It
	// spares busy users the work, and leaves a search little to correct.
	tolerance = Time(time.Second)
	// manyBindings is the most that a user's activity files again.
	manyBindings = 16
)

// bindingDeadline is the later of the two ways in which a slot is held.
func (a *application) bindingDeadline(b *binding) Time {
	deadline := Time(math.MinInt64)
	if b.byAPI() {
		deadline = a.users.At(b.user).session.deadline()
	}
	if b.gate != nil {
		deadline = max(deadline, b.gate.Traffic.deadline())
	}
	return deadline
}

// userDeadline is when the session and all the user's seats are overdue.
func (a *application) userDeadline(u *user) Time {
	deadline := Time(math.MinInt64)
	if u.begun {
		deadline = u.session.deadline()
	}
	for _, bs := range u.seats() {
		deadline = max(deadline, a.bindings.At(bs).gate.Traffic.deadline())
	}
	return deadline
}

// misfiled reports whether due is past the deadline, or trails it too far.
func misfiled(due, deadline, allowed Time) bool {
	return deadline < due || deadline > due && deadline-allowed > due
}

func (a *application) userEntry(us slot) (*ranked.Set, ranked.Entry) {
	u, set := a.users.At(us), &a.otherUsers
	if u.filedAsHolder {
		set = &a.holdingUsers
	}
	return set, ranked.Entry{Key: int64(u.due), Tie: u.number, Slot: us}
}

func (a *application) fileUser(us slot) {
	u := a.users.At(us)
	u.due, u.filedAsHolder = a.userDeadline(u), len(u.bindings()) > 0
	set, entry := a.userEntry(us)
	set.Add(entry)
}

func (a *application) unfileUser(us slot) {
	set, entry := a.userEntry(us)
	set.Remove(entry)
}

// refileUser reports whether the user had to move.
func (a *application) refileUser(us slot, allowed Time) bool {
	u := a.users.At(us)
	if u.filedAsHolder == (len(u.bindings()) > 0) && !misfiled(u.due, a.userDeadline(u), allowed) {
		return false
	}
	a.unfileUser(us)
	a.fileUser(us)
	return true
}

func (b *binding) holderEntry(bs slot) ranked.Entry {
	return ranked.Entry{Key: int64(b.due), Tie: b.fence, Slot: bs}
}

func (b *binding) trafficEntry(bs slot) ranked.Entry {
	return ranked.Entry{Key: int64(b.gate.Traffic.deadline()), Tie: b.fence, Slot: bs}
}

func (a *application) fileBinding(bs slot) {
	b := a.bindings.At(bs)
	b.due = a.bindingDeadline(b)
	a.pools.At(b.pool).holders.Add(b.holderEntry(bs))
}

func (a *application) unfileBinding(bs slot) {
	b := a.bindings.At(bs)
	a.pools.At(b.pool).holders.Remove(b.holderEntry(bs))
}

// refileBinding reports whether the binding had to move.
func (a *application) refileBinding(bs slot, allowed Time) bool {
	b := a.bindings.At(bs)
	if b.due < a.horizon {
		allowed = 0
	}
	if !misfiled(b.due, a.bindingDeadline(b), allowed) {
		return false
	}
	a.unfileBinding(bs)
	a.fileBinding(bs)
	return true
}

// refileSession follows a change to the idleness of a user's session.
func (a *application) refileSession(us slot, previousDeadline Time) {
	u := a.users.At(us)
	a.noteDeadline(u.session)
	// Coming back overdue takes back what was free, and a shorter threshold frees it sooner.
	if previousDeadline < a.state.now || u.session.deadline() < previousDeadline {
		for _, bs := range u.bindings() {
			a.disturb(a.bindings.At(bs).pool)
		}
	}
	if len(u.bindings()) <= manyBindings || u.session.deadline() < previousDeadline || previousDeadline < a.horizon {
		for _, bs := range u.bindings() {
			a.refileBinding(bs, tolerance)
		}
	}
}

func (a *application) noteDeadline(i idleness) {
	if deadline := i.deadline(); deadline != Never {
		a.latestDeadline = max(a.latestDeadline, deadline)
	}
}

// refileAll builds every order afresh.
func (a *application) refileAll() {
	a.deadlines = deadlines{}
	for _, p := range a.pools.All() {
		p.holders, p.exactBefore, p.displaceable = ranked.Set{}, 0, nil
	}
	for _, g := range a.gates {
		g.seats = ranked.Set{}
	}
	for bs, b := range a.bindings.All() {
		a.fileBinding(bs)
		if b.gate != nil {
			a.fileGateSeat(bs)
		}
	}
	for us, u := range a.users.All() {
		a.fileUser(us)
		if u.begun {
			a.noteDeadline(u.session)
		}
	}
}

func (a *application) excuseOutage() {
	for _, u := range a.users.All() {
		if u.begun {
			u.session.excuseOutage(a.state.now)
		}
	}
	for _, b := range a.bindings.All() {
		if b.gate != nil {
			b.gate = new(*b.gate)
			b.gate.Traffic.excuseOutage(a.state.now)
		}
	}
	a.refileAll()
}

// overdue yields the entries whose deadline has passed, longest overdue first.
func overdue(set *ranked.Set, now Time, refile func(slot, Time) bool) iter.Seq[ranked.Entry] {
	return func(yield func(ranked.Entry) bool) {
		for e := range set.All() {
			if Time(e.Key) >= now || !refile(e.Slot, 0) && !yield(e) {
				return
			}
		}
	}
}

// currentHolders counts a pool's holders that are not overdue.
func (a *application) currentHolders(p *pool, now Time) int {
	a.horizon = max(a.horizon, now)
	e, ok := p.holders.After(ranked.Entry{Key: int64(p.exactBefore)})
	for ; ok && Time(e.Key) < now; e, ok = p.holders.After(e) {
		a.refileBinding(e.Slot, 0)
	}
	p.exactBefore = max(p.exactBefore, now)
	return p.holders.Len() - p.holders.CountBefore(ranked.Entry{Key: int64(now)})
}

// nextDeadline is the earliest deadline of a pool's current holders.
func (a *application) nextDeadline(p *pool, now Time) Time {
	e, ok := p.holders.After(ranked.Entry{Key: int64(now)})
	for ; ok; e, ok = p.holders.After(e) {
		if !a.refileBinding(e.Slot, 0) {
			return Time(e.Key)
		}
	}
	return Never
}

// mayBeOverdue is false if fewer than n of the entries are overdue.
func mayBeOverdue(set *ranked.Set, n int, now Time) bool {
	nth, ok := set.At(n - 1)
	return n <= 0 || ok && Time(nth.Key) < now
}

// maxDueAtOnce keeps a mass expiry from stalling calls.
const maxDueAtOnce = 1000

// eachDue handles what next finds due, until it gives 0 or the bound is reached.
func (a *application) eachDue(next func(now Time) slot, handle func(slot)) {
	for range maxDueAtOnce {
		due := next(a.state.now)
		if due == 0 {
			return
		}
		handle(due)
	}
}
