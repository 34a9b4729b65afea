package routes

import (
	"net/http"
	"slices"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Position is where one handler stands among its server's routes. It reads them
// at the first question, since they are not all loaded when the handler is.
type Position struct {
	surroundings func() []surroundings
}

// surroundings has what the questions need to know about one spot.
type surroundings struct {
	spot
	rewrites     earlierRewrites
	loginHeaders []loginHeader
	// toUngated and toGates are the nodes after the spot, as far as the last
	// Ungated handler or Gate. Usually both are empty, and so cost nothing.
	toUngated, toGates tree
	laterGates         []Gate
	// whole is all the server's routes.
	whole tree
}

// Locate returns the position of the handler that ctx is provisioning.
func Locate(ctx caddy.Context, handler caddyhttp.MiddlewareHandler) Position {
	server, _ := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	return Position{sync.OnceValue(func() (all []surroundings) {
		var whole tree
		if server != nil {
			whole = treeOf(server)
		}
		for _, s := range spotsOf(handler, whole) {
			around := surroundings{spot: s, whole: whole, rewrites: rewritesIn(s.before)}
			if _, ok := handler.(Reader); ok {
				around.loginHeaders = s.loginHeaders(s.readings())
			}
			around.toUngated, around.toGates = s.after.through(is[Ungated]), s.after.through(is[Gate])
			for n := range around.toGates.handlers() {
				if gate, ok := n.handler.(Gate); ok {
					around.laterGates = append(around.laterGates, gate)
				}
			}
			all = append(all, around)
		}
		return all
	})}
}

// spotsOf returns at least one spot.
func spotsOf(handler caddyhttp.MiddlewareHandler, whole tree) []spot {
	if found := whole.spots(func(n node) bool { return handler == n.handler }, spot{}); found != nil {
		return found
	}
	// The handler deals with errors or with a proxy's replies, so any route may have run.
	return []spot{{handler: handler, before: whole}}
}

// around returns the surroundings that the request came through. If several
// routes invoke the handler, their matchers tell which it was.
func (p Position) around(r *http.Request) *surroundings {
	all := p.surroundings()
	if len(all) == 1 {
		return &all[0]
	}
	i := slices.IndexFunc(all, func(s surroundings) bool { return earlierRewrites{}.entered(r, s.blocks) })
	return &all[max(i, 0)]
}

// Variable is one line of a vars directive.
type Variable struct{ Name, Value string }

// Variables lists the lines that may have run before the handler, in their order.
func (p Position) Variables() (lines []Variable) {
	for _, around := range p.surroundings() {
		for n := range around.before.handlers() {
			lines = append(lines, variablesOf(n.handler)...)
		}
	}
	return lines
}

func variablesOf(handler caddyhttp.MiddlewareHandler) (lines []Variable) {
	if vars, ok := handler.(*caddyhttp.VarsMiddleware); ok {
		for name, value := range *vars {
			lines = append(lines, Variable{name, caddy.ToString(value)})
		}
	}
	return lines
}
