package gate

import (
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/trail"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/traffic"
)

// passage is a request on its way to the app and back. It tells the seat what counts
// as traffic, and what the app's reply means for it.
type passage struct {
	applicant
	stack *stack
	// lock is nil unless the gate is a lock that keeps records of edits or asks the app.
	lock   *lock
	onSeat seats.Request
	watch  traffic.Watch
	frames frameCounter
	// stream is set once the request has turned out to stay open.
	stream atomic.Pointer[trail.Stream]
	// releases says that the request gives the seat up if it succeeds.
	releases bool
	passive  bool
	seated   bool
	answered bool
}

// forward hands a seated request on, and notices if it is turned away with no reply.
// Caddy's own handlers do that by raising an error, as basic_auth does, or by
// a panic, as abort does.
func (p *passage) forward(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	refused := true
	defer func() {
		if refused && !p.answered {
			p.turnAway(w.Header())
		}
	}()
	err := p.watch.Serve(w, r, next, p)
	raised, ok := errors.AsType[caddyhttp.HandlerError](err)
	refused = ok && (turnsAway(raised.StatusCode) || raised.StatusCode == http.StatusNotFound && p.isLock())
	return err
}

// Answered implements traffic.Listener.
func (p *passage) Answered(status int) {
	p.answered = true
	switch {
	case turnsAway(status), status == http.StatusNotFound && p.isLock(), p.lock.sendsAway(status):
		p.turnAway(p.watch.ReplyHeader())
	case p.releases && status >= http.StatusOK && status < http.StatusBadRequest:
		p.onSeat.GiveUp()
	}
}

func (p *passage) turnAway(reply http.Header) {
	if reply.Get("WWW-Authenticate") != "" {
		p.onSeat.Challenge()
	} else {
		p.onSeat.TurnAway()
	}
}

// turnsAway reports whether the status says that the user may not use the app.
func turnsAway(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// Streaming implements traffic.Listener.
func (p *passage) Streaming() {
	p.onSeat.Stream()
	p.noteStream()
}

// Heard implements traffic.Listener.
func (p *passage) Heard() {
	if !p.passive && (p.frames == nil || p.frames()) {
		p.onSeat.Heard()
		p.stream.Load().Heard()
	}
}

// leave ends a seated request.
func (p *passage) leave() {
	p.onSeat.Leave()
	p.stream.Load().Close()
}
