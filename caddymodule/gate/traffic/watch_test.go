package traffic

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func TestAnswered(t *testing.T) {
	cases := map[string]struct {
		app    func(http.ResponseWriter) error
		status int
		body   string
		events string
	}{
		"nothing": {func(http.ResponseWriter) error { return nil }, 200, "", "200"},
		"flush":   {flush, 200, "", "200"},
		"writes":  {func(w http.ResponseWriter) error { return errors.Join(write(w, "a"), write(w, "b")) }, 200, "ab", "200"},
		"ReadFrom": {func(w http.ResponseWriter) error {
			_, err := w.(io.ReaderFrom).ReadFrom(strings.NewReader("file"))
			return err
		}, 200, "file", "200"},
		"hints first": {func(w http.ResponseWriter) error {
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(http.StatusConflict)
			return write(w, "no")
		}, 409, "no", "409"},
		"event stream": {func(w http.ResponseWriter) error {
			w.Header().Set("Content-Type", "Text/Event-Stream ; charset=utf-8")
			return errors.Join(flush(w), write(w, "data"), flush(w))
		}, 200, "data", "200 streaming"},
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				outer, inner := newWatched(), newWatched()
				app := func(w http.ResponseWriter, _ *http.Request) error { return c.app(w) }
				p.serve(t, outer.before(inner.before(app))).send("/", nil).expect(c.status, c.body)
				outer.expect(t, nil, strings.Fields(c.events)...)
				inner.expect(t, nil, strings.Fields(c.events)...)
			})
		}
	})
}

func TestFailureIsNoAnswer(t *testing.T) {
	x, failure := newWatched(), errors.New("no upstream")
	site := plainHTTP1.serve(t, x.before(func(http.ResponseWriter, *http.Request) error { return failure }))
	site.send("/", nil).expect(http.StatusBadGateway, "")
	x.expect(t, failure)
}

func TestPanicPassesThrough(t *testing.T) {
	for _, cut := range []bool{false, true} {
		func() {
			defer func() {
				if got := recover(); got != "fault" {
					t.Errorf("cut %v: got the panic %v", cut, got)
				}
			}()
			x := newWatched()
			t.Error(x.before(func(http.ResponseWriter, *http.Request) error {
				if cut {
					x.Cut()
				}
				panic("fault")
			})(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)))
		}()
	}
}

func TestFullDuplexAndTrailers(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		x := newWatched()
		site := p.serve(t, x.before(func(w http.ResponseWriter, r *http.Request) error {
			defer w.Header().Set(http.TrailerPrefix+"Sum", "1")
			if err := errors.Join(http.NewResponseController(w).EnableFullDuplex(), flush(w)); err != nil {
				return err
			}
			_, err := io.Copy(w, r.Body)
			return err
		}))
		upload, uploader := io.Pipe()
		reply := site.send("/", upload)
		check(t, errors.Join(write(uploader, "sent after the reply began"), uploader.Close()))
		reply.expect(http.StatusOK, "sent after the reply began")
		x.expect(t, nil, "200")
		if reply.Trailer.Get("Sum") != "1" || x.heards.Load() != 0 {
			t.Errorf("got the trailers %v, and heard %d times", reply.Trailer, x.heards.Load())
		}
	})
}

// sink is a response that costs nothing, and remembers what ReadFrom was given.
type sink struct {
	header http.Header
	source io.Reader
}

func (s *sink) Header() http.Header { return s.header }

func (*sink) WriteHeader(int) {}

func (*sink) Flush() {}

func (*sink) Write(p []byte) (int, error) { return len(p), nil }

func (s *sink) ReadFrom(r io.Reader) (int64, error) {
	s.source = r
	return 0, nil
}

func TestAppSeesTheSameRequestAndServerTheSameSource(t *testing.T) {
	w, request, file := &sink{}, httptest.NewRequest(http.MethodGet, "/", nil), strings.NewReader("")
	check(t, newWatched().before(func(w http.ResponseWriter, r *http.Request) error {
		if r != request {
			t.Error("the app got a copy of the request, which placeholders cannot see")
		}
		_, err := w.(io.ReaderFrom).ReadFrom(file)
		return err
	})(w, request))
	if w.source != file {
		t.Errorf("ReadFrom was given a %T, which rules out sendfile", w.source)
	}
}

func TestContextFollowsTheClient(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	x := newWatched()
	check(t, x.before(func(_ http.ResponseWriter, r *http.Request) error {
		derived, stop := context.WithCancel(r.Context())
		defer stop()
		leave()
		if r.Context().Err() == nil || derived.Err() == nil {
			t.Error("the app was not told at once that the client left")
		}
		return nil
	})(&sink{}, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)))
}

type deaf struct{}

func (deaf) Answered(int) {}
func (deaf) Streaming()   {}
func (deaf) Heard()       {}

// ordinaryRequest returns a function that serves one. Its only allocation is the
// Watch, unless the app waits on its context as a proxy does.
func ordinaryRequest(tb testing.TB, waits bool) func() {
	w, page := &sink{header: http.Header{"Server": {"Caddy"}, "Content-Type": {"text/html"}}}, []byte("hello")
	original := httptest.NewRequestWithContext(tb.Context(), http.MethodPost, "/", strings.NewReader("form"))
	r := new(http.Request)
	app := caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		if waits {
			r.Context().Done()
		}
		w.WriteHeader(http.StatusOK)
		_, err := w.Write(page)
		return errors.Join(err, flush(w))
	})
	return func() {
		*r = *original
		x := new(Watch)
		if err := x.Serve(w, r, app, deaf{}); err != nil {
			tb.Fatal(err)
		}
		if waits {
			x.ctx.cancel() // A server does this by ending the parent.
		}
	}
}

func TestWatchingAllocatesNothing(t *testing.T) {
	if got := testing.AllocsPerRun(100, ordinaryRequest(t, false)); got > 1 {
		t.Errorf("got %v allocations, want only the Watch", got)
	}
}

func BenchmarkServe(b *testing.B) {
	for name, waits := range map[string]bool{"plain": false, "waiting on the context": true} {
		b.Run(name, func(b *testing.B) {
			serve := ordinaryRequest(b, waits)
			b.ReportAllocs()
			for b.Loop() {
				serve()
			}
		})
	}
}
