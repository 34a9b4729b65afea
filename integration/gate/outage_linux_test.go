package gate

import (
	"net/http"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestGatesWhileTheStoreFails(t *testing.T) {
	t.Parallel()
	const threshold = 3 * time.Second
	server, api := h.StartSite(t, h.Gate("/ seats 2", "threshold "+threshold.String())+
		h.Gate("/open open 1", "fail_open")+h.Gate("/counted counted 1", "when_full allow")+
		h.Gate("/line line 0")+`respond "seat {arcs.seat}"`)
	h.ExpectPositionHeader(t, server.Expect(h.Full, h.Visit("waiter", "/line")), 1)
	server.Expect(h.Admitted, h.Visit("alice", "/"))

	mend := h.FailWrites(t, server)
	refusal := server.Expect(http.StatusServiceUnavailable, h.AsJSON(h.Visit("bob", "/")))
	h.ExpectStanding(t, refusal, "unavailable", 0)
	if refusal.Header.Get("Retry-After") == "" {
		t.Errorf("a refusal has the headers %v", refusal.Header)
	}
	for _, name := range []string{"status", "wait", "release"} {
		h.ExpectStanding(t, server.Expect(http.StatusServiceUnavailable, h.Action(name, h.Visit("bob", "/"))), "unavailable", 0)
	}
	for _, path := range []string{"/open", "/counted"} {
		for _, user := range []string{"bob", "carol"} {
			h.ExpectMention(t, server.Expect(h.Admitted, h.Visit(user, path)).Body, "seat {arcs.seat}")
		}
	}
	server.Expect(http.StatusForbidden, h.Request{Path: "/open"})
	// The holder works on, for longer than anything on disk vouches for.
	for began := time.Now(); time.Since(began) < threshold*3/2; time.Sleep(threshold / 30) {
		h.ExpectMention(t, server.Expect(h.Admitted, h.Visit("alice", "/")).Body, "seat 0")
		server.Expect(http.StatusServiceUnavailable, h.Visit("bob", "/"))
	}

	mend()
	h.Eventually(t, "the store recovers", func() bool {
		server.Expect(h.Admitted, h.Visit("alice", "/"))
		return server.Send(h.Visit("bob", "/")).Status == h.Admitted
	})
	server.Expect(h.Admitted, h.Visit("dave", "/open"))
	server.Expect(h.Full, h.Visit("carol", "/open"))

	server.Kill()
	server.Start()
	h.ExpectHolders(t, api.Info(), "seats", "alice", "bob")
	h.ExpectHolders(t, api.Info(), "open", "dave")
	h.ExpectPositionHeader(t, server.Expect(h.Full, h.Visit("newcomer", "/line")), 2)
}
