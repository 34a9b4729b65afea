package api

import (
	"context"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs/node/calls"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

// exitCheck is how often a wait that has outlived its config looks for Caddy's
// exit, of which that config is not told.
const exitCheck = 100 * time.Millisecond

// waiting gives the context of a call that waits. It ends when the caller leaves
// or Caddy exits, but not at a reload.
func (h *Handler) waiting(w http.ResponseWriter, r *http.Request) (context.Context, func()) {
	reply.LiftTimeouts(w)
	ctx, cancel := context.WithCancelCause(r.Context())
	stop := context.AfterFunc(h.app.Running(), func() {
		for !caddy.Exiting() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(exitCheck):
			}
		}
		cancel(calls.ErrStopping)
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
