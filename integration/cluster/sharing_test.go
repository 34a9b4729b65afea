//go:build ci && unix && !race

package cluster

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// oneSeat answers with the fence.
var oneSeat = h.Gate("seats 1") + "respond {arcs.fence}"

// These break no server, so they share one under different prefixes.
func TestNodesShare(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		for _, test := range []struct {
			name string
			run  func(*testing.T, database)
		}{
			{"a seat", testHolderMoves},
			{"the queue", testQueue},
			{"the end of a stream", testStreamEnds},
			{"a snapshot", testSnapshot},
			{"the writes", testQuietNode},
			{"a restart in turn", testRollingRestart},
			{"requests, chunks and saved state", testHandover},
		} {
			t.Run(test.name, func(t *testing.T) { test.run(t, db) })
		}
	})
}

func (n *node) expectFence(user, want string) {
	n.t.Helper()
	if got := n.Expect(admitted, h.Visit(user, "/")).Body; got != want {
		n.t.Fatalf("%s has the fence %s, want %s", user, got, want)
	}
}

func (n *node) expectPosition(user string, want int) {
	n.t.Helper()
	if got := n.Expect(full, h.Visit(user, "/")).Header.Get("Arcs-Position"); got != fmt.Sprint(want) {
		n.t.Fatalf("%s has the position %q, want %d", user, got, want)
	}
	h.StayThere(n.t, n.Server, h.Visit(user, "/"))
}

func testHolderMoves(t *testing.T, db database) {
	f := startFleet(t, db, h.Gate("seats 1", "when_full refuse")+"respond {arcs.fence}")
	for i := range 30 {
		user := fmt.Sprint("user", i)
		fence := f[i%3].Expect(admitted, h.Visit(user, "/")).Body
		for _, n := range f {
			n.expectFence(user, fence)
			n.Expect(full, h.Visit("rival", "/"))
		}
		f[i/3%3].api.Expect(1, h.End(user))
	}

	fence := f[0].Expect(admitted, h.Visit("alice", "/")).Body
	f[0].Kill()
	f[1].expectFence("alice", fence)
	// With no way to the store, a node still passes a holder that it knows.
	f[1].network.refuse()
	f[1].awaitFailure()
	f[1].expectFence("alice", fence)
	f[1].Expect(unavailable, h.Visit("rival", "/"))
	f[2].expectFence("alice", fence)
}

func testQueue(t *testing.T, db database) {
	f := startFleet(t, db, oneSeat)
	f[0].Expect(admitted, h.Visit("alice", "/"))
	line := []string{"bob", "carol", "dave"}
	for turn := range f {
		for i, user := range line {
			f[(i+turn)%3].expectPosition(user, i+1)
		}
	}
	for _, user := range line {
		f[0].Expect(http.StatusOK, h.Visit(user, "/").With("Arcs-Action", "release"))
	}

	// A wait takes a place, which shows that it has begun.
	const longestWait = 25 * time.Second
	var reply h.Reply
	woken, began := make(chan error, 1), time.Now()
	go func() {
		var err error
		reply, err = f[1].TrySend(h.Visit("erin", "/").With("Arcs-Action", "wait"))
		woken <- err
	}()
	h.Eventually(t, "another node shows the place", func() bool {
		return f[2].Send(h.Visit("erin", "/").With("Arcs-Action", "status")).Header.Get("Arcs-Position") == "1"
	})
	f[0].Expect(http.StatusOK, h.Visit("alice", "/").With("Arcs-Action", "release"))
	h.Check(t, <-woken)
	if !strings.Contains(reply.Body, `"state":"free"`) || time.Since(began) >= longestWait {
		t.Fatalf("the wait gave %v after %v", reply, time.Since(began))
	}
	f[0].expectPosition("newcomer", 2)
	f[2].Expect(admitted, h.Visit("erin", "/"))
}

func testStreamEnds(t *testing.T, db database) {
	var streams atomic.Int32
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/events" {
			streams.Add(1)
			defer streams.Add(-1)
			w.Header().Set("Content-Type", "text/event-stream")
			_ = http.NewResponseController(w).Flush() // The client notices a failure.
			<-r.Context().Done()
		}
	}))
	t.Cleanup(app.Close)
	f := startFleet(t, db, h.Gate("seats 1", "when_full refuse", "takeover", "logout /logout")+"reverse_proxy "+app.Listener.Addr().String())

	for _, lose := range []func(){
		func() { f[1].api.Expect(1, h.End("alice")) },
		func() { f[2].Expect(admitted, h.Visit("alice", "/logout")) },
		func() { f[1].Expect(http.StatusOK, h.Visit("bob", "/").With("Arcs-Action", "takeover")) },
	} {
		request, err := h.Visit("alice", "/events").HTTP(f[0].URL)
		h.Check(t, err)
		response, err := http.DefaultClient.Do(request)
		h.Check(t, err)
		if response.StatusCode != admitted || streams.Load() != 1 {
			t.Fatalf("got %s, with %d streams open", response.Status, streams.Load())
		}
		lose()
		h.Eventually(t, "the app sees the stream end", func() bool { return streams.Load() == 0 })
		_, _ = io.Copy(io.Discard, response.Body) // Either way of ending will do.
		response.Body.Close()
	}
}

func testSnapshot(t *testing.T, db database) {
	f := newFleet(t, db, oneSeat)
	writer, sleeper, joiner := f[0], f[1], f[2]
	f[:2].start()
	fence := sleeper.Expect(admitted, h.Visit("alice", "/")).Body
	writer.expectPosition("bob", 1)
	writer.api.Expect(1, h.Begin("program", ""))

	// Trimming goes on in the background, so only the sleeper can say that it was enough.
	h.Eventually(t, "the paused node finds the log trimmed", func() bool {
		sleeper.pause()
		for i := range 400 {
			writer.api.Expect(1, h.Bind("program", fmt.Sprint("doc", i%20), "1").WithData(fmt.Sprint(i, strings.Repeat("x", 16000))))
		}
		sleeper.resume()
		sleeper.awaitInfo()
		return len(sleeper.Log("fell behind")) > 0
	})
	joiner.Start()
	f.expectHolders("doc19", "program")
	for _, n := range f {
		n.expectFence("alice", fence)
		n.expectPosition("bob", 1)
	}
}

func testQuietNode(t *testing.T, db database) {
	f := startFleet(t, db, oneSeat)
	var clients sync.WaitGroup
	var done atomic.Bool
	var busyWrites atomic.Int64
	defer clients.Wait()
	defer done.Store(true)
	for i := range 32 {
		clients.Go(func() {
			for !done.Load() {
				if _, err := f[0].api.Try(h.Begin(fmt.Sprint("busy", i), "")); err != nil {
					t.Error(err)
					return
				}
				busyWrites.Add(1)
			}
		})
	}
	// A starved call would get 503. Each comes after the busy node has had the log to itself.
	for i := range 10 {
		before := busyWrites.Load()
		h.Eventually(t, "the busy node writes", func() bool { return busyWrites.Load() > before+300 || t.Failed() })
		f[1+i%2].api.Expect(1, h.Begin(fmt.Sprint("quiet", i), ""))
	}
}

func testRollingRestart(t *testing.T, db database) {
	f := startFleet(t, db, oneSeat)
	fence := f[0].Expect(admitted, h.Visit("alice", "/")).Body
	f[0].expectPosition("bob", 1)
	for i, n := range f {
		n.Stop()
		f[(i+1)%3].expectFence("alice", fence)
		f[(i+2)%3].api.Expect(1, h.Begin("program", ""))
		n.Start()
		n.expectFence("alice", fence)
		n.expectPosition("bob", 1)
	}
}
