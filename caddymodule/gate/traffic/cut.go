package traffic

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// errInterrupted is what reads and writes give after a cut. A proxy takes it for
// a client that left, and does not hold it against the upstream.
var errInterrupted = context.Canceled

// expired is a deadline that has passed.
var expired = time.Unix(1, 0)

// A cut is followed up at this interval, and after this many rounds the client
// is dropped without waiting for the handler.
const (
	followUpInterval = 20 * time.Millisecond
	patientRounds    = 35
)

// Cut ends the request, and does not wait for that. It may be called from any
// goroutine, any number of times, before, during or after Serve.
func (x *Watch) Cut() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.refusing {
		x.cutAfterGrace()
	} else {
		x.cutNow()
	}
}

// cutNow needs mu.
func (x *Watch) cutNow() {
	if x.cut.Swap(true) || !x.serving {
		return
	}
	x.ctx.cancel()
	if x.hijacked != nil {
		x.closeTunnel()
	} else if x.body.unfinished() {
		// A writer without deadlines has no connection to wait for.
		_ = http.NewResponseController(x.writer.ResponseWriter).SetReadDeadline(expired)
	}
	x.followUp(0)
}

// closeTunnel needs mu. Closing a TLS connection can wait for a stalled client.
func (x *Watch) closeTunnel() {
	_ = x.hijacked.SetDeadline(expired)
	go x.hijacked.Close()
}

// followUp needs mu, and repeats until Serve returns.
func (x *Watch) followUp(round int) {
	if round == patientRounds {
		x.dropClient()
	}
	// Caddy's idle timeout is not safe for other goroutines, so this goes beneath
	// it, and must repeat: it moves the deadline before each piece of a long write.
	if x.replying {
		_ = http.NewResponseController(innermost(x.writer.ResponseWriter)).SetWriteDeadline(expired)
		if x.protocol == 2 {
			return // That has reset the stream.
		}
	}
	time.AfterFunc(followUpInterval, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.serving {
			x.followUp(round + 1)
		}
	})
}

// dropClient needs mu. It is for handlers that ignore their context while they
// wait, as FastCGI does. It is then too late for a refusal.
func (x *Watch) dropClient() {
	x.replying = true
	if conn, ok := x.ctx.Value(connKey{}).(net.Conn); ok && x.protocol == 1 {
		go conn.Close()
	}
}

type connKey struct{}

// Provision lets a cut close the HTTP/1 connections of the server that ctx is
// provisioning, which it needs only when a handler is stuck.
func Provision(ctx caddy.Context) {
	if server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); ok {
		server.RegisterConnContext(withConn)
	}
}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	if ctx.Value(connKey{}) != nil {
		return ctx // Each of the server's gates registers this.
	}
	return context.WithValue(ctx, connKey{}, conn)
}

func innermost(w http.ResponseWriter) http.ResponseWriter {
	for {
		wrapper, ok := w.(unwrapper)
		if !ok {
			return w
		}
		w = wrapper.Unwrap()
	}
}

// beginReply reports whether the reply may go out. After it, a cut aborts.
func (x *Watch) beginReply() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.cut.Load() || x.isCutOutside() {
		return false
	}
	x.replying = true
	return true
}

// beginTunnel reports whether conn may be used. After it, a cut closes conn.
func (x *Watch) beginTunnel(conn net.Conn) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.hijacked = conn
	if x.cut.Load() {
		x.closeTunnel()
		return false
	}
	return true
}
