package gate

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/streams"
)

func TestBusyHolderYieldsAfterMaxHoldOnlyToSomeoneWaiting(t *testing.T) {
	t.Parallel()
	const maxHold = time.Second
	site := streams.StartSite(t, h.Gate("seats 1", "max_hold "+maxHold.String())+streams.NewApp(t).Proxy())
	socket := site.Clients[0].As("alice").Socket()
	for start := time.Now(); time.Since(start) < 2*maxHold; time.Sleep(maxHold / 10) {
		site.Expect(h.Admitted, h.Visit("alice", "/"))
		socket.ExpectEcho()
	}

	if place := site.Expect(h.Full, h.Visit("bob", "/")).Header.Get("Arcs-Position"); place != "1" {
		t.Fatalf("bob got the place %q, want 1", place)
	}
	socket.ExpectEcho()
	granted := time.Now()
	site.Expect(h.Admitted, h.Visit("bob", "/"))
	socket.ExpectClosed()

	// The next holder gets a whole turn too.
	h.AwaitEviction(t, granted, maxHold, func() bool {
		site.Expect(h.Admitted, h.Visit("bob", "/"))
		return h.Enters(t, site.Server, "alice")
	})
	h.ExpectHolders(t, site.API.Info(), "seats", "alice")
}

func TestPassiveRequestsNeedASeatButKeepNone(t *testing.T) {
	t.Parallel()
	const threshold = time.Second
	app := streams.NewApp(t)
	site := streams.StartSite(t, h.Gate("seats 1", "threshold "+threshold.String(), "passive /poll", "passive /slow")+app.Proxy())
	site.Expect(h.Full, h.Visit("alice", "/poll"))
	h.ExpectRows(t, site.API.Info())

	active := time.Now()
	site.Expect(h.Admitted, h.Visit("alice", "/"))
	longPoll := app.Slow(site.Clients[0].As("alice"))
	h.AwaitEviction(t, active, threshold, func() bool {
		site.Expect(h.Admitted, h.Visit("alice", "/poll"))
		return h.Enters(t, site.Server, "bob")
	})
	longPoll.Reply().Whole(h.Full)
	if place := site.Expect(h.Full, h.Visit("alice", "/poll")).Header.Get("Arcs-Position"); place != "" {
		t.Errorf("a poll took the place %s", place)
	}
}

func TestDataOnAPassiveSocketKeepsNoSeat(t *testing.T) {
	t.Parallel()
	const threshold = time.Second
	site := streams.StartSite(t, h.RefusingGate("seats 1", "threshold "+threshold.String(), "passive /socket")+streams.NewApp(t).Proxy())
	active := time.Now()
	site.Expect(h.Admitted, h.Visit("alice", "/"))
	socket := site.Clients[0].As("alice").Socket()
	h.AwaitEviction(t, active, threshold, func() bool {
		socket.ExpectEcho()
		return h.Enters(t, site.Server, "bob")
	})
	socket.ExpectClosed()
}

func TestOnlyDataKeepsAWebSocketsSeat(t *testing.T) {
	t.Parallel()
	const threshold = 2 * time.Second
	site := streams.StartSite(t, h.RefusingGate("seats 3", "threshold "+threshold.String())+streams.NewApp(t).Proxy())
	var sockets []streams.RawSocket
	for _, client := range site.Clients {
		sockets = append(sockets, client.Socket())
	}

	var active time.Time
	for start := time.Now(); time.Since(start) < 2*threshold; time.Sleep(threshold / 20) {
		active = time.Now()
		for _, socket := range sockets {
			socket.ExpectEcho()
		}
		site.Expect(h.Full, h.Visit("rival", "/"))
	}
	for _, socket := range sockets {
		socket.Exchange(streams.PingFrame, streams.PongFrame)
	}

	rivals := []string{"rival1", "rival2", "rival3"}
	for _, rival := range rivals {
		h.AwaitEviction(t, active, threshold, func() bool {
			for _, socket := range sockets {
				// These fail on a socket whose seat has gone.
				_, _ = socket.Send(streams.PongFrame), socket.Send(streams.PingFrame)
			}
			return h.Enters(t, site.Server, rival)
		})
	}
	h.ExpectHolders(t, site.API.Info(), "seats", rivals...)
	for _, socket := range sockets {
		socket.ExpectClosed()
	}
}

func TestDataOnAnOverdueSocketKeepsASeatNobodyTook(t *testing.T) {
	t.Parallel()
	const threshold = time.Second
	site := streams.StartSite(t, h.RefusingGate("seats 1", "threshold "+threshold.String())+streams.NewApp(t).Proxy())
	socket := site.Clients[0].Socket()
	time.Sleep(threshold * 3 / 2)
	active := time.Now()
	socket.ExpectEcho()
	h.AwaitEviction(t, active, threshold, func() bool { return h.Enters(t, site.Server, "rival") })
	socket.ExpectClosed()
}

func TestOpenStreamsAreNotActivity(t *testing.T) {
	t.Parallel()
	const threshold = time.Second
	site := streams.StartSite(t, h.RefusingGate("seats:{header.X-User} 1", "threshold "+threshold.String())+streams.NewApp(t).Proxy())
	active := time.Now()
	var awaitEnds []func()
	for _, client := range site.Clients {
		awaitEnds = append(awaitEnds, client.Streams())
	}
	site.API.Expect(1, h.Begin("program", ""))
	for n, client := range site.Clients {
		h.AwaitEviction(t, active, threshold, func() bool { return site.API.Call(h.Bind("program", "seats:"+client.User, "1")) == 1 })
		awaitEnds[n]()
	}
}

func TestUncountedRequestsLeaveNoTrace(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("/app/* seats 1")+"respond ok")
	for n := range 1000 {
		server.Expect(h.Admitted, h.Visit(fmt.Sprint("monitor", n), "/health"))
		server.Expect(http.StatusForbidden, h.Request{Path: "/app/"})
	}
	h.ExpectRows(t, api.Info())
	server.Expect(h.Admitted, h.Visit("alice", "/app/"))
	if place := server.Expect(h.Full, h.Visit("bob", "/app/")).Header.Get("Arcs-Position"); place != "1" {
		t.Errorf("the first to wait got the place %q", place)
	}
}

func TestOnlyTheLongestIdleGivesWay(t *testing.T) {
	t.Parallel()
	const threshold = time.Second
	server, api := h.StartSite(t, h.RefusingGate("seats 3", "threshold "+threshold.String())+"respond ok")
	for _, user := range []string{"active", "idle", "longest"} {
		server.Expect(h.Admitted, h.Visit(user, "/"))
	}
	time.Sleep(threshold / 2)
	server.Expect(h.Admitted, h.Visit("idle", "/"))
	time.Sleep(threshold * 3 / 2)
	server.Expect(h.Admitted, h.Visit("active", "/"))

	server.Expect(h.Admitted, h.Visit("rival", "/"))
	h.ExpectHolders(t, api.Info(), "seats", "active", "idle", "rival")
}
