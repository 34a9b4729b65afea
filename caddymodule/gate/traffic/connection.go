package traffic

import (
	"context"
	"net"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// connection is a client's connection, and the way to cancel the context of its requests.
//
// HTTP/1 has one request at a time on a connection, so a cut can cancel the connection's context.
// The many requests that are never cut then need no context of their own.
type connection struct {
	net.Conn
	cancel context.CancelFunc
}

type connectionKey struct{}

// Provision lets a cut reach the connections of the server that ctx is provisioning.
func Provision(ctx caddy.Context) {
	if server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); ok {
		server.RegisterConnContext(withConnection)
	}
}

func withConnection(ctx context.Context, conn net.Conn) context.Context {
	if ctx.Value(connectionKey{}) != nil {
		return ctx // Each of the server's gates registers this.
	}
	// Nothing outlives the connection and holds on to this context, so only a cut need cancel it.
	ctx, cancel := context.WithCancel(ctx)
	return context.WithValue(ctx, connectionKey{}, &connection{conn, cancel})
}

// ownConnection returns the request's connection, or nil if other requests may share it.
func ownConnection(r *http.Request) (own *connection) {
	if r.ProtoMajor == 1 {
		own, _ = r.Context().Value(connectionKey{}).(*connection)
	}
	return own
}
