package api

import (
	"context"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

// exitCheck is how often a wait that has outlived its config looks for Caddy's
// exit, of which that config is not told.
const exitCheck = 100 * time.Millisecond

// waiting gives the context of a call that waits. It ends when the caller leaves
// or Caddy exits, but not at a reload.
func (h *Handler) waiting(w http.ResponseWriter, r *http.Request) (context.Context, func()) {
	innermost := liftWriteTimeout(w)
	// The body's end lifts its deadline, unless an earlier handler had read it.
	// Caddy's writers would put the server's read timeout in its place.
	_ = http.NewResponseController(innermost).SetReadDeadline(time.Time{})
	ctx, cancel := context.WithCancelCause(r.Context())
	stop := context.AfterFunc(h.app.Running(), func() {
		for !caddy.Exiting() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(exitCheck):
			}
		}
		cancel(engine.ErrStopping)
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// liftWriteTimeout frees a reply from the server's write timeout, which counts
// from the start of the request. The timeout for a stalled write still holds.
func liftWriteTimeout(w http.ResponseWriter) (innermost http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // Each of Caddy's protocols can.
	for {
		// This writer would put the deadline back at each write.
		if idle, ok := w.(*caddyhttp.IdleTimeoutWriter); ok {
			idle.Deadline.HardDeadline = time.Time{}
		}
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
		if !ok {
			return w
		}
		w = wrapper.Unwrap()
	}
}
