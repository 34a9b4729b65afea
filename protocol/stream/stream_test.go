package stream_test

import (
	"context"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
	"github.com/caddy-arcs/caddy-arcs/protocol/stream"
)

func TestMain(m *testing.M) {
	// The first filter starts the cache's goroutines, which must be outside any bubble.
	if _, err := filter.Compile("true"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

type quiet struct{ node.Observer }

func (quiet) Committed(time.Duration) {}

func withEvents(t *testing.T, n int) *node.Node {
	leases, err := node.Open(t.Context(), storetest.NewMemory(), quiet{}, engine.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { leases.Close() })
	call := arcs.Call{Command: arcs.Command{Op: arcs.Publish, Application: "app", Feed: &events.Args{Data: "{\n}"}}}
	if _, err := leases.Calls.Run(t.Context(), slices.Repeat([]arcs.Call{call}, n)); err != nil {
		t.Fatal(err)
	}
	return leases
}

// listen reads a stream for twenty seconds.
func listen(t *testing.T, leases *node.Node, query, lastID string) *httptest.ResponseRecorder {
	until, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/app/events?"+query, nil)
	r.Header.Set("Last-Event-ID", lastID)
	stream.Serve(w, r, leases, "app", until)
	return w
}

func TestAStreamSaysWhereItIsAndWhatIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leases := withEvents(t, events.RecentEvents+3)
		const (
			end   = ": keep-alive\nid: 10003\n\n"
			reset = "event: reset\nid: 10003\n" + `data: {"type":"reset","last":10003}` + "\n\n"
			fifth = "id: 5\n" + `data: {"id":5,"time":"2000-01-01T00:00:00Z","type":"published","application":"app","data":{}}` + "\n\n"
		)
		for lastID, want := range map[string]string{
			"":      end + end,
			"10004": reset + end + end,
			"x":     reset + end + end,
			"4":     ": keep-alive\nid: 4\n\n" + fifth + end,
			"1": ": keep-alive\nid: 1\n\nevent: missed\nid: 3\n" +
				`data: {"type":"missed","application":"app","first":2,"last":3}` + "\n\n" + fifth + end,
		} {
			if got := listen(t, leases, "filter=id==5", lastID).Body.String(); got != want {
				t.Errorf("after %q: got %q, want %q", lastID, got, want)
			}
		}
		for query, want := range map[string]string{"filter=id==": "column 5", "filter=true&&id==1": "%26", "filter=%": "malformed"} {
			if w := listen(t, leases, query, ""); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), want) {
				t.Errorf("%s: got %d %s", query, w.Code, w.Body)
			}
		}
	})
}

func TestOpenStreamsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leases := withEvents(t, 1)
		var streams sync.WaitGroup
		for range stream.MaxOpen {
			streams.Go(func() { listen(t, leases, "", "") })
		}
		synctest.Wait()
		if code := listen(t, leases, "", "").Code; code != http.StatusServiceUnavailable {
			t.Errorf("one too many: got %d", code)
		}
		streams.Wait()
		if code := listen(t, leases, "", "").Code; code != http.StatusOK {
			t.Errorf("after they ended: got %d", code)
		}
	})
}

// stalled writes to a connection that nobody reads.
type stalled struct {
	net.Conn
	http.Flusher
}

func (stalled) Header() http.Header { return http.Header{} }
func (stalled) WriteHeader(int)     {}

func TestAStalledReaderHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leases := withEvents(t, 1)
		stall := func(until context.Context) time.Duration {
			began := time.Now()
			conn, _ := net.Pipe()
			stream.Serve(stalled{Conn: conn}, httptest.NewRequest(http.MethodGet, "/app/events", nil), leases, "app", until)
			return time.Since(began)
		}
		until, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if took := stall(until); took != 2*time.Second {
			t.Errorf("it outlasted its config by %v", took-time.Second)
		}
		dropped := make(chan time.Duration)
		go func() { dropped <- stall(t.Context()) }()
		if body := listen(t, leases, "", "0").Body.String(); !strings.Contains(body, "published") {
			t.Errorf("another reader got %q", body)
		}
		if took := <-dropped; took != 30*time.Second {
			t.Errorf("it was dropped after %v", took)
		}
	})
}
