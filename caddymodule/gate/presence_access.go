package gate

import (
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/presence"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
)

// permission is what the app says of the user of a report. It is asked only when something
// depends on that. A ticket lasts for a day, and so cannot carry the answer.
func (p reporter) permission(w http.ResponseWriter, r *http.Request, leases *node.Node) permission {
	g, key, action := p.gate, p.command().Key(), p.report.Action
	if !p.isLock() || !g.asksApp() {
		return granted
	}
	var holds, inUse bool
	leases.Inspect(g.enter.Application, func(view arcs.View) {
		_, holds = view.Holder(p.user, p.resource)
		inUse = view.InUse(p.resource)
	})
	wantsLock := action == presence.Enter || action == waitAction || action == takeoverAction
	if holds || action == presence.Close || !inUse && !wantsLock {
		return unasked
	}
	if action == takeoverAction {
		g.grants.drop(key)
	} else if g.grants.has(key) {
		return granted
	}
	// The grant is filed under whoever is signed in now, who may no longer be the ticket's user.
	switch status := askAsPage(w, r, p.editorURI, p.resource); {
	case g.grants.has(key):
		return granted
	case status == http.StatusOK || status >= http.StatusInternalServerError:
		return unclear
	}
	return denied
}

// askAsPage sends the control request that a lock's waiting page would, and returns its status. A report
// comes by a URL of its own, so only this leads through the site's login to the lock, which then asks the app.
func askAsPage(w http.ResponseWriter, r *http.Request, editorURI, resource string) int {
	target, err := url.ParseRequestURI(editorURI)
	if err != nil || presence.IsMarked(target.RawQuery) {
		return http.StatusBadRequest
	}
	answer := &appAnswer{header: http.Header{}, enough: func() {}}
	control := routes.Subrequest(r.Context(), answer, r, target)
	control.Header.Set(actionHeader, statusAction)
	control.Header.Set(resourceHeader, url.PathEscape(resource))
	server := r.Context().Value(caddyhttp.ServerCtxKey).(http.Handler)
	answer.record(control, caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		server.ServeHTTP(w, r)
		return nil
	}))
	if answer.status == http.StatusOK {
		// The app may have replaced the user's cookies.
		for _, cookie := range answer.header["Set-Cookie"] {
			w.Header().Add("Set-Cookie", cookie)
		}
	}
	return answer.status
}
