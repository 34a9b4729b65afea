package gate

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/edits"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/editor"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/form"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
)

// methodParameter tells the gates that a control request stands for a POST. In the query, it
// comes between the POST's own query and those of its fields that the gates went by.
const methodParameter = "arcs_method=POST"

// lock is what a visit to a lock needs beyond a seat. saves.go has its records of edits,
// and access.go its questions to the app.
type lock struct {
	*visit
	leases *node.Node
	// next leads to the app.
	next caddyhttp.Handler
	// claims are what the request says of the page that sent it, and page is what the reply's page is to claim.
	claims, page edits.Args
	// permission is what the app has said of the user, if it was asked.
	permission permission
	asked      *question
	// opened says that the app has shown the user the editor before.
	opened bool
	// saveSentAway says that the app has answered a save as it answers an outsider.
	saveSentAway bool
	// firstOpening says that the request is a GET of the editor, by someone to whom the app has not shown it yet.
	firstOpening bool
}

func (l *lock) inspect(read func(arcs.View)) { l.leases.Inspect(l.gate.enter.Application, read) }

// approachLock comes before the request asks for the lock. It answers a request that must not get
// that far, and then returns no handler. Otherwise the handler is what a holder's request goes to.
func (v *visit) approachLock(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) (caddyhttp.Handler, error) {
	g := v.gate
	leases, err := g.app.Node(r.Context())
	if err != nil || len(g.release) == 0 && !g.asksApp() {
		return next, nil //nolint:nilerr // Asking for the lock meets the same error, and answers it.
	}
	l := &lock{visit: v, leases: leases, next: next, claims: editor.Claims(r, v.resource)}
	v.lock, l.page = l, l.claims
	mustAsk := false
	l.inspect(func(view arcs.View) {
		version, opened := view.Edits().Seen(v.user, v.resource)
		l.opened, l.firstOpening = opened, !opened && r.Method == http.MethodGet && !v.releases
		if opened && l.page.Page == 0 && r.Method != http.MethodGet {
			// This text is as old as the user's latest opening, even if another follows in a second tab.
			l.page = editor.NewPage(version)
		}
		_, holds := view.Holder(v.user, v.resource)
		// At a free lock, the app's reply to the request itself shows who is an outsider, unless may_open names another URI.
		mustAsk = !holds && (view.InUse(v.resource) || g.MayOpen != "")
	})
	// The request could evict an idle holder or join the queue, neither of which an outsider may do.
	if mustAsk && g.asksApp() && l.access(w, r, false) == denied {
		return nil, l.relayDenial(w, r)
	}
	switch {
	case v.passive && !v.releases:
		return next, nil
	case !v.releases:
		return caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error { return l.serveOpening(w, r, next) }), nil
	}
	// A stale save takes the lock from nobody. This node may be behind, but then the log has the last word.
	if _, stale := l.conflict(); stale {
		_ = leases.Sync() // After a failure, this node's records are the best that there is.
		if latest, stale := l.conflict(); stale {
			return nil, l.refuseStale(w, r, latest)
		}
	}
	return caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error { return l.serveSave(w, r, next) }), nil
}

// sendsAway reports whether the app has answered as it does to an outsider, with a redirect in place of the editor.
func (l *lock) sendsAway(status int) bool {
	return l != nil && (l.saveSentAway || l.firstOpening && l.gate.asksApp() && l.gate.MayOpen == "" && isRedirect(status))
}

func isRedirect(status int) bool { return status/100 == 3 && status != http.StatusNotModified }

// pageCookie is what the reply's page sets before it sends a save, or is empty.
func (l *lock) pageCookie() string {
	if l == nil || l.page.Page == 0 || len(l.gate.release) == 0 {
		return ""
	}
	return editor.PageCookie(l.resource, l.page)
}

// describeResend tells the page of a refused POST what it needs to speak for that request,
// since its own requests have no body, and its reload has to claim the same opening.
func (v *visit) describeResend(r *http.Request, s *page.Status) {
	if r.Method != http.MethodPost {
		return
	}
	_, sent, _ := strings.Cut(r.RequestURI, "?")
	s.Query, s.PageCookie = queryForPost(r, sent), v.lock.pageCookie()
}

// queryForPost returns the query of a control request that stands for a POST.
func queryForPost(r *http.Request, sent string) string {
	used := form.Known(r).Used()
	return joinQueries(without(sent, used), methodParameter, used.Encode())
}

// standsForPost reports whether the request is a control request from the page of a refused POST.
func standsForPost(r *http.Request) bool {
	return strings.Contains(r.RequestURI, methodParameter) && len(r.Header[actionHeader]) > 0
}

// without returns a query that lacks these fields, and has the others as they were sent.
func without(query string, fields url.Values) string {
	return joinQueries(slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return fields.Has(form.Unescape(name))
	})...)
}

func joinQueries(queries ...string) string {
	return strings.Join(slices.DeleteFunc(queries, func(query string) bool { return query == "" }), "&")
}
