package api

import (
	"context"
	"net/http"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/protocol"
)

const redacted = "REDACTED"

// tokenGuard keeps a token in a header out of the access and error logs, whichever
// route answers. Caddy copies the headers for those before any handler runs, and
// hides only the ones that it knows. So such a request enters the server a second
// time, and lacks the token until the copy has been made.
type tokenGuard struct {
	server  *caddyhttp.Server
	routes  caddyhttp.RouteList
	compile sync.Once
	chain   caddyhttp.Handler
}

// tokenKey has the header's values in the context of the second entry.
type tokenKey struct{}

// guardTokens puts a tokenGuard around the routes of the server that ctx is
// provisioning. It cannot go before them in the list, since Caddy is still filling
// them in where they are.
func guardTokens(ctx caddy.Context) error {
	server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if !ok || isGuarded(server.Routes) {
		return nil
	}
	guard := &tokenGuard{server: server, routes: server.Routes}
	route := caddyhttp.Route{Handlers: []caddyhttp.MiddlewareHandler{guard}}
	if err := route.ProvisionHandlers(ctx, nil); err != nil {
		return err
	}
	// Added this late it never runs, but shows the routes to gates, which read them.
	route.Handlers = append(route.Handlers, &caddyhttp.Subroute{Routes: guard.routes})
	server.Routes = caddyhttp.RouteList{route}
	return nil
}

func isGuarded(routes caddyhttp.RouteList) (guarded bool) {
	if len(routes) == 1 && len(routes[0].Handlers) > 0 {
		_, guarded = routes[0].Handlers[0].(*tokenGuard)
	}
	return guarded
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (g *tokenGuard) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if sent, hasToken := r.Header[protocol.TokenHeader]; hasToken {
		token, again := r.Context().Value(tokenKey{}).([]string)
		if !again {
			g.enterAgain(w, r, sent)
			return nil
		}
		r.Header[protocol.TokenHeader] = token
	}
	g.compile.Do(func() { g.chain = g.routes.Compile(next) })
	return g.chain.ServeHTTP(w, r)
}

func (g *tokenGuard) enterAgain(w http.ResponseWriter, r *http.Request, token []string) {
	caddyhttp.SetVar(r.Context(), caddyhttp.LogSkipVar, true)
	r.Header.Set(protocol.TokenHeader, redacted)
	w.Header().Del("Alt-Svc") // The server adds it each time.
	g.server.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), tokenKey{}, token)))
}

// hideToken is for a handler in a named route, which is provisioned too late for
// a tokenGuard. It skips the access log's entry, and logs the request in its place.
func (h *Handler) hideToken(r *http.Request) {
	if _, sent := r.Header[protocol.TokenHeader]; !sent || r.Context().Value(tokenKey{}) != nil {
		return
	}
	skipped, _ := caddyhttp.GetVar(r.Context(), caddyhttp.LogSkipVar).(bool)
	caddyhttp.SetVar(r.Context(), caddyhttp.LogSkipVar, true)
	if server, ok := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); ok && server.Logs != nil && !skipped {
		shown := r.Clone(r.Context())
		shown.Header.Set(protocol.TokenHeader, redacted)
		h.logger.Info("request with a token", zap.Object("request", caddyhttp.LoggableHTTPRequest{Request: shown}))
	}
}
