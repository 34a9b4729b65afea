package integration

import (
	"net/http"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// failWrites makes the kernel refuse the server's writes to files, as a full
// disk would. Its log is a file too.
func failWrites(t *testing.T, server *h.Server) (mend func()) {
	t.Helper()
	var before unix.Rlimit
	h.Check(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, nil, &before))
	h.Check(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: before.Max}, nil))
	return func() { h.Check(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &before, nil)) }
}

func TestGatesWhileTheStoreFails(t *testing.T) {
	t.Parallel()
	const threshold = 3 * time.Second
	server, api := startSite(t, h.Gate("/ seats 2", "threshold "+threshold.String())+
		h.Gate("/open open 1", "fail_open")+h.Gate("/counted counted 1", "when_full allow")+
		h.Gate("/line line 0")+`respond "seat {arcs.seat}"`)
	expectPositionHeader(t, server.Expect(full, h.Visit("waiter", "/line")), 1)
	server.Expect(admitted, h.Visit("alice", "/"))

	mend := failWrites(t, server)
	refusal := server.Expect(http.StatusServiceUnavailable, asJSON(h.Visit("bob", "/")))
	expectStanding(t, refusal, "unavailable", 0)
	if refusal.Header.Get("Retry-After") == "" {
		t.Errorf("a refusal has the headers %v", refusal.Header)
	}
	for _, name := range []string{"status", "wait", "release"} {
		expectStanding(t, server.Expect(http.StatusServiceUnavailable, action(name, h.Visit("bob", "/"))), "unavailable", 0)
	}
	for _, path := range []string{"/open", "/counted"} {
		for _, user := range []string{"bob", "carol"} {
			expectMention(t, server.Expect(admitted, h.Visit(user, path)).Body, "seat {arcs.seat}")
		}
	}
	server.Expect(http.StatusForbidden, h.Request{Path: "/open"})
	// The holder works on, for longer than anything on disk vouches for.
	for began := time.Now(); time.Since(began) < threshold*3/2; time.Sleep(threshold / 30) {
		expectMention(t, server.Expect(admitted, h.Visit("alice", "/")).Body, "seat 0")
		server.Expect(http.StatusServiceUnavailable, h.Visit("bob", "/"))
	}

	mend()
	h.Eventually(t, "the store recovers", func() bool {
		server.Expect(admitted, h.Visit("alice", "/"))
		return server.Send(h.Visit("bob", "/")).Status == admitted
	})
	server.Expect(admitted, h.Visit("dave", "/open"))
	server.Expect(full, h.Visit("carol", "/open"))

	server.Kill()
	server.Start()
	expectHolders(t, api, "seats", "alice", "bob")
	expectHolders(t, api, "open", "dave")
	expectPositionHeader(t, server.Expect(full, h.Visit("newcomer", "/line")), 2)
}
