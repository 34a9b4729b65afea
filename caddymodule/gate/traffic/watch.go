// Package traffic watches a request on its way through a gate: it tells when
// the app answers and when the client speaks on a stream, and can end the request.
package traffic

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// ErrCut is Serve's result when the request was cut before its reply began. The
// response is as Serve found it, so the caller can write a refusal. The request
// has no body any more.
var ErrCut = errors.New("the request was cut before its reply began")

// Listener is told what happens to a request. Its methods may block briefly and
// may call Cut. None is called after Serve returns.
type Listener interface {
	// Answered is called once, just before the app's final status goes out. It is
	// not called if the handler fails, or the request is cut, before that.
	Answered(status int)
	// Streaming is called once, after Answered, if the reply is a WebSocket,
	// another upgrade or an event stream.
	Streaming()
	// Heard is called, after Streaming and on any goroutine, when the client
	// sends part of a WebSocket data frame, or anything on another upgrade.
	Heard()
}

// Watch watches one request, and is never reused. The zero value is ready. It
// holds all its parts by value, so watching a plain request allocates nothing.
type Watch struct {
	listener Listener
	request  *http.Request
	ctx      lazyContext
	writer   writer
	body     body

	// mu orders Cut with the stages of the request. cut is also read without it.
	mu       sync.Mutex
	cut      atomic.Bool
	hijacked net.Conn
	serving  bool
	replying bool
	// refusing says that a later gate was cut, and answers in the app's place.
	refusing bool

	// hearing is held during Heard, which Serve waits for and Cut does not.
	hearing   sync.Mutex
	listening bool

	// protocol is the request's major HTTP version.
	protocol uint8
}

// Serve passes the request to next. If the request is cut, Serve returns ErrCut
// or, once the reply has begun, panics with http.ErrAbortHandler so that the reply
// cannot look complete.
//
// Serve changes r's context and body in place, so no other goroutine may be
// reading r. Caddy's placeholders keep the pointer r: with a copy, they would miss
// a later handler's rewrites, and the request body placeholder would eat the body.
func (x *Watch) Serve(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, l Listener) (err error) {
	earlier := make(headerSnapshot, 0, usualHeaders).with(w.Header())
	x.begin(w, r, l)
	defer func() {
		ending := x.end()
		if ending == intact {
			return
		}
		// A proxy aborts a reply that it believes it has begun.
		if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			panic(p)
		}
		switch ending {
		case cutUnanswered:
			x.announceRefusal()
			x.prepareRefusal(earlier)
			err = ErrCut
		case cutTunnel:
			err = nil
		default:
			panic(http.ErrAbortHandler)
		}
	}()
	if x.cut.Load() {
		return ErrCut
	}
	err = next.ServeHTTP(&x.writer, r)
	if err == nil && !x.writer.answered && !x.cut.Load() {
		l.Answered(http.StatusOK)
	}
	return err
}

// ReplyHeader returns the header of the reply. It is for a Listener's Answered.
func (x *Watch) ReplyHeader() http.Header { return x.writer.Header() }

func (x *Watch) begin(w http.ResponseWriter, r *http.Request, l Listener) {
	x.listener, x.request, x.protocol = l, r, uint8(r.ProtoMajor)
	x.writer.watch, x.writer.ResponseWriter = x, w
	x.writer.connect = r.Method == http.MethodConnect
	x.ctx.Context = r.Context()
	*r = *r.WithContext(&x.ctx)
	if r.Body != nil && (r.ContentLength != 0 || x.writer.connect) {
		x.body.wrap(x, r)
	}
	x.mu.Lock()
	x.serving = true
	x.mu.Unlock()
}

type outcome int

const (
	intact outcome = iota
	cutUnanswered
	cutReply
	cutTunnel
)

// end puts the request beyond the reach of Cut and Heard.
func (x *Watch) end() outcome {
	if x.writer.streaming {
		x.listen(false)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.serving = false
	switch {
	case !x.cut.Load():
		return intact
	case x.hijacked != nil:
		return cutTunnel
	case x.replying:
		return cutReply
	}
	return cutUnanswered
}

// prepareRefusal undoes what the app and the cut did to the request and response.
func (x *Watch) prepareRefusal(earlier headerSnapshot) {
	header, ctx := x.writer.Header(), x.ctx.Context
	earlier.restore(header)
	if x.protocol == 1 && x.body.present() {
		// An interrupted read spoils an HTTP/1 connection and cancels its context.
		// Closing also keeps the refusal from waiting for the rest of the upload.
		header.Set("Connection", "close")
		ctx = context.WithoutCancel(ctx)
	}
	*x.request = *x.request.WithContext(ctx)
	// What is left of an upload would only fail an error route that proxies.
	x.request.Body, x.request.ContentLength = http.NoBody, 0
}

func (x *Watch) listen(on bool) {
	x.hearing.Lock()
	defer x.hearing.Unlock()
	x.listening = on
}

func (x *Watch) heard() {
	x.hearing.Lock()
	defer x.hearing.Unlock()
	if x.listening {
		x.listener.Heard()
	}
}
