package queue

import "github.com/caddy-arcs/caddy-arcs/arcs/clock"

// Policy is how a gate treats those who have no seat yet. The tags are its stored form.
type Policy struct {
	// KeepPlace is how long a place lasts while its waiter is away.
	KeepPlace clock.Time `cbor:"1,keyasint,omitempty"`
	// PerAddress is how many seats and places an address may have before its next ones
	// go behind everyone else's. 0 is unlimited.
	PerAddress int32 `cbor:"2,keyasint,omitempty"`
	// Admit is the most new seats in any Span. 0 is unlimited.
	Admit int32      `cbor:"3,keyasint,omitempty"`
	Span  clock.Time `cbor:"4,keyasint,omitempty"`
	// Opens is the time before which nobody new is admitted.
	Opens clock.Wall `cbor:"5,keyasint,omitempty"`
}

// Closed reports whether the opening is still to come.
func (p Policy) Closed(at clock.Moment) bool { return p.Opens != 0 && at.Wall < p.Opens }

// Request is what one request says about its user, who waits or is about to.
type Request struct {
	Priority, Capacity int32
	// Count is the units that a Bind wants, if that is more than one.
	Count int32
	// Policy is zero for a Bind.
	Policy Policy
	// ThereFor is how long the user counts as there from now. With 0, which a Bind gives,
	// the user is never away, and its place lasts for Patience.
	ThereFor clock.Time
	// Address stands for the client's network address, or is 0.
	Address uint64
	// Lot is a random number, which orders those who come before the opening.
	Lot uint32
}

// lots is how many different lots there are. Replay depends on this value.
const lots = 1<<30 - 2

// draw returns the lot for a place, from 1 to lots, or 0 once the opening has passed.
//
// A place gets its lot when it is taken, so the opening has nothing to shuffle, however
// long the queue is. Nobody is told a position until then, so drawing again gains nothing.
func (r *Request) draw(at clock.Moment) uint32 {
	if !r.Policy.Closed(at) {
		return 0
	}
	return 1 + r.Lot%lots
}
