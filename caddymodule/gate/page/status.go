// Package page tells a visitor where they stand at a gate: as a page, as JSON
// or as text.
package page

// State is where a visitor stands.
type State string

// The states.
const (
	// Holding: the user has the seat.
	Holding State = "holding"
	// Free: the user's next request would get a seat.
	Free State = "free"
	// Waiting: the user has a place in the queue.
	Waiting State = "waiting"
	// Full: there is no seat for the user, who has no place either.
	Full State = "full"
	// Limit: the user or the gate is at a stated bound.
	Limit State = "limit"
	// CookiesNeeded: the client did not return the visitor cookie.
	CookiesNeeded State = "cookies_needed"
	// Anonymous: the request names no user.
	Anonymous State = "anonymous"
	// Banned: an operator keeps the user out.
	Banned State = "banned"
	// Removed: an operator has just taken the user out of the queue.
	Removed State = "removed"
	// BadRequest: the request cannot be understood.
	BadRequest State = "bad_request"
	// Unavailable: the store or the app's whoami is failing.
	Unavailable State = "unavailable"
	// Logout: the app has answered the sign-out of a user with no seat.
	Logout State = "logout"
)

// Status is a refusal, or the answer to a control request. The tags are its
// documented JSON form.
type Status struct {
	State    State  `json:"state"`
	User     string `json:"user,omitempty"`
	Resource string `json:"resource,omitempty"`
	// Position counts from 1.
	Position int `json:"position,omitempty"`
	// EstimateSeconds is the likely wait, where there is data for one.
	EstimateSeconds int `json:"estimate_seconds,omitempty"`
	// RetryAfterSeconds is when to ask again, as in the Retry-After header.
	RetryAfterSeconds int `json:"retry_after_seconds,omitempty"`
	// FarBack says that a wait returns at once, so the client must pause by itself.
	FarBack bool `json:"far_back,omitempty"`
	// OpensInSeconds is the time until the gate opens. There is no Position until then.
	OpensInSeconds int `json:"opens_in_seconds,omitempty"`
	// Seat and Fence are set while Holding.
	Seat  *int   `json:"seat,omitempty"`
	Fence uint64 `json:"fence,omitempty"`
	// Holders names up to ten, and only under show_holders.
	Holders []string `json:"holders,omitempty"`
	// Takeover says that the gate allows one.
	Takeover bool `json:"takeover,omitempty"`
	// Lost says why the user's last seat here was lost: idle, takeover,
	// max_hold, end (an operator or a program ended it), limit or expired.
	Lost string `json:"lost,omitempty"`
	// Paused says that an operator admits nobody new for now, and PauseMessage is what they wrote.
	Paused       bool   `json:"paused,omitempty"`
	PauseMessage string `json:"pause_message,omitempty"`
	// Detail is one line of English on the cause of a Limit, a BadRequest or a
	// control request that failed.
	Detail string `json:"detail,omitempty"`
	// Exclusive says that the resource has one seat, and so reads as a lock.
	Exclusive bool `json:"exclusive,omitempty"`
	// Lock says that the resource is one of many that each have one seat, such as a document.
	Lock bool `json:"lock,omitempty"`
	// Interrupted says that the seat was lost after the app had been sent this
	// request, which it may have acted on.
	Interrupted bool `json:"interrupted,omitempty"`
	// Unattended says that a page which has lost its seat sent the request by itself. Only a person may win the seat back.
	Unattended bool `json:"-"`
	// Subject decides the words for the resource.
	Subject Subject `json:"-"`
	// Saved is set while Stale.
	Saved *Saved `json:"saved,omitempty"`
	// Query and PageCookie are for the page of a refused POST. Its control requests use the
	// query in place of the URL's own, and it sets the cookie before it sends the form again.
	Query      string `json:"-"`
	PageCookie string `json:"-"`
}
