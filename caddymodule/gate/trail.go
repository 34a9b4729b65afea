package gate

import (
	"net/http"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/trail"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/inject"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/presence"
)

func (v *visit) key() arcs.Key {
	return arcs.Key{Application: v.gate.enter.Application, User: v.user, Resource: v.resource}
}

// kindOf describes a request for `caddy arcs why`. It leaves out the query, which may hold a secret,
// and what follows a semicolon, where Java apps put the session's ID.
func (v *visit) kindOf(r *http.Request) trail.Kind {
	path := originalURL(r).Path
	if semicolon := strings.IndexByte(path, ';'); semicolon >= 0 {
		path = path[:semicolon+1]
	}
	return trail.Kind{Method: r.Method, Path: path, Passive: v.passive, Page: inject.OpensPage(r)}
}

// noteStream is for a seated request that turns out to stay open.
func (v *visit) noteStream() {
	r := v.stack.request
	if leases, err := v.gate.app.Node(r.Context()); err == nil && v.seated && v.stream.Load() == nil {
		v.stream.Store(leases.Trails.Open(v.key(), v.onSeat.Fence, v.kindOf(r), presence.IsSocket(r)))
	}
}

// leave ends a seated request.
func (v *visit) leave() {
	v.onSeat.Leave()
	v.stream.Load().Close()
}
