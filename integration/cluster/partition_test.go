//go:build ci && unix && !race

package cluster

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// These put one node out of step with the others, and break no server.
func TestOneNodeIsOutOfStep(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		t.Run("with a release that failed", func(t *testing.T) { testFailedRelease(t, db) })
		t.Run("with a request that still runs", func(t *testing.T) { testRunningRequest(t, db) })
		t.Run("after a suspension", func(t *testing.T) { testSuspension(t, db) })
	})
}

func testFailedRelease(t *testing.T, db database) {
	f := startFleet(t, db, oneSeat)
	fence := f[0].Expect(admitted, h.Visit("alice", "/")).Body
	f[1].api.Expect(1, h.Begin("program", ""))
	wait := h.Bind("program", "seats", "1")
	f[0].network.refuse()
	f[0].awaitFailure()
	f[0].Expect(unavailable, h.Visit("alice", "/").With("Arcs-Action", "release"))
	f[0].Expect(unavailable, f[0].api.Request(wait).With("Arcs-Wait", "60"))

	f[1].expectFence("alice", fence)
	go func() { _, _ = f[1].TrySend(f[1].api.Request(wait).With("Arcs-Wait", "120")) }() // It ends with the node.
	h.Eventually(t, "the program waits", func() bool {
		return f[2].Send(h.Visit("program", "/").With("Arcs-Action", "status")).Header.Get("Arcs-Position") == "1"
	})
	f[2].expectPosition("rival", 2)

	f[0].network.mend()
	f[0].awaitInfo()
	f[0].api.Expect(1, h.Begin("later", ""))
	f.expectHolders("seats", "alice")
	f[2].expectPosition("rival", 2)
}

func testRunningRequest(t *testing.T, db database) {
	arrived, finish := make(chan struct{}), make(chan struct{})
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/upload" {
			arrived <- struct{}{}
			select {
			case <-finish:
			case <-r.Context().Done():
			}
		}
	}))
	t.Cleanup(app.Close)
	f := startFleet(t, db, h.Gate("plan 1", "when_full refuse", "release /save", "logout /logout")+"reverse_proxy "+app.Listener.Addr().String())

	for _, giveUp := range []string{"/save", "/logout"} {
		f[1].Expect(admitted, h.Visit("alice", "/"))
		uploaded := make(chan h.Reply)
		go func() {
			reply, _ := f[0].TrySend(h.Visit("alice", "/upload")) // An error leaves no status.
			uploaded <- reply
		}()
		<-arrived
		f[1].Expect(admitted, h.Visit("alice", giveUp))
		for _, n := range f {
			n.Expect(full, h.Visit("bob", "/"))
		}
		finish <- struct{}{}
		if reply := <-uploaded; reply.Status != admitted {
			t.Errorf("the upload got %v", reply)
		}
		h.Eventually(t, "the next editor starts", func() bool { return f[2].Send(h.Visit("bob", "/save")).Status == admitted })
	}
}

func testSuspension(t *testing.T, db database) {
	f := startFleet(t, db, oneSeat)
	f[0].Expect(admitted, h.Visit("alice", "/"))
	f[0].network.refuse()
	f[1].api.Expect(1, h.End("alice"))
	fence := f[1].Expect(admitted, h.Visit("bob", "/")).Body
	h.Check(t, syscall.Kill(f[0].PID(), syscall.SIGUSR2))
	h.Eventually(t, "the node stops passing its holder", func() bool { return f[0].Send(h.Visit("alice", "/")).Status == unavailable })
	f[0].network.mend()
	f[0].awaitInfo()
	f[0].expectFence("bob", fence)
}

func TestAFaultInTheRulesLeavesOtherSitesUp(t *testing.T) {
	t.Parallel()
	n := newFleet(t, nil, h.Gate("/app seats 2")+"respond served")[0]
	healthy := n.Env
	n.Env = append(n.Env, "POISON=poison")
	n.Start()
	n.Expect(admitted, h.Visit("alice", "/app"))
	n.Expect(unavailable, h.Visit("poison", "/app"))
	for range 2 {
		n.Expect(unavailable, h.Visit("alice", "/app"))
		n.Expect(admitted, h.Visit("alice", "/elsewhere"))
		n.Kill()
		n.Start()
	}
	if entry := n.AwaitLog("store failed", "leases are halted"); !strings.Contains(entry.Line, "a fault in the rules") {
		t.Errorf("the log does not give the cause: %s", entry.Line)
	}
	n.Kill()
	n.Env = healthy
	n.Start()
	h.ExpectHolders(t, n.awaitInfo(), "seats", "alice", "poison")
}
