package traffic

import (
	"context"
	"net"
	"net/http"
	"time"
)

// errInterrupted is what reads and writes give after a cut. A proxy takes it for
// a client that left, and does not hold it against the upstream.
var errInterrupted = context.Canceled

// expired is a deadline that has passed.
var expired = time.Unix(1, 0)

const interruptInterval = 20 * time.Millisecond

// Cut ends the request, and does not wait for that. It may be called from any
// goroutine, any number of times, before, during or after Serve.
func (x *Watch) Cut() {
	x.mu.Lock()
	defer x.mu.Unlock()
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
	if x.replying {
		x.interruptWrites()
	}
}

// closeTunnel needs mu. Closing a TLS connection can wait for a stalled client.
func (x *Watch) closeTunnel() {
	_ = x.hijacked.SetDeadline(expired)
	go x.hijacked.Close()
}

// interruptWrites needs mu. It goes beneath Caddy's idle timeout, which is not
// safe for other goroutines, and so must repeat: that timeout moves the deadline
// before each piece of a long write. On HTTP/2, once resets the stream for good.
func (x *Watch) interruptWrites() {
	_ = http.NewResponseController(innermost(x.writer.ResponseWriter)).SetWriteDeadline(expired)
	if x.protocol == 2 {
		return
	}
	time.AfterFunc(interruptInterval, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.serving {
			x.interruptWrites()
		}
	})
}

func innermost(w http.ResponseWriter) http.ResponseWriter {
	for {
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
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
	x.replying = !x.cut.Load()
	return x.replying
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
