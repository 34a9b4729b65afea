package gate

import (
	"net/http"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/node/trail"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/inject"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/presence"
)

// kindOf describes a request for `caddy arcs why`. It leaves out the query, which may hold a secret,
// and what follows a semicolon, where Java apps put the session's ID.
func (p *passage) kindOf(r *http.Request) trail.Kind {
	path := originalURL(r).Path
	if semicolon := strings.IndexByte(path, ';'); semicolon >= 0 {
		path = path[:semicolon+1]
	}
	return trail.Kind{Method: r.Method, Path: path, Passive: p.passive, Page: inject.OpensPage(r)}
}

// noteStream is for a seated request that turns out to stay open.
func (p *passage) noteStream() {
	r := p.stack.request
	if leases, err := p.gate.app.Node(r.Context()); err == nil && p.seated && p.stream.Load() == nil {
		p.stream.Store(leases.Trails.Open(p.key(), p.onSeat.Fence, p.kindOf(r), presence.IsSocket(r)))
	}
}
