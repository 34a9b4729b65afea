package gate_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	_ "github.com/caddyserver/caddy/v2/modules/logging" // registers the file output

	_ "github.com/caddy-arcs/caddy-arcs/caddymodule" // registers the app
)

const (
	holders = 10_000
	waiters = 100_000
	// batch is how many requests are made ready at once, and then timed.
	batch = 16
	// clients are few enough that nearly every request finds its whoami cached.
	clients = 128
	seats   = `"handler":"arcs_gate","resource":"seats","capacity":"10000"`
)

// site is one handler in a running config that has no listener.
type site struct {
	server  *caddyhttp.Server
	handler caddyhttp.MiddlewareHandler
	// requests has one for each user.
	requests []*http.Request
}

func loadSite(tb testing.TB, handler string, users int) *site {
	tb.Helper()
	directory := tb.TempDir()
	tb.Setenv("XDG_DATA_HOME", directory)
	check(tb, caddy.Load(fmt.Appendf(nil, `{
		"admin":{"disabled":true,"config":{"persist":false}},
		"logging":{"logs":{"default":{"writer":{"output":"file","filename":%q,"roll":false}}}},
		"apps":{"arcs":{"store":{"module":"file","directory":%q}},"http":{"servers":{"site":{"routes":[{"handle":[{%s}]}]}}}}}`,
		filepath.Join(tb.TempDir(), "log"), directory, handler), true))
	tb.Cleanup(func() { check(tb, caddy.Stop()) })
	app, err := caddy.ActiveContext().App("http")
	check(tb, err)

	s := &site{server: app.(*caddyhttp.App).Servers["site"]}
	s.handler = s.server.Routes[0].Handlers[0]
	for n := range users {
		user := fmt.Sprintf("user-%07d", n)
		s.requests = append(s.requests, &http.Request{
			Method: http.MethodGet, ProtoMajor: 1, Host: "example.com", RemoteAddr: "127.0.0.1:1000", Body: http.NoBody,
			URL: &url.URL{Path: "/doc/" + user}, RequestURI: "/doc/" + user,
			Header: http.Header{"X-User": {user}, "X-Number": {"10000"}, "Cookie": {fmt.Sprintf("arcs_visitor=%032x", n)}},
		})
	}
	return s
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// exchange is a request as Caddy and its authentication leave it, and the writer of its reply.
type exchange struct {
	request *http.Request
	header  http.Header
	status  int
}

func (x *exchange) Header() http.Header             { return x.header }
func (x *exchange) WriteHeader(status int)          { x.status = status }
func (*exchange) Write(p []byte) (int, error)       { return len(p), nil }
func (*exchange) WriteString(s string) (int, error) { return len(s), nil }

func (s *site) prepare(n int) *exchange {
	r, repl := s.requests[n%len(s.requests)], caddy.NewReplacer()
	x := &exchange{header: http.Header{"Server": {"Caddy"}}}
	x.request = caddyhttp.PrepareRequest(r.Clone(r.Context()), repl, x, s.server)
	repl.Set("http.auth.user.id", strings.Clone(r.Header.Get("X-User")))
	return x
}

var app = caddyhttp.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) error {
	w.WriteHeader(http.StatusOK)
	return nil
})

func (s *site) serve(tb testing.TB, x *exchange, want int) {
	if err := s.handler.ServeHTTP(x, x.request, app); err != nil || x.status != want {
		tb.Errorf("got the status %d and the error %v, want %d", x.status, err, want)
	}
}

// admit sends each user's first request, many at a time so that they share commits.
func (s *site) admit(tb testing.TB, want int) {
	var next atomic.Int64
	var sending sync.WaitGroup
	for range clients {
		sending.Go(func() {
			for n := int(next.Add(1)); n <= len(s.requests) && !tb.Failed(); n = int(next.Add(1)) {
				s.serve(tb, s.prepare(n), want)
			}
		})
	}
	sending.Wait()
}

// measure keeps its own time, since stopping the benchmark's timer empties the
// allocator's caches. With -cpu 1,2,4, the time is that of a request on one of
// as many cores, so it stays level if the handler scales.
func (s *site) measure(b *testing.B, want int) {
	var spent, served atomic.Int64
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		ready := make([]*exchange, 0, batch)
		for n := rand.N(len(s.requests)); !b.Failed(); {
			for ready = ready[:0]; len(ready) < batch && pb.Next(); n++ {
				ready = append(ready, s.prepare(n))
			}
			began := time.Now()
			for _, x := range ready {
				s.serve(b, x, want)
			}
			spent.Add(int64(time.Since(began)))
			if served.Add(int64(len(ready))); len(ready) < batch {
				return
			}
		}
	})
	b.ReportMetric(float64(spent.Load())/float64(served.Load()), "ns/op")
	b.ReportMetric(s.allocations(b, want), "allocs/request")
}

func (s *site) allocations(tb testing.TB, want int) float64 {
	const runs = 100
	n := 0
	next := func() *exchange { n++; return s.prepare(n) }
	return testing.AllocsPerRun(runs, func() { s.serve(tb, next(), want) }) - testing.AllocsPerRun(runs, func() { next() })
}

// holderCases are handlers at which every user gets a seat.
var holderCases = []struct{ name, handler string }{
	{"default", seats},
	{"header", seats + `,"user":"{http.request.header.X-User}"`},
	{"visitor", seats + `,"user":"{arcs.visitor}"`},
	{"resource", `"handler":"arcs_gate","resource":"doc:{http.request.uri.path.1}","capacity":"1"`},
	{"capacity", `"handler":"arcs_gate","resource":"seats","capacity":"{http.request.header.X-Number}"`},
	{"priority", seats + `,"priority":"{http.request.header.X-Number}"`},
	{"fold_case", seats + `,"fold_case":true`},
	{"passive", seats + `,"passive":[{"path":["/poll"]}]`},
	{"logout", seats + `,"logout":[{"path":["/logout"]}]`},
	{"release", seats + `,"release":[{"method":["POST"]}]`},
	{"allow", seats + `,"when_full":"allow"`},
	{"others", seats + `,"max_hold":"2h","takeover":true,"show_holders":true,"fail_open":true`},
}

func BenchmarkHolder(b *testing.B) {
	for _, c := range holderCases {
		b.Run(c.name, func(b *testing.B) {
			s := loadSite(b, c.handler, holders)
			s.admit(b, http.StatusOK)
			s.measure(b, http.StatusOK)
		})
	}
}

func BenchmarkCachedWhoami(b *testing.B) {
	whoami := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-User", r.Header.Get("Cookie"))
	}))
	defer whoami.Close()
	s := loadSite(b, fmt.Sprintf(`%s,"whoami":[{"url":%q,"header":"X-User"}]`, seats, whoami.URL), clients)
	s.admit(b, http.StatusOK)
	s.measure(b, http.StatusOK)
}

func BenchmarkRefusal(b *testing.B) {
	s := loadSite(b, `"handler":"arcs_gate","resource":"seats","capacity":"0"`, waiters)
	s.admit(b, http.StatusTooManyRequests)
	for _, accept := range []string{"text/plain", "application/json", "text/html"} {
		for _, r := range s.requests {
			r.Header.Set("Accept", accept)
		}
		b.Run(path.Base(accept), func(b *testing.B) { s.measure(b, http.StatusTooManyRequests) })
	}
}
