package gate

import (
	"errors"
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// A control request for a later gate cannot be handed to Caddy's next handler,
// which would take it to the app if no such gate came. So the routes after a gate
// are followed here, and only through handlers that are known to serve nothing.
var (
	// preparing handlers change what a later gate sees, and so are run.
	preparing = []string{"authentication", "headers", "map", "rewrite", "vars"}
	// unrelated handlers only work on bodies, replies or logs.
	unrelated = []string{"encode", "intercept", "log_append", "push", "request_body", "templates", "timeouts", "tracing"}
)

// errAnswered says that a handler on the way, such as a login, has replied.
var errAnswered = errors.New("the request has been answered")

// eachLaterGate offers the request to the gates that would follow this one,
// until one is the gate that was looked for.
func (g *Gate) eachLaterGate(w http.ResponseWriter, r *http.Request, offer func(*Gate, *http.Request) (found bool, err error)) error {
	server, ok := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if !ok {
		return nil
	}
	walk := routeWalk{from: g, named: server.NamedRoutes, writer: w, request: r, offer: offer}
	_, err := walk.routes(server.Routes)
	return err
}

type routeWalk struct {
	// from is nil once the walk has reached that gate.
	from    *Gate
	named   map[string]*caddyhttp.Route
	writer  http.ResponseWriter
	request *http.Request
	offer   func(*Gate, *http.Request) (bool, error)
	// groups has the groups of exclusive routes of which one has been taken.
	groups []string
}

func (walk *routeWalk) routes(routes caddyhttp.RouteList) (done bool, err error) {
	for _, route := range routes {
		taken, err := walk.takes(route)
		if err != nil {
			return true, err
		} else if !taken {
			continue
		}
		walk.groups = append(walk.groups, route.Group)
		for _, handler := range route.Handlers {
			if done, err := walk.handler(handler); done || err != nil {
				return true, err
			}
		}
		if route.Terminal {
			return true, nil
		}
	}
	return false, nil
}

func (walk *routeWalk) takes(route caddyhttp.Route) (bool, error) {
	switch {
	case walk.from != nil && contains(route, walk.isFrom):
		return true, nil
	case walk.from != nil && !contains(route, walk.invokesFrom):
		// Several routes can invoke one gate, so for those the matchers decide.
		return false, nil
	case route.Group != "" && slices.Contains(walk.groups, route.Group):
		return false, nil
	}
	return route.MatcherSets.AnyMatchWithError(walk.request)
}

func contains(route caddyhttp.Route, wanted func(caddyhttp.MiddlewareHandler) bool) bool {
	return slices.ContainsFunc(route.Handlers, func(handler caddyhttp.MiddlewareHandler) bool {
		if subroute, ok := handler.(*caddyhttp.Subroute); ok {
			return slices.ContainsFunc(subroute.Routes, func(inner caddyhttp.Route) bool { return contains(inner, wanted) })
		}
		return wanted(handler)
	})
}

func (walk *routeWalk) isFrom(handler caddyhttp.MiddlewareHandler) bool {
	g, _ := handler.(*Gate)
	return g == walk.from
}

func (walk *routeWalk) invokesFrom(handler caddyhttp.MiddlewareHandler) bool {
	route := walk.invoked(handler)
	return route != nil && contains(*route, walk.isFrom)
}

// invoked returns the named route that the handler runs, if any.
func (walk *routeWalk) invoked(handler caddyhttp.MiddlewareHandler) *caddyhttp.Route {
	if invoke, ok := handler.(*caddyhttp.Invoke); ok {
		return walk.named[invoke.Name]
	}
	return nil
}

func (walk *routeWalk) handler(handler caddyhttp.MiddlewareHandler) (done bool, err error) {
	if subroute, ok := handler.(*caddyhttp.Subroute); ok {
		return walk.routes(subroute.Routes)
	}
	if route := walk.invoked(handler); route != nil && (walk.from == nil || walk.invokesFrom(handler)) {
		return walk.routes(caddyhttp.RouteList{*route})
	}
	g, isGate := handler.(*Gate)
	switch name := caddy.GetModuleName(handler); {
	case walk.from != nil:
		if g == walk.from {
			walk.from = nil
		}
		return false, nil
	case isGate:
		return walk.offer(g, walk.request)
	case slices.Contains(preparing, name) || isForwardAuth(handler):
		return walk.prepare(handler)
	default:
		return !slices.Contains(unrelated, name), nil
	}
}

// isForwardAuth recognises the proxy that the directive expands to, which asks a
// fixed URI about the request instead of passing it on.
func isForwardAuth(handler caddyhttp.MiddlewareHandler) bool {
	proxy, ok := handler.(*reverseproxy.Handler)
	return ok && len(proxy.HandleResponse) > 0 &&
		proxy.Rewrite != nil && proxy.Rewrite.Method == http.MethodGet && proxy.Rewrite.URI != "" &&
		proxy.Headers != nil && proxy.Headers.Request != nil && proxy.Headers.Request.Set.Get("X-Forwarded-Uri") != ""
}

func (walk *routeWalk) prepare(handler caddyhttp.MiddlewareHandler) (done bool, err error) {
	passed := false
	err = handler.ServeHTTP(walk.writer, walk.request, caddyhttp.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) error {
		walk.request, passed = r, true
		return nil
	}))
	if err == nil && !passed {
		err = errAnswered
	}
	return err != nil, err
}
