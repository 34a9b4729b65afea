package gate

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/visitor"
)

// introduce reports whether it answered with a step of handing out the visitor cookie.
func (v *visit) introduce(w http.ResponseWriter, r *http.Request) bool {
	s, cookies := v.stack, v.gate.cookies
	if s.introduced {
		return false
	}
	s.introduced = true
	if s.visitor, _ = visitor.ID(r); s.visitor != "" {
		return cookies.Tidy(w, r)
	}
	return cookies.Introduce(w, r)
}

// takesAddresses reports whether the gate is a room for the public, which may count a client that has
// no cookie by its address. Other gates are there to tell devices or editors apart, and any
// number of those could share one seat by leaving their cookies out.
func (g *Gate) takesAddresses() bool {
	if g.resource.constant() {
		return !g.Takeover
	}
	notFromURL := func(p placeholder) bool { return !urlPlaceholder.MatchString(p.key) }
	isLock := g.capacity.constant() && g.enter.Capacity == 1
	return g.enter.Queue && !g.Takeover && !isLock && !slices.ContainsFunc(g.resource.placeholders, notFromURL)
}

var urlPlaceholder = regexp.MustCompile(`^http\.(request\.(uri|orig_uri|host)|regexp\.)`)

// withoutCookie names the user of a request that lacks the visitor cookie.
func (f *userFinder) withoutCookie(r *http.Request) (string, error) {
	if g := f.gate; g.Anonymous == pass || !g.takesAddresses() {
		return "", g.errWithoutCookie()
	}
	f.byAddress = true
	return "address-" + strconv.FormatUint(visitor.Address(r), 16), nil
}

func (g *Gate) errWithoutCookie() error {
	if g.Anonymous == pass || g.WhenFull == allow {
		return errUncounted
	}
	return errNoCookie
}

// inheritAddress is for a gate that takes its user from an earlier one, which may have gone by the address.
func (f *userFinder) inheritAddress() error {
	if f.earlier == nil || !f.earlier.byAddress || !f.gate.user.reads("arcs.user") {
		return nil
	}
	if f.byAddress = true; !f.gate.takesAddresses() {
		return f.gate.errWithoutCookie()
	}
	return nil
}

// sharesSeat reports whether a request without the cookie comes from a page, at an address where a
// visitor is using a seat. It is then taken for that visitor's. Anyone can send such headers, so it
// is the address that lets the request through. It must not be one that everybody has, and it lets
// nothing into a room that is closed.
func (a *applicant) sharesSeat(r *http.Request) (shares bool) {
	if !a.byAddress || !visitor.FromPage(r) || !visitor.HasOwnAddress(r) {
		return false
	}
	leases, err := a.gate.app.Node(r.Context())
	if err != nil {
		return false
	}
	_ = leases.Sync() // If the store is failing, the seats that this node knows of will do.
	leases.Inspect(a.gate.enter.Application, func(view arcs.View) {
		_, hasOwn := view.Holder(a.user, a.resource)
		_, paused := view.Control(controls.Pause, a.resource)
		policy := a.gate.enter.Policy
		closed := paused || policy != nil && policy.Closed(view.Moment())
		shares = !hasOwn && !closed && view.PoolOf(a.resource).HasCurrentSeatFrom(a.address)
	})
	return shares
}

// passUncounted passes a preflight, or /robots.txt at a visitor gate, and reports whether the request
// was one. Anyone can send those, so all is taken out that an app might take for something else.
func (g *Gate) passUncounted(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) (bool, error) {
	switch {
	case r.Method == http.MethodOptions && isPreflight(r):
		w = headerOnly{w}
	case g.byVisitor && (r.Method == http.MethodGet || r.Method == http.MethodHead) && visitor.Target(r) == "/robots.txt" && isBare(r):
	default:
		return false, nil
	}
	// HTTP/2 can send a body of no stated length.
	r.Body, r.ContentLength = http.NoBody, 0
	for name := range r.Header {
		if overrideHeader.MatchString(name) {
			delete(r.Header, name)
		}
	}
	return true, next.ServeHTTP(w, r)
}

// overrideHeader is how a client asks some apps to take a request for one with another method or path.
var overrideHeader = regexp.MustCompile(`(?i)method[-_]override|^x[-_]http[-_]method$|^x[-_](original|rewrite)[-_]url$`)

// isPreflight takes a request with credentials for none, since browsers never add them to one.
func isPreflight(r *http.Request) bool {
	h := r.Header
	return h.Get("Origin") != "" && h.Get("Access-Control-Request-Method") != "" &&
		h.Get("Cookie") == "" && h.Get("Authorization") == "" && isBare(r) && !r.URL.Query().Has("_method")
}

func isBare(r *http.Request) bool {
	return r.ContentLength <= 0 && len(r.TransferEncoding) == 0 && r.Header.Get("Upgrade") == ""
}

// headerOnly drops the body of the reply to a preflight. A browser never reads it, and
// an app that answers every method alike would give its pages away in it.
type headerOnly struct{ http.ResponseWriter }

func (w headerOnly) WriteHeader(status int) {
	w.Header().Del("Content-Length")
	w.ResponseWriter.WriteHeader(status)
}

func (w headerOnly) Write(p []byte) (int, error) {
	w.Header().Del("Content-Length")
	return len(p), nil
}
