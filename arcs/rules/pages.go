package rules

import (
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// maxPages is how many open pages a seat lists. A page that crashes never says that it
// has gone, so the oldest makes way for a new one. Replay depends on this value.
const maxPages = 32

// storedPageBytes is the most that one page takes in a snapshot.
const storedPageBytes = 9

// PageArgs are the arguments of NotePage and ClosePage. The tags are their stored form.
type PageArgs struct {
	// ID is a number that the page chose at random.
	ID uint64 `cbor:"1,keyasint,omitempty"`
	// Input says that the page has just seen a person's input.
	Input bool `cbor:"2,keyasint,omitempty"`
	// Grace is the seconds for which the seat stays current after its last page has closed.
	Grace float64 `cbor:"3,keyasint,omitempty"`
}

// openPages are the app's pages that a seat's user has open, in any browser. Snapshots that
// are being written share them, so they are replaced and never changed. The tags are their stored form.
type openPages struct {
	IDs []uint64 `cbor:"1,keyasint,omitempty"`
	// Input is when any of them last reported input, or 0.
	Input clock.Wall `cbor:"2,keyasint,omitempty"`
}

func (s *seat) openPages() openPages {
	if s.pages == nil {
		return openPages{}
	}
	return *s.pages
}

// NotePage lists an open page with a seat. It moves no deadline.
func (ls *Leases) NotePage(args *Args) Decision {
	leaseRef := ls.findSeat(args)
	if leaseRef == 0 || args.Page == nil {
		return Decision{Code: Refused}
	}
	next := *ls.leases.At(leaseRef).seat
	pages := next.openPages()
	if !slices.Contains(pages.IDs, args.Page.ID) {
		pages.IDs = slices.Concat(pages.IDs[max(len(pages.IDs)+1-maxPages, 0):], []uint64{args.Page.ID})
	}
	if args.Page.Input {
		pages.Input = ls.now.Wall
	}
	next.pages = &pages
	ls.gates.setSeat(leaseRef, next)
	return Decision{Code: Success}
}

// ClosePage takes a page off a seat's list. If it was the last, the seat is overdue
// after the grace, unless there is more traffic. A seat with no threshold stays current.
func (ls *Leases) ClosePage(args *Args) Decision {
	leaseRef := ls.findSeat(args)
	if leaseRef == 0 || args.Page == nil {
		return Decision{Code: Refused}
	}
	l := ls.leases.At(leaseRef)
	next, pages := *l.seat, l.seat.openPages()
	at := slices.Index(pages.IDs, args.Page.ID)
	if at < 0 {
		return Decision{Code: Refused}
	}
	pages.IDs = slices.Concat(pages.IDs[:at], pages.IDs[at+1:])
	next.pages = &pages
	if deadline, grace := next.traffic.deadline(), clock.Span(args.Page.Grace); len(pages.IDs) == 0 && deadline != clock.Never && grace < deadline-ls.now.Time {
		next.traffic.Since -= deadline - ls.now.Time - grace
	}
	ls.gates.setSeat(leaseRef, next)
	ls.deadlines.updateLease(leaseRef, usualSlack)
	ls.poolChanged(l.pool)
	ls.userChanged(l.user)
	return Decision{Code: Success}
}

// Pages describes the app's pages that a seat's user has open.
type Pages struct {
	// IDs must not be changed.
	IDs []uint64
	// Input is when any of them last reported a person's input, or 0 if none has.
	Input clock.Wall
}

// Pages returns those of a user's seat. There are none if the user has no seat.
func (v View) Pages(userName, resource string) Pages {
	if leaseRef := v.ls.findSeat(&Args{User: userName, Resource: resource}); leaseRef != 0 {
		return Pages(v.ls.leases.At(leaseRef).seat.openPages())
	}
	return Pages{}
}

// Risk says how a holder could lose a seat to the queue.
type Risk struct {
	// Reason is ReasonIdle or ReasonMaxHold, whichever comes first. It is empty if neither ever does.
	Reason Reason
	// Left is the time until then, and is negative once that has passed.
	Left time.Duration
	// Wanted says that the queue wants enough units for this seat to be among those that go.
	Wanted bool
}

// Risk returns that of a user's seat.
func (v View) Risk(userName, resource string) Risk {
	leaseRef := v.ls.findSeat(&Args{User: userName, Resource: resource})
	if leaseRef == 0 {
		return Risk{}
	}
	l := v.ls.leases.At(leaseRef)
	p, end := v.ls.pools.At(l.pool), v.ls.leaseDeadline(l)
	why, order := ReasonIdle, &p.holders
	own := l.holderEntry(leaseRef)
	if holdEnd := l.seat.maxHoldEnd(); !l.isBound() && holdEnd < end {
		why, end, order, own = ReasonMaxHold, holdEnd, &p.displaceable.byGivingWay, l.entry(holdEnd, leaseRef)
	}
	if end == clock.Never {
		return Risk{}
	}
	return Risk{why, time.Duration(end - v.at.Time), order.CountBefore(own) < v.ls.queues.Of(l.pool).UnitsWanted()}
}
