package gate

import (
	"context"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/inject"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/presence"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/visitor"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

// isAutomatic reports whether a page with a running script sent the request by itself.
func (p *passage) isAutomatic(r *http.Request) bool {
	return p.gate.scripting != nil && p.stack.cookies.IsAutomatic(r, p.gate.scripting.id)
}

// discount makes a request passive if no person is behind it, and the gate minds that.
func (p *passage) discount(r *http.Request) {
	if presence.IsPrefetch(r) {
		p.passive, p.releases = true, false
	} else if p.gate.Activity == activityInput && p.isAutomatic(r) {
		p.passive = true
	}
}

// enter asks for the seat, as far as whoever is behind the request is entitled to.
func (v *visit) enter(w http.ResponseWriter, r *http.Request, leases *node.Node) (outlook seats.Outlook, err error) {
	g, cookies := v.gate, v.stack.cookies
	if g.Activity == activityInput {
		v.frames = v.countFrames(r, leases)
	}
	switch {
	case v.passive && !v.releases:
		outlook, err = leases.Seats.Follow(v.command(), &v.onSeat)
	case v.isAutomatic(r):
		outlook, err = leases.Seats.Resume(v.command(), &v.onSeat)
	case presence.IsStream(r) && !cookies.HasInput():
		outlook, err = leases.Seats.Reconnect(v.command(), &v.onSeat)
	default:
		outlook, err = leases.Seats.Enter(v.command(), &v.onSeat)
	}
	if err == nil && !outlook.Holding && !outlook.KeepsOut() && v.isFromScriptedPage(r) && presence.IsSocket(r) && g.WhenFull != allow && v.holdSocket(w, r, leases) {
		return leases.Seats.Follow(v.command(), &v.onSeat)
	}
	return outlook, err
}

func (p *passage) isFromScriptedPage(r *http.Request) bool {
	return p.gate.scripting != nil && p.stack.cookies.Key(p.gate.scripting.id) != "" && !inject.OpensPage(r)
}

// frameCounter says whether what the client sends on a socket is traffic. Without one, it is.
type frameCounter func() bool

func countNoFrames() bool { return false }

// scriptStart is how long after a page's first socket its script may first report.
const scriptStart = 10 * time.Second

// countFrames is for activity input, where the frames of a page with a running script are passive.
func (p *passage) countFrames(r *http.Request, leases *node.Node) frameCounter {
	switch {
	case !presence.IsSocket(r):
		return nil
	case p.isFromScriptedPage(r):
		return countNoFrames
	case !presence.IsFromBrowser(r):
		return nil
	}
	// On a browser's first visit, the app can open its socket before the script has been given its cookie.
	opened, settled, scripted := time.Now(), false, false
	return func() bool {
		if !settled {
			leases.Inspect(p.gate.enter.Application, func(view arcs.View) { scripted = len(view.Pages(p.user, p.resource).IDs) > 0 })
			settled = scripted || time.Since(opened) > scriptStart
		}
		return !scripted
	}
}

const (
	// longestHold is shorter than the four minutes after which Chromium gives a handshake up.
	longestHold = 200 * time.Second
	holdLook    = 500 * time.Millisecond
)

// holdSocket leaves a handshake unanswered until its user has the seat again, and reports
// whether that came about. An app that is refused backs off or gives up, and would stay
// disconnected long after the person is back.
func (v *visit) holdSocket(w http.ResponseWriter, r *http.Request, leases *node.Node) bool {
	// A browser opens one socket at a time to a server. A user who has lost one lock may be
	// working on another document, whose sockets would have to wait behind this one.
	if v.isLock() {
		return false
	}
	// At an earlier gate, the request could be traffic for as long as it waited here.
	if v.earlier != nil && !v.earlier.passive {
		return false
	}
	release, hasRoom := v.gate.scripting.handshakes.Hold(v.user, visitor.Address(r))
	if !hasRoom {
		return false
	}
	defer release()
	reply.LiftTimeouts(w)
	ctx, cancel := context.WithTimeout(r.Context(), longestHold)
	defer cancel()
	defer context.AfterFunc(v.gate.app.Running(), cancel)()
	for look := time.Tick(holdLook); ; {
		select {
		case <-ctx.Done():
			return false
		case <-look:
			if _, holds := v.heldSeat(leases); holds {
				return true
			}
		}
	}
}

// Some apps send a token with their scripts' requests, and nothing with their pages and sockets.
// A cookie then says whose those are. It is no credential: it only subjects a request to the
// gate that would otherwise have passed uncounted, and the app is never told its name.

// rememberUser gives the cookie to a browser whose request has just been named by such a token.
func (v *visit) rememberUser(w http.ResponseWriter, r *http.Request) {
	g := v.gate
	byToken := g.Anonymous == pass && g.whoami == nil && !g.byVisitor
	if g.whoami != nil && len(r.Header["Authorization"]) > 0 {
		byToken = g.Anonymous != refuse
	}
	if !byToken || g.scripting == nil || !presence.IsFromBrowser(r) || inject.OpensPage(r) {
		return
	}
	if known := v.stack.cookies.User(g.scripting.id).Claims(); known.User == v.user && !known.IsAging(time.Now()) {
		return
	}
	if secret, err := g.secret(r); err == nil {
		ticket := presence.Ticket{Gate: g.scripting.id, User: v.user}
		presence.SetUser(w.Header(), g.scripting.id, ticket.Seal(secret, presence.UserKey, time.Now()), visitor.OverHTTPS(r))
	}
}

// borrowUser describes a request that names nobody as the remembered user's, and reports whether there is one.
func (v *visit) borrowUser(r *http.Request) bool {
	own := v.gate.scripting
	if own == nil || v.stack.cookies.User(own.id) == "" {
		return false
	}
	secret, _ := v.gate.secret(r) // No ticket is good without one.
	ticket, good := v.stack.cookies.User(own.id).Open(secret, presence.UserKey, time.Now())
	if !good || ticket.Gate != own.id {
		return false
	}
	v.user, v.borrowed = ticket.User, true
	err := v.describe(r)
	v.stack.latest = v.earlier
	return err == nil
}

// serveUnnamed passes a request that names nobody. If the browser's user is remembered, its
// streams need that user's seat, and its other requests are that user's while the seat is held.
// They pass even without it, since they may be those of the app's sign-in.
func (v *visit) serveUnnamed(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if !v.borrowUser(r) {
		return next.ServeHTTP(w, r)
	}
	if len(r.Header["Authorization"]) > 0 {
		// The app no longer knows the token.
		v.stack.cookies.DropUser(w.Header(), v.gate.scripting.id)
		return next.ServeHTTP(w, r)
	}
	if !presence.IsStream(r) {
		leases, err := v.gate.app.Node(r.Context())
		if err != nil {
			return next.ServeHTTP(w, r)
		}
		if outlook, _ := leases.Seats.Look(v.command()); !outlook.Holding {
			return next.ServeHTTP(w, r)
		}
	}
	return v.serve(w, r, next)
}
