package whoami

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

var byHeader = Source{URL: "http://app/me?secret=hush", Header: "X-User"}

// rig is a client whose app is reached through pipes, so it works in a synctest
// bubble.
type rig struct {
	*Client
	t             testing.TB
	asked, errors atomic.Int32
	heldUp        time.Duration
	logs          *observer.ObservedLogs
}

type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.UnixAddr{} }

func newRig(t testing.TB, app http.HandlerFunc, sources ...Source) *rig {
	t.Helper()
	return newRigWith(t, app, Config{Sources: sources})
}

func newRigWith(t testing.TB, app http.HandlerFunc, config Config) *rig {
	t.Helper()
	core, logs := observer.New(zap.InfoLevel)
	r := &rig{t: t, logs: logs}
	client, err := New(config, zap.New(core), func(bool) { r.errors.Add(1) })
	if err != nil {
		t.Fatal(err)
	}
	r.Client = client
	listener := make(pipeListener)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.asked.Add(1)
		app(w, request)
	})}
	go func() { _ = server.Serve(listener) }()
	client.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		listener <- far
		return near, nil
	}
	t.Cleanup(func() { client.Close(); server.Close() })
	return r
}

// request takes header names and values in turn.
func request(headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "http://site.test/page", nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	return r
}

// nameFromCookie is an app whose cookie "user" is the name.
func nameFromCookie(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie("user"); err == nil {
		w.Header().Set("X-User", cookie.Value)
	} else {
		w.WriteHeader(http.StatusUnauthorized)
	}
}

func (r *rig) expect(request *http.Request, want string) {
	r.t.Helper()
	if got, err := r.User(request); got != want || err != nil {
		r.t.Errorf("%v: got %q (error: %v), want %q", request.Header, got, err, want)
	}
}

func (r *rig) expectAsked(want int32) {
	r.t.Helper()
	if got := r.asked.Load(); got != want {
		r.t.Errorf("the app was asked %d times, want %d", got, want)
	}
}

func (r *rig) User(request *http.Request) (string, error) {
	identity, err := r.Identify(httptest.NewRecorder(), request)
	return identity.User, err
}

// click takes a request to the app as a gate does, and waits for any question that follows.
func (r *rig) click(request *http.Request, want string, app http.HandlerFunc) http.Header {
	r.t.Helper()
	w, began := httptest.NewRecorder(), time.Now()
	next := r.WatchSignIn(request, caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		app(w, r)
		return nil
	}), func(_ *http.Request, reply http.Header, cookie string) { reply.Add("Set-Cookie", cookie+"=1") })
	identity, err := r.Identify(w, request)
	if identity.Old {
		next = r.Recheck(next)
	}
	if err = errors.Join(err, next.ServeHTTP(w, request)); err != nil || identity.User != want {
		r.t.Errorf("%s %v: got %q (error: %v), want %q", request.RequestURI, request.Header, identity.User, err, want)
	}
	r.heldUp += time.Since(began)
	synctest.Wait()
	return w.Header()
}

func anyPage(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }
