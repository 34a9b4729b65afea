package gate

import (
	"net/http"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// ask sends a control request for the site's root, which must succeed.
func ask(server *h.Server, name, user string) h.Reply {
	return server.Expect(http.StatusOK, h.Action(name, h.Visit(user, "/")))
}

func TestStatusTakesNoSeatAndNoPlace(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 1")+"respond ok")
	h.ExpectStanding(t, ask(server, "status", "alice"), "free", 0)
	h.ExpectRows(t, api.Info())

	server.Expect(h.Admitted, h.Visit("alice", "/"))
	if s := h.ExpectStanding(t, ask(server, "Status", "alice"), "holding", 0); s.Seat == nil || *s.Seat != 0 || s.Fence == 0 {
		t.Errorf("got %+v, want seat 0 and a fence", s)
	}
	h.ExpectStanding(t, ask(server, "status", "bob"), "full", 0)
	h.ExpectLine(t, server, "carol", "bob")
	h.ExpectStanding(t, ask(server, "status", "bob"), "waiting", 2)

	api.Expect(1, h.End("alice"))
	h.ExpectStanding(t, ask(server, "status", "carol"), "free", 1)
	if s := h.ReadStanding(t, ask(server, "status", "alice")); s.Lost != "end" {
		t.Errorf("got %+v, want a seat lost by end", s)
	}
	h.ExpectRows(t, api.Info())
}

func TestControlRequestsAreNotActivity(t *testing.T) {
	t.Parallel()
	server, _ := h.StartSite(t, h.RefusingGate("seats 1", "threshold 1s")+"respond ok")
	active := time.Now()
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	h.AwaitEviction(t, active, time.Second, func() bool {
		ask(server, "status", "alice")
		ask(server, "wait", "alice")
		return h.Enters(t, server, "bob")
	})
}

func TestWaitEndsAtAFreeSeatOrANewPosition(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 1")+"respond ok")
	h.ExpectStanding(t, h.StartWait(t, server, h.Visit("alice", "/"))(), "free", 0)
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	h.ExpectStanding(t, h.StartWait(t, server, h.Visit("alice", "/"))(), "holding", 0)

	bob := h.JoinByWait(t, server, h.Visit("bob", "/"))
	carol := h.JoinByWait(t, server, h.Visit("carol", "/"))
	// Long enough for a wait that ends without cause to show the old standing.
	time.Sleep(time.Second)
	api.Expect(1, h.End("alice"))
	h.ExpectStanding(t, bob(), "free", 1)
	h.ExpectRows(t, api.Info())

	server.Expect(h.Admitted, h.Visit("bob", "/"))
	h.ExpectStanding(t, carol(), "waiting", 1)
	// A change between two waits is not missed by a client that says what it knows.
	h.ExpectStanding(t, h.StartWait(t, server, h.Visit("carol", "/").With("Arcs-Position", "2"))(), "waiting", 1)
}

func TestWaitWithoutAQueue(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate("seats 1")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	bob := h.StartWait(t, server, h.Visit("bob", "/"))
	time.Sleep(time.Second)
	ask(server, "release", "alice")
	h.ExpectStanding(t, bob(), "free", 0)
	h.ExpectRows(t, api.Info())
}

func TestWaitHoldsUpNoReloadOrStop(t *testing.T) {
	t.Parallel()
	server := h.Start(t, queueSite(1))
	server.Expect(h.Admitted, h.Visit("alice", "/"))

	bob := h.JoinByWait(t, server, h.Visit("bob", "/"))
	h.Check(t, server.Reload(queueSite(1)))
	h.ExpectStanding(t, bob(), "waiting", 1)

	carol := h.JoinByWait(t, server, h.Visit("carol", "/"))
	server.Stop()
	if s := h.ReadStanding(t, carol()); s.State != "waiting" && s.State != "unavailable" {
		t.Errorf("at a stop, got %+v", s)
	}
	server.Start()
	h.ExpectPositionHeader(t, server.Expect(h.Full, h.Visit("dave", "/")), 3)
}

func TestReleaseGivesUpOneSeatOrPlace(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("/ seats 1")+h.Gate("/other other 1")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Admitted, h.Visit("alice", "/other"))
	h.ExpectLine(t, server, "bob", "carol")

	h.ExpectStanding(t, ask(server, "release", "stranger"), "full", 0)
	h.ExpectStanding(t, ask(server, "release", "bob"), "full", 0)
	h.ExpectLine(t, server, "carol", "bob")

	for range 2 {
		h.ExpectStanding(t, ask(server, "release", "alice"), "full", 0)
	}
	h.ExpectRows(t, api.Info(), "alice|600", "alice|other|1|")
	server.Expect(h.Admitted, h.Visit("carol", "/"))
}

func TestTakeoverDisplacesTheLongestIdle(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate("seats 3", "takeover")+"respond ok")
	// The last two requests are answered from memory, and must count all the same.
	for _, user := range []string{"alice", "bob", "carol", "bob", "alice"} {
		server.Expect(h.Admitted, h.Visit(user, "/"))
		time.Sleep(20 * time.Millisecond) // Some systems' clocks are coarse.
	}
	if !h.ReadStanding(t, server.Expect(h.Full, h.AsJSON(h.Visit("dave", "/")))).Takeover {
		t.Error("the refusal does not offer a takeover")
	}

	// A second click displaces nobody else.
	for range 2 {
		h.ExpectStanding(t, ask(server, "takeover", "dave"), "holding", 0)
		h.ExpectHolders(t, api.Info(), "seats", "alice", "bob", "dave")
	}
	if s := h.ReadStanding(t, server.Expect(h.Full, h.AsJSON(h.Visit("carol", "/")))); s.Lost != "takeover" {
		t.Errorf("got %+v, want a seat lost by takeover", s)
	}
	ask(server, "takeover", "erin")
	h.ExpectHolders(t, api.Info(), "seats", "alice", "dave", "erin")
	server.Expect(h.Admitted, h.Visit("erin", "/"))
}

func TestTakeoverThatFailsChangesNothing(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("/ seats 1", "takeover")+h.Gate("/plain seats 1")+
		h.RefusingGate("/wide pair 2")+h.RefusingGate("/narrow pair 1", "takeover")+h.RefusingGate("/bound bound 1", "takeover")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Admitted, h.Visit("alice", "/wide"))
	server.Expect(h.Admitted, h.Visit("dave", "/wide"))
	api.Expect(1, h.Begin("program", ""), h.Bind("program", "bound", ""))
	h.ExpectLine(t, server, "bob", "carol")
	before := api.Info().Rows()

	takeover := func(user, path string) h.Request { return h.Action("takeover", h.Visit(user, path)) }
	h.ExpectStanding(t, server.Expect(http.StatusConflict, takeover("carol", "/")), "waiting", 2)
	server.Expect(http.StatusConflict, takeover("newcomer", "/"))
	server.Expect(http.StatusConflict, takeover("bob", "/narrow"))
	server.Expect(http.StatusConflict, takeover("bob", "/bound"))
	h.ExpectMention(t, server.Expect(http.StatusForbidden, takeover("bob", "/plain")).Body, "takeover")
	server.Expect(http.StatusForbidden, takeover("bob", "/").With("Sec-Fetch-Site", "cross-site"))
	h.ExpectRows(t, api.Info(), before...)

	ask(server, "takeover", "bob")
	h.ExpectHolders(t, api.Info(), "seats", "bob")
	h.ExpectLine(t, server, "carol", "alice")
}

func TestControlRequestsNeverReachTheApp(t *testing.T) {
	t.Parallel()
	app, served := h.CountingApp(t)
	server, api := h.StartSite(t, h.Gate("/open open 1", "anonymous pass", "when_full allow", "fail_open")+
		h.RefusingGate("seats 1", "anonymous pass", "logout /logout", "passive /poll", "release /save")+
		"handle /doc {\n"+h.RefusingGate("doc 1")+app+"\n}\n"+app)
	server.Expect(h.Admitted, h.Visit("alice", "/doc"))
	resources := []string{"", "seats", "doc", "open", "absent", "seats, doc", "%", "{arcs.resource}", strings.Repeat("x", 2000)}

	for _, path := range []string{"/", "/doc", "/open", "/logout", "/poll", "/save"} {
		for _, resource := range resources {
			for _, user := range []string{"alice", "bob", ""} {
				for _, name := range []string{"status", "takeover", "", "enter", "status, release"} {
					request := h.Action(name, h.Visit(user, path)).With("Arcs-Resource", resource)
					reply := server.Send(request)
					if h.ReadStanding(t, reply); reply.Status >= 500 || name != "status" && reply.Status < 400 {
						t.Fatalf("%+v: got %v", request, reply)
					}
				}
			}
		}
	}
	h.ExpectMention(t, server.Expect(http.StatusBadRequest, h.Action("enter", h.Visit("bob", "/"))).Body, "enter", "status, wait, release or takeover")

	// Without an action, the header picks nothing and skips nothing.
	for _, resource := range resources {
		server.Expect(h.Full, h.Visit("bob", "/doc").With("Arcs-Resource", resource))
	}
	if got := served.Load(); got != 1 {
		t.Errorf("the app served %d requests, want 1", got)
	}
	h.ExpectRows(t, api.Info(), "alice|600", "alice|seats|1|", "alice|doc|1|")
}
