// Package ledger keeps how long each user and group held leases, for each day and month of UTC.
// It is part of the deterministic state, and does nothing until a config turns it on.
//
// Only the time for which a holder is current counts. A holder becomes overdue with no command,
// so the ledger keeps a tab for each lease, which says how far its time has been booked. A tab is
// settled from the lease's deadline whenever that could be lost: before a command that may bring
// an overdue holder back, when the lease ends, and at midnight.
package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Header is what a Ledger has beside its lists. The tags here and below are the stored form.
type Header struct {
	On bool `cbor:"1,keyasint,omitempty"`
	// Today is the day to which use is being booked.
	Today day `cbor:"2,keyasint,omitempty"`
	// NextStepBack is when a wall clock that is behind may be followed again.
	NextStepBack clock.Time `cbor:"3,keyasint,omitempty"`
}

// tab is a lease whose time is being counted.
type tab struct {
	Account Account `cbor:"1,keyasint"`
	Pool    string  `cbor:"2,keyasint"`
	Fence   uint64  `cbor:"3,keyasint"`
	// Settled is how far the time has been booked, and Overdue says that the holder was overdue then.
	Settled clock.Time `cbor:"4,keyasint,omitempty"`
	Overdue bool       `cbor:"5,keyasint,omitempty"`
}

// unbooked is the use from when the tab was last settled until a time.
func (t *tab) unbooked(deadline clock.Time, units int, until clock.Time) (use Use) {
	// Rounding both ends, and not their difference, loses nothing however often a tab is settled.
	if use.Held = Milliseconds(units) * (millisecondsOf(max(min(deadline, until), t.Settled)) - millisecondsOf(t.Settled)); use.Held > 0 && t.Overdue {
		use.Sessions = 1
	}
	return use
}

type holding struct{ user, pool string }

// Ledger is one application's.
type Ledger struct {
	header    Header
	leases    *rules.Leases
	book      book
	tabs      paged.Table[tab]
	byHolding map[holding]paged.Ref
}

// New returns a ledger that is off.
func New(leases *rules.Leases) *Ledger {
	return &Ledger{leases: leases, byHolding: map[holding]paged.Ref{}}
}

// On reports whether use is being booked.
func (l *Ledger) On() bool { return l.header.On }

func (l *Ledger) view() rules.View { return l.leases.View(l.leases.Now()) }

// Start turns the ledger on, and counts the present holders from now. The function gives the
// name to book a lease under, or "" to leave it out.
func (l *Ledger) Start(resourceOf func(*rules.Event) string) {
	if !l.header.On {
		l.header.On, l.header.Today = true, dayOf(l.leases.Now().Wall)
	}
	for grant := range l.view().Grants() {
		if resource := resourceOf(&grant); resource != "" && l.byHolding[holding{grant.User, grant.Resource}] == 0 {
			// Its first session is counted once it is seen to be current.
			l.insert(tab{Account{User: grant.User, Resource: resource}, grant.Resource, grant.Fence, l.leases.Now().Time, true})
		}
	}
}

// Stop turns the ledger off. What it has booked stays until it is too old.
func (l *Ledger) Stop() {
	l.settleAll(l.leases.Now().Time)
	l.header.On, l.tabs, l.byHolding = false, paged.Table[tab]{}, map[holding]paged.Ref{}
}

func (l *Ledger) insert(t tab) { l.byHolding[holding{t.Account.User, t.Pool}] = l.tabs.Add(t) }

// Granted begins to count a new lease.
func (l *Ledger) Granted(bound *rules.Event, group, resource string) {
	now, use := l.leases.Now().Time, Use{Sessions: 1}
	if bound.FromQueue {
		use.Waits, use.Waited = 1, millisecondsOf(clock.Time(bound.Waited))
	}
	account := Account{bound.User, strings.Clone(group), strings.Clone(resource)}
	l.insert(tab{Account: account, Pool: bound.Resource, Fence: bound.Fence, Settled: now})
	l.book.add(l.header.Today, account, use, now)
}

// Ending books the rest of a lease that can still be read.
func (l *Ledger) Ending(user, pool string) {
	if ref := l.settleNow(user, pool); ref != 0 {
		l.tabs.Remove(ref)
		delete(l.byHolding, holding{user, pool})
	}
}

// Regroup books a lease to another group from now on.
func (l *Ledger) Regroup(user, pool, group string) {
	if ref := l.settleNow(user, pool); ref != 0 && l.tabs.At(ref).Account.Group != group {
		l.tabs.At(ref).Account.Group = strings.Clone(group)
	}
}

// BeforeCommand settles the leases whose past a user's command could hide, by moving their deadlines or adding units.
func (l *Ledger) BeforeCommand(user, pool string) {
	if !l.header.On {
		return
	}
	l.settleNow(user, pool)
	for overdue := range l.view().OverdueOf(user) {
		l.settleNow(user, overdue)
	}
}

// settleNow returns the lease's tab, or 0 if it has none.
func (l *Ledger) settleNow(user, pool string) paged.Ref {
	ref := l.byHolding[holding{user, pool}]
	if ref != 0 {
		l.settle(l.tabs.At(ref), l.leases.Now().Time)
	}
	return ref
}

func (l *Ledger) settle(t *tab, until clock.Time) {
	deadline, units := l.view().Deadline(t.Account.User, t.Pool)
	if use := t.unbooked(deadline, units, until); use.Held > 0 {
		l.book.add(l.header.Today, t.Account, use, until)
		t.Overdue = false
	}
	t.Settled, t.Overdue = until, t.Overdue || deadline < until
}

// settleAll goes in the order of the fences, so that a period that fills has the same accounts on every node.
func (l *Ledger) settleAll(until clock.Time) {
	type numbered struct {
		fence uint64
		ref   paged.Ref
	}
	all := make([]numbered, 0, l.tabs.Len())
	for ref, t := range l.tabs.All() {
		all = append(all, numbered{t.Fence, ref})
	}
	slices.SortFunc(all, func(x, y numbered) int { return cmp.Compare(x.fence, y.fence) })
	for _, each := range all {
		l.settle(l.tabs.At(each.ref), until)
	}
}

// Advance closes the days that have ended. Call it at the start of a batch, before the leases advance.
func (l *Ledger) Advance(now clock.Moment) {
	h, today, last := &l.header, dayOf(now.Wall), l.leases.Now().Time
	switch {
	case today == h.Today || !h.On && len(l.book.pages) == 0:
		return
	case today < h.Today:
		// The clock was set back, or this is another node's. Following it every time would let nodes
		// that disagree settle every lease at every batch.
		if now.Time >= h.NextStepBack && h.Today.start()-now.Wall > clock.Wall(time.Hour.Milliseconds()) {
			l.settleAll(now.Time)
			h.Today, h.NextStepBack = today, now.Time+clock.Time(time.Hour)
		}
		return
	}
	passed := clock.Wall(time.Duration(now.Time - last).Milliseconds())
	for h.Today < today {
		// After an outage or a step forward, no lease time belongs to the days in between.
		sinceMidnight := min(now.Wall-(h.Today+1).start(), passed)
		l.settleAll(now.Time - clock.Time(time.Duration(sinceMidnight)*time.Millisecond))
		h.Today = max(h.Today+1, dayOf(now.Wall-passed))
	}
	l.book.trim(now.Time)
}
