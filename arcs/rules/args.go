package rules

import (
	"math"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

// Unlimited is the capacity of a gate that admits everyone. A Bind says the same with 0.
const Unlimited = math.MaxInt32

// Terms are the conditions on which a gate gives out seats. Begin uses Threshold too,
// and Bind uses Capacity. The tags are their stored form within a command.
type Terms struct {
	// Gate is the gate's resource as its config writes it, with any placeholders.
	Gate string `cbor:"10,keyasint,omitempty"`
	// Threshold is the seconds of idleness after which a holder is overdue. 0 is never.
	Threshold float64 `cbor:"6,keyasint,omitempty"`
	// Capacity at a gate is the number of seats, so 0 admits nobody new. In a Bind,
	// 0 is unlimited, and a negative number imposes that capacity on other callers.
	Capacity int32 `cbor:"7,keyasint,omitempty"`
	// MaxHold is the seconds after which a seat gives way to the queue. 0 is never.
	MaxHold float64 `cbor:"13,keyasint,omitempty"`
}

// Reporting says how a request for a lease appears in reports. The rules only pass it on to
// their hooks. The tags are its stored form within a command.
type Reporting struct {
	// KeepsShown says that a refusal leaves the capacity that is shown for a pool with holders as it is.
	KeepsShown bool `cbor:"41,keyasint,omitempty"`
	// Group is the one to which the ledger books the lease.
	Group string `cbor:"42,keyasint,omitempty"`
	// Anonymous keeps the lease out of the ledger.
	Anonymous bool `cbor:"43,keyasint,omitempty"`
}

// Args are the arguments of a command that the rules read. Their text has passed
// CheckIdentifier and the size limits.
type Args struct {
	User, Resource string
	Terms
	Reporting
	Limits Limits
	// Given says which optional arguments of Begin and Bind are present.
	Given Given
	// Data is text that a Bind keeps with its lease.
	Data string
	// Ceiling is the capacity that the config fixes for a Bind's resource.
	Ceiling int32
	// Count is how many units of the capacity a Bind takes. With 0 it takes one, and its Decision has no Units.
	Count int32
	// Token is from HashToken. Begin sets it for a session that has none.
	Token string
	// Queue gives a user who is refused a place. In a Bind it also says that the
	// caller is waiting, and so may leave before it hears of its lease.
	Queue bool
	// Priority orders the queue, highest first.
	Priority int32
	// Allow says that the gate lets a user who is refused through without a seat.
	Allow bool
	// Assigned says that the resource was chosen for the user, who did not name it.
	Assigned bool
	// Fence, unless it is 0, limits the command to the lease with that fence.
	Fence uint64
	// At is the time that Seen records.
	At clock.Time
	// Reason says why a lease is given up. ReasonOperator makes a Release or an End
	// an operator's, which is not activity of the user's and also ends its places.
	Reason Reason
	// Node is the node of a cluster that serves a gate's request, or 0 outside a cluster.
	Node uint64
	// Policy is the gate's, or nil. It and the three below are described by queue.Request.
	Policy   *Policy
	ThereFor clock.Time
	Address  uint64
	Lot      uint32
	// Page is nil unless the command is about one of the app's pages.
	Page *PageArgs
}

// Policy is how a gate treats those who have no seat yet.
type Policy = queue.Policy

// Given is a set of optional arguments.
type Given uint8

// The optional arguments. Replay depends on their order.
const (
	GivenThreshold Given = 1 << iota
	GivenCapacity
	GivenData
	GivenCeiling
	// GivenPassingCeiling says that the Ceiling is below the Count only for the time being.
	GivenPassingCeiling
)

// Has reports whether the argument is present.
func (g Given) Has(argument Given) bool { return g&argument != 0 }

// Code is the number that the API answers with.
type Code int8

// The result codes.
const (
	WrongToken Code = -2
	NoSuchUser Code = -1
	Refused    Code = 0
	Success    Code = 1
)

// Decision is the rules' answer to a command.
type Decision struct {
	Code Code
	// Fence and Seat are the lease's fence and seat number, after a successful Bind or Enter.
	Fence uint64
	Seat  int
	// Units is nil unless a Bind has a Count, or its lease has several units. It is also
	// nil after a refusal that waiting may change.
	Units *Units
	// WalkedIn says that an Enter took its seat just now, without queueing for it.
	WalkedIn bool
	// Err wraps ErrLimit when one of the Limits stopped the command. Code is then Refused.
	Err error
}

// SuccessIf returns the decision of a command that either did its work or found none to do.
func SuccessIf(done bool) Decision {
	if done {
		return Decision{Code: Success}
	}
	return Decision{Code: Refused}
}
