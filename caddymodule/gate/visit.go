package gate

import (
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/traffic"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/visitor"
)

const (
	stackVar   = "arcs.gates"
	visitorKey = "arcs.visitor"
)

// visit is one request at one gate. It holds all that the request needs, so
// that they share an allocation.
type visit struct {
	gate    *Gate
	enter   arcs.Command
	passage engine.Passage
	watch   traffic.Watch
	// releases says that the request gives the seat up if it succeeds.
	releases bool
	passive  bool
	seated   bool
	position int

	stack   *stack
	earlier *visit
	// ownStack is the stack if this is the request's first gate.
	ownStack stack
}

// stack is what the gates of one request share.
type stack struct {
	request *http.Request
	repl    *caddy.Replacer
	// latest is the last visit that has a user.
	latest     *visit
	loggingOut bool
}

func (g *Gate) newVisit(r *http.Request) *visit {
	v := &visit{gate: g, enter: g.enter}
	ctx := r.Context()
	if shared, stacked := caddyhttp.GetVar(ctx, stackVar).(*stack); stacked {
		v.stack, v.earlier = shared, shared.latest
		return v
	}
	v.ownStack = stack{request: r, repl: ctx.Value(caddy.ReplacerCtxKey).(*caddy.Replacer)}
	v.stack = &v.ownStack
	caddyhttp.SetVar(ctx, stackVar, v.stack)
	v.stack.repl.Map(v.stack.placeholder)
	return v
}

// placeholder is a caddy.ReplacerFunc.
func (s *stack) placeholder(key string) (any, bool) {
	v := s.latest
	switch {
	case key == visitorKey:
		return visitor.ID(s.request)
	case v == nil:
	case key == "arcs.user":
		return v.enter.User, true
	case key == "arcs.resource" && v.enter.Resource != "":
		return v.enter.Resource, true
	case key == "arcs.seat" && v.seated:
		return v.passage.Seat, true
	case key == "arcs.fence" && v.seated:
		return v.passage.Fence, true
	case key == "arcs.position" && v.position > 0:
		return v.position, true
	}
	return nil, false
}

// String keeps the stack's insides out of {vars.*} and logs.
func (*stack) String() string { return "" }

// retreat undoes the grants that earlier gates made for this request.
func (v *visit) retreat() {
	for earlier := v.earlier; earlier != nil; earlier = earlier.earlier {
		earlier.releases = false
		earlier.passage.Retreat()
	}
}
