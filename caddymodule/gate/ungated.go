package gate

import (
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// exit is a route after a gate in its block, no later than the last that serves
// the API or the dashboard. Caddy orders handle_path after gates, but an operator
// must reach those two without a seat.
type exit struct {
	matchers caddyhttp.MatcherSets
	// ungated is false if the route might reach the app, or change the request.
	ungated bool
}

// leadsPastGates reports whether the request is certain to end at such a handler.
func (g *Gate) leadsPastGates(r *http.Request) bool {
	for _, route := range g.surroundingsOf(r).exits {
		if match, err := route.matchers.AnyMatchWithError(r); match || err != nil {
			return route.ungated && err == nil
		}
	}
	return false
}

// routesAround splits the gate's block. What is after starts with the rest of its route.
func routesAround(g *Gate, routes caddyhttp.RouteList) (before, after caddyhttp.RouteList) {
	for i, route := range routes {
		for j, handler := range route.Handlers {
			if other, _ := handler.(*Gate); other == g && !route.Terminal && route.Group == "" {
				return routes[:i], append(caddyhttp.RouteList{{Handlers: route.Handlers[j+1:]}}, routes[i+1:]...)
			}
			if subroute, ok := handler.(*caddyhttp.Subroute); ok {
				if before, after = routesAround(g, subroute.Routes); after != nil {
					return before, after
				}
			}
		}
	}
	return nil, nil
}

func exitsAmong(before, after caddyhttp.RouteList) (found []exit) {
	last := 0
	for _, route := range after {
		if route.Group == "" && !route.Terminal && !slices.ContainsFunc(route.Handlers, matters) {
			continue
		}
		ungated, _ := endsUngated(route.Handlers)
		// Caddy skips this route if the request took another of its group before the gate.
		if route.Group != "" && slices.ContainsFunc(before, func(other caddyhttp.Route) bool { return other.Group == route.Group }) {
			ungated = false
		}
		if found = append(found, exit{route.MatcherSets, ungated}); ungated {
			last = len(found)
		}
	}
	return found[:last]
}

// matters is false for a handler that neither serves nor changes a request.
func matters(handler caddyhttp.MiddlewareHandler) bool {
	_, isGate := handler.(*Gate)
	return !isGate && !slices.Contains(unrelated, caddy.GetModuleName(handler))
}

// endsUngated reports whether every request that enters the handlers and is not
// turned away gets to an ungated one, and whether none can reach anything else.
func endsUngated(handlers []caddyhttp.MiddlewareHandler) (ungated, safe bool) {
	for _, handler := range handlers {
		switch handler := handler.(type) {
		case host.Ungated:
			return true, true
		case *caddyhttp.Subroute:
			for _, route := range handler.Routes {
				ungated, safe := endsUngated(route.Handlers)
				if !safe || handler.Errors != nil || route.Terminal && !ungated || route.Group != "" && ungated {
					return false, false
				} else if ungated && len(route.MatcherSets) == 0 {
					return true, true
				}
			}
		default:
			if matters(handler) && !slices.Contains(preparing, caddy.GetModuleName(handler)) {
				return false, false
			}
		}
	}
	return false, true
}
