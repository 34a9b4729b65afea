package reply

import (
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// LiftTimeouts is for a reply that waits or streams, once the request's body has
// been read. It lifts the timeouts and minimum rates that count from the start of
// the request, since the client is not to blame for that time. The timeout for a
// stalled write still holds.
func LiftTimeouts(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // Each of Caddy's protocols can.
	connection := w
	for ; w != nil; w = unwrap(w) {
		// This writer works its deadline out again at each write.
		if idle, ok := w.(*caddyhttp.IdleTimeoutWriter); ok {
			idle.Deadline.HardDeadline, idle.Deadline.MinRate = time.Time{}, 0
			idle.Ctrl = http.NewResponseController(lateDeadlines{ResponseWriter: w, control: idle.Ctrl})
		}
		connection = w
	}
	// The body's end lifts its deadline, unless an earlier handler had read it.
	// Caddy's writers would put the server's read timeout in its place.
	_ = http.NewResponseController(connection).SetReadDeadline(time.Time{})
}

// lastWriteTime is how long the end of a reply has to reach the connection.
const lastWriteTime = 5 * time.Second

// lateDeadlines moves a write deadline that has already passed to a little later.
// When Caddy's timeouts handler returns, it puts back the deadlines that it found,
// and does so before the server has sent the end of the reply.
type lateDeadlines struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (l lateDeadlines) SetWriteDeadline(deadline time.Time) error {
	if now := time.Now(); !deadline.IsZero() && deadline.Before(now) {
		deadline = now.Add(lastWriteTime)
	}
	return l.control.SetWriteDeadline(deadline)
}
