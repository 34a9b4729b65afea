package rules

import "time"

// EventType names a kind of change.
type EventType string

// The event types.
const (
	Began    EventType = "began"
	Ended    EventType = "ended"
	Bound    EventType = "bound"
	Released EventType = "released"
	Evicted  EventType = "evicted"
	Queued   EventType = "queued"
	// Offered says that a free lease is being kept for someone who waits.
	Offered EventType = "offered"
	// Departing tells a cluster's nodes that a seat is waiting for their requests to end.
	Departing EventType = "departing"
	// Dismissed tells the nodes that an operator is removing a place, so that its user is told.
	Dismissed EventType = "dismissed"
)

// Reason says why a session or a lease ended. Replay depends on these values.
type Reason string

// The reasons. The API's Release has none, and an extension may give its own.
const (
	// ReasonEnd means that an End call named the user.
	ReasonEnd Reason = "end"
	// ReasonOperator means that an operator ended the session or released the lease.
	ReasonOperator Reason = "operator"
	// ReasonIdle means that the holder was overdue, and someone needed one of its leases.
	ReasonIdle Reason = "idle"
	// ReasonLimit means that the holder was overdue, and the application was at a limit.
	ReasonLimit Reason = "limit"
	// ReasonExpired means that a seat had been overdue for a day.
	ReasonExpired Reason = "expired"
	// ReasonTakeover means that someone took the seat over.
	ReasonTakeover Reason = "takeover"
	// ReasonMaxHold means that the seat was past its max_hold, and someone from the queue came.
	ReasonMaxHold Reason = "max_hold"
	// ReasonLogout and ReasonRelease mean that the user gave the seat up at its gate.
	ReasonLogout  Reason = "logout"
	ReasonRelease Reason = "release"
	// ReasonUndone means that the lease was never used. Either the request that took it
	// was then refused, or the caller of a Bind left before it heard of its grant.
	ReasonUndone Reason = "undone"
)

// Event is one change that the rules made. Began and Ended are about sessions, and
// so have no resource.
type Event struct {
	Type           EventType
	User, Resource string
	// Seat is the lease's seat number.
	Seat   int
	Fence  uint64
	Reason Reason
	// Gated says that a gate held the lease that is ending.
	Gated bool
	// Count is the units that the lease has or the place is for, if that is more than one.
	Count int32
	// Gate is the gate at which the seat or the place was taken, if any.
	Gate string
	// FromQueue says that a grant ended a place, after a wait of Waited.
	FromQueue bool
	Waited    time.Duration
}
