package arcs

// EventType names a kind of change.
type EventType string

// The event types.
const (
	Began    EventType = "began"
	Ended    EventType = "ended"
	Bound    EventType = "bound"
	Released EventType = "released"
	Evicted  EventType = "evicted"
)

// Reason says why a session or a binding ended.
type Reason string

// The reasons. A user's own Release has none.
const (
	// ReasonEnd: an End call named the user.
	ReasonEnd Reason = "end"
	// ReasonIdle: the holder was overdue, and someone needed one of its slots.
	ReasonIdle Reason = "idle"
	// ReasonLimit: the holder was overdue, and the application was at a limit.
	ReasonLimit Reason = "limit"
	// ReasonExpired: a gate's binding was overdue for a day.
	ReasonExpired Reason = "expired"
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
}
