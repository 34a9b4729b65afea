package gate

import (
	"errors"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/editor"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/inject"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/presence"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/traffic"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if isQuestion(r) {
		return next.ServeHTTP(w, r)
	}
	if editor.TakeCookies(r); editor.ServeOverwrite(w, r) {
		return nil
	}
	var v *visit
	if presence.HasCookies(r) {
		// A visit takes them out, which must happen even where the gate does not apply.
		v = g.newVisit(r)
	}
	if g.whoami != nil {
		// The login page is often outside the gate's matcher.
		next = g.whoami.WatchSignIn(r, next, g.tellOtherNodes)
	}
	if presence.IsMarked(originalURL(r).RawQuery) {
		return g.serveScript(w, r)
	}
	if pressed, err := g.serveButton(w, r, next); pressed {
		return err
	}
	if applies, err := g.applies(r); err != nil {
		return err
	} else if !applies && standsForPost(r) && len(g.position.LaterGates(r)) == 0 {
		// The gate that refused the POST is gone, and the app could act on its fields.
		return caddyhttp.Error(http.StatusNotFound, errors.New("no gate applies to this control request"))
	} else if !applies {
		return next.ServeHTTP(w, r)
	}
	if passed, err := g.passUncounted(w, r, next); passed {
		return err
	}
	if v == nil {
		v = g.newVisit(r)
	}
	v.stack.response = w
	defer v.stack.finish()
	if len(r.Header[actionHeader]) > 0 {
		return newControlRequest(r, v, next).serve(w, r)
	}
	if g.scripting != nil && !v.stack.scripted && inject.OpensPage(r) {
		return v.routePage(w, r, next)
	}
	return v.route(w, r, next)
}

// route finds out whose request it is, and what kind.
func (v *visit) route(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	g := v.gate
	logout, err := g.matches(g.logout, r)
	if err != nil {
		return err
	}
	if v.stack.logout == nil && (logout || g.logsOutLater(r)) {
		v.stack.logout = g.asLogout(r)
	}
	switch {
	case v.stack.logout != nil:
		return logoutVisit{v, v.stack.logout}.pass(w, r, next, logout)
	case g.byVisitor && v.introduce(w, r):
		v.retreat()
		return nil
	}

	if err := v.describe(r); errors.Is(err, errUncounted) {
		return v.serveUnnamed(w, r, next)
	} else if err == nil && v.sharesSeat(r) {
		return next.ServeHTTP(w, r)
	} else if err != nil {
		return v.refuse(w, r, err)
	}
	if v.nameIsOld {
		next = g.whoami.Recheck(next)
	}
	v.rememberUser(w, r)
	return v.serve(w, r, next)
}

// serve passes a known user's request to the app, if the user gets a seat.
func (v *visit) serve(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	g := v.gate
	var err error
	if v.passive, err = g.matches(g.passive, r); err == nil {
		v.releases, err = g.matches(g.release, r)
	}
	if err != nil {
		return v.refuse(w, r, err)
	}
	v.discount(r)
	v.onSeat.Prompt = g.getsPage(r)
	if v.isLock() {
		if next, err = v.approachLock(w, r, next); next == nil {
			return err
		}
	}
	// Where everyone passes, losing a seat ends nothing.
	if g.WhenFull != allow {
		v.onSeat.Cutter = &v.watch
	}

	var outlook seats.Outlook
	leases, err := g.app.Node(r.Context())
	if err == nil {
		outlook, err = v.enter(w, r, leases)
	}
	if no := v.keptOutAfter(leases, &outlook, err); no != nil {
		return v.answer(w, r, *no)
	}
	switch {
	case err != nil && (g.FailOpen || g.WhenFull == allow) && !errors.Is(err, host.ErrNotStarted):
		return next.ServeHTTP(w, r)
	case err != nil:
		return v.answer(w, r, *errUnavailable)
	case !outlook.Holding && g.WhenFull == allow:
		if !v.passive {
			v.logRefusal("would refuse", outlook)
		}
		return next.ServeHTTP(w, r)
	case !outlook.Holding:
		v.logRefusal("refused", outlook)
		return v.answer(w, r, v.noSeat(leases, outlook))
	}

	v.seated = true
	leases.Trails.Note(v.key(), v.onSeat.Fence, v.kindOf(r))
	defer v.leave()
	if err := v.forward(w, r, next); !errors.Is(err, traffic.ErrCut) {
		return err
	}
	v.seated = false
	no := *errUnavailable
	if outlook, err = leases.Seats.Look(v.command()); err == nil {
		no = v.noSeat(leases, seats.Outlook{Lost: outlook.Lost, Notice: outlook.Notice})
	}
	no.status.Interrupted = true
	return v.answer(w, r, no)
}
