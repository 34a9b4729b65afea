package arcs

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
	// Offered says that a call that waits may now have an answer: a seat is free
	// for the user, or with no resource, it has mail, or with no user, the job of
	// that name has changed.
	Offered EventType = "offered"
	// Departing tells a cluster's nodes that a seat waits for their requests to end.
	Departing EventType = "departing"
)

// Reason says why a session or a binding ended.
type Reason string

// The reasons. The API's Release has none, and Finish gives its work.Outcome.
const (
	// ReasonEnd: an End call named the user.
	ReasonEnd Reason = "end"
	// ReasonOperator: an operator ended the session or released the binding.
	ReasonOperator Reason = "operator"
	// ReasonIdle: the holder was overdue, and someone needed one of its slots.
	ReasonIdle Reason = "idle"
	// ReasonLimit: the holder was overdue, and the application was at a limit.
	ReasonLimit Reason = "limit"
	// ReasonExpired: a gate's binding was overdue for a day.
	ReasonExpired Reason = "expired"
	// ReasonTakeover: someone took the seat over.
	ReasonTakeover Reason = "takeover"
	// ReasonMaxHold: the holder's turn was over, and someone from the queue came.
	ReasonMaxHold Reason = "max_hold"
	// ReasonLogout and ReasonRelease: the user gave the seat up at its gate.
	ReasonLogout  Reason = "logout"
	ReasonRelease Reason = "release"
	// ReasonUndone: a later gate refused the request that took the seat, or the
	// caller of a Bind left before it heard of its grant.
	ReasonUndone Reason = "undone"
	// ReasonDiscarded: the job was discarded.
	ReasonDiscarded Reason = "discarded"
	// ReasonDone: the job's last chunk is finished.
	ReasonDone Reason = "done"
)

// Event is one change that a command made. Began and Ended, which are about
// API sessions, have no resource.
type Event struct {
	Type        EventType
	Application string
	User        string
	Resource    string
	Seat        int
	Fence       uint64
	Reason      Reason
	// Gated says that a gate held the binding that ended.
	Gated bool
	// Group is one of a bounded set of names to count the event under: its gate's
	// Command.Gate, or else what State.Group gives.
	Group string
	// FromQueue says that a grant ended a place, after a wait of Waited.
	FromQueue bool
	Waited    time.Duration
}
