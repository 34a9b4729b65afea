package routes

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

// The questions in this file are about another URL than the request's own, from the same client.

// Gates lists all the gates of the server.
func (p Position) Gates(r *http.Request) (gates []Gate) {
	for n := range p.around(r).whole.handlers() {
		if gate, ok := n.handler.(Gate); ok {
			gates = append(gates, gate)
		}
	}
	return gates
}

// LeadsToGate reports whether a request for a path would meet a gate before anything could answer it.
func (p Position) LeadsToGate(r *http.Request, method string, target *url.URL) (met bool) {
	around := p.around(r)
	w := walk{request: requestFor(nil, r, method, target)}
	w.through(around.whole, func(n node) bool {
		if rewriter, ok := n.handler.(*rewrite.Rewrite); ok {
			rewriter.Rewrite(w.request, replacerOf(w.request))
		}
		met = is[Gate](n)
		return !met && (n.kind == neutral || n.kind == preparing || around.hasPassed(n))
	})
	return met
}

// FollowPage is Follow for a browser's GET of a page, from the first of the server's routes on.
func (p Position) FollowPage(reply http.ResponseWriter, r *http.Request, page *url.URL, offer func(Gate, *http.Request) bool) (answered bool, err error) {
	around := p.around(r)
	w := walk{request: requestFor(reply, r, http.MethodGet, page)}
	w.request.Header.Set("Accept", "text/html")
	return w.follow(around.whole.through(is[Gate]), reply, around.hasPassed, offer)
}

// hasPassed reports whether every request that gets to the spot has come through the
// handler. Nothing is known of another module's handler, but this client need not meet it twice.
func (s *surroundings) hasPassed(n node) bool {
	return is[*caddyhttp.Subroute](n) || slices.ContainsFunc(s.before, func(earlier node) bool { return earlier.handler == n.handler })
}

// requestFor returns a request as it would arrive at the server, with the headers that r has now.
func requestFor(reply http.ResponseWriter, r *http.Request, method string, target *url.URL) *http.Request {
	other := r.Clone(r.Context())
	other.Method, other.URL, other.RequestURI = method, new(*target), target.RequestURI()
	other.Body, other.ContentLength = http.NoBody, 0
	server, _ := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	repl := caddy.NewReplacer()
	other = caddyhttp.PrepareRequest(other, repl, reply, server)
	// A handler that is not run again may have named the user.
	repl.Map(replacerOf(r).Get)
	return other
}
