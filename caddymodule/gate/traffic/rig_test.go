package traffic

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
)

// patience bounds every wait. Only a fault reaches it.
const patience = 30 * time.Second

// aborted stands for Serve's panic with http.ErrAbortHandler.
var aborted = http.ErrAbortHandler

// watched is one request's Watch, and a record of what it reported.
type watched struct {
	Watch
	onAnswer func()
	heards   atomic.Int32
	result   chan error

	eventsMu sync.Mutex
	events   []string
}

func newWatched() *watched { return &watched{result: make(chan error, 1)} }

func (x *watched) record(event string) {
	x.eventsMu.Lock()
	defer x.eventsMu.Unlock()
	x.events = append(x.events, event)
}

func (x *watched) Answered(status int) {
	x.record(fmt.Sprint(status))
	if x.onAnswer != nil {
		x.onAnswer()
	}
}

func (x *watched) Streaming() { x.record("streaming") }

func (x *watched) Heard() { x.heards.Add(1) }

// before puts the Watch in front of app, and refuses a cut request as a gate does.
func (x *watched) before(app caddyhttp.HandlerFunc) caddyhttp.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) error {
		result := aborted
		defer func() { x.result <- result }()
		if result = x.Serve(w, r, app, x); !errors.Is(result, ErrCut) {
			return result
		}
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			return err
		}
		if err := r.Context().Err(); err != nil {
			return err
		}
		http.Error(w, "refused", http.StatusTooManyRequests)
		return nil
	}
}

// expect waits for Serve to end.
func (x *watched) expect(t *testing.T, result error, events ...string) {
	t.Helper()
	if got := await(t, x.result); !errors.Is(got, result) {
		t.Errorf("Serve gave %v, want %v", got, result)
	}
	x.eventsMu.Lock()
	defer x.eventsMu.Unlock()
	if !slices.Equal(x.events, events) {
		t.Errorf("got the events %q, want %q", x.events, events)
	}
}

func await[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("gave up waiting")
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site serves a handler at "/" as Caddy would, and an empty page at "/other".
type site struct {
	*httptest.Server
	t           *testing.T
	connections atomic.Int32
}

// protocol is a way to reach a site.
type protocol struct{ tls, http2 bool }

var (
	plainHTTP1 = protocol{}
	http1      = protocol{tls: true}
	http2      = protocol{tls: true, http2: true}
)

func eachProtocol(t *testing.T, test func(*testing.T, protocol)) {
	t.Helper()
	for name, p := range map[string]protocol{"HTTP1": plainHTTP1, "HTTPS1": http1, "HTTP2": http2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

func (p protocol) serve(t *testing.T, handler caddyhttp.HandlerFunc) *site {
	s := &site{t: t}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/other" {
			check(t, r.Context().Err())
		} else if err := withIdleTimeouts(w, r, handler); err != nil {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	s.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		s.connections.Add(1)
		return withConn(ctx, conn)
	}
	if s.EnableHTTP2 = p.http2; p.tls {
		s.StartTLS()
	} else {
		s.Start()
	}
	s.Client().Timeout = patience
	t.Cleanup(s.Close)
	return s
}

// withIdleTimeouts adds what Caddy's server puts around every handler. It keeps
// moving the write deadline, which a cut has to overcome.
func withIdleTimeouts(w http.ResponseWriter, r *http.Request, handler caddyhttp.HandlerFunc) error {
	writer := &caddyhttp.IdleTimeoutWriter{
		ResponseWriterWrapper: &caddyhttp.ResponseWriterWrapper{ResponseWriter: w},
		Ctrl:                  http.NewResponseController(w),
		Deadline:              caddyhttp.IdleDeadline{Timeout: time.Hour},
		Logger:                zap.NewNop(),
		ClearBetweenWrites:    r.ProtoMajor == 2,
	}
	defer writer.HandlerDone()
	return handler(writer, r.WithContext(r.Context()))
}

// send makes a request, and returns once the reply's header is in.
func (s *site) send(path string, upload io.Reader) reply {
	s.t.Helper()
	response, err := s.Client().Post(s.URL+path, "", upload)
	check(s.t, err)
	s.t.Cleanup(func() { response.Body.Close() })
	return reply{response, s.t}
}

type reply struct {
	*http.Response
	t *testing.T
}

func (r reply) expect(status int, body string) {
	r.t.Helper()
	if got, err := io.ReadAll(r.Body); err != nil || r.StatusCode != status || string(got) != body {
		r.t.Fatalf("got %d %.80q and %v, want %d %.80q", r.StatusCode, got, err, status, body)
	}
}

func (r reply) expectRefusal() {
	r.t.Helper()
	r.expect(http.StatusTooManyRequests, "refused\n")
}

func (r reply) expectBroken() {
	r.t.Helper()
	if n, err := io.Copy(io.Discard, r.Body); err == nil || errors.Is(err, context.DeadlineExceeded) {
		r.t.Fatalf("the reply ended with %v after %d bytes, want it broken off", err, n)
	}
}

// upgrade asks a plain site for a tunnel, and sends early along with the request.
func (s *site) upgrade(protocol string, early []byte) (*net.TCPConn, *bufio.Reader) {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.Listener.Addr().String())
	check(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	check(s.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: app\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n%s", protocol, early)
	check(s.t, err)
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, nil)
	check(s.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		s.t.Fatalf("got %s", response.Status)
	}
	return conn.(*net.TCPConn), reader
}

// endless is a source that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func flush(w http.ResponseWriter) error { return http.NewResponseController(w).Flush() }

func write(w io.Writer, text string) error {
	_, err := io.WriteString(w, text)
	return err
}
