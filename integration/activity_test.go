package integration

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestBusyHolderYieldsAfterMaxHoldOnlyToSomeoneWaiting(t *testing.T) {
	t.Parallel()
	const maxHold = time.Second
	site := startStreamSite(t, h.Gate("seats 1", "max_hold "+maxHold.String())+newStreamApp(t).proxy())
	socket := site.clients[0].as("alice").socket()
	for start := time.Now(); time.Since(start) < 2*maxHold; time.Sleep(maxHold / 10) {
		site.Expect(admitted, h.Visit("alice", "/"))
		socket.expectEcho()
	}

	if place := site.Expect(full, h.Visit("bob", "/")).Header.Get("Arcs-Position"); place != "1" {
		t.Fatalf("bob got the place %q, want 1", place)
	}
	socket.expectEcho()
	granted := time.Now()
	site.Expect(admitted, h.Visit("bob", "/"))
	socket.expectClosed()

	// The next holder gets a whole turn too.
	awaitEviction(t, granted, maxHold, func() bool {
		site.Expect(admitted, h.Visit("bob", "/"))
		return enters(t, site.Server, "alice")
	})
	expectHolders(t, site.api, "seats", "alice")
}

func TestPassiveRequestsNeedASeatButKeepNone(t *testing.T) {
	t.Parallel()
	const threshold = time.Second
	app := newStreamApp(t)
	site := startStreamSite(t, h.Gate("seats 1", "threshold "+threshold.String(), "passive /poll", "passive /slow")+app.proxy())
	site.Expect(full, h.Visit("alice", "/poll"))
	expectRows(t, site.api.Info())

	active := time.Now()
	site.Expect(admitted, h.Visit("alice", "/"))
	longPoll := app.slow(site.clients[0].as("alice"))
	awaitEviction(t, active, threshold, func() bool {
		site.Expect(admitted, h.Visit("alice", "/poll"))
		return enters(t, site.Server, "bob")
	})
	longPoll.reply().whole(full)
	if place := site.Expect(full, h.Visit("alice", "/poll")).Header.Get("Arcs-Position"); place != "" {
		t.Errorf("a poll took the place %s", place)
	}
}

func TestDataOnAPassiveSocketKeepsNoSeat(t *testing.T) {
	t.Parallel()
	const threshold = time.Second
	site := startStreamSite(t, gate("seats 1", "threshold "+threshold.String(), "passive /socket")+newStreamApp(t).proxy())
	active := time.Now()
	site.Expect(admitted, h.Visit("alice", "/"))
	socket := site.clients[0].as("alice").socket()
	awaitEviction(t, active, threshold, func() bool {
		socket.expectEcho()
		return enters(t, site.Server, "bob")
	})
	socket.expectClosed()
}

func TestOnlyDataKeepsAWebSocketsSeat(t *testing.T) {
	t.Parallel()
	const threshold = 2 * time.Second
	site := startStreamSite(t, gate("seats 3", "threshold "+threshold.String())+newStreamApp(t).proxy())
	var sockets []rawSocket
	for _, client := range site.clients {
		sockets = append(sockets, client.socket())
	}

	var active time.Time
	for start := time.Now(); time.Since(start) < 2*threshold; time.Sleep(threshold / 20) {
		active = time.Now()
		for _, socket := range sockets {
			socket.expectEcho()
		}
		site.Expect(full, h.Visit("rival", "/"))
	}
	for _, socket := range sockets {
		socket.exchange(pingFrame, pongFrame)
	}

	rivals := []string{"rival1", "rival2", "rival3"}
	for _, rival := range rivals {
		awaitEviction(t, active, threshold, func() bool {
			for _, socket := range sockets {
				// These fail on a socket whose seat has gone.
				_, _ = socket.send(pongFrame), socket.send(pingFrame)
			}
			return enters(t, site.Server, rival)
		})
	}
	expectHolders(t, site.api, "seats", rivals...)
	for _, socket := range sockets {
		socket.expectClosed()
	}
}

func TestDataOnAnOverdueSocketKeepsASeatNobodyTook(t *testing.T) {
	t.Parallel()
	const threshold = time.Second
	site := startStreamSite(t, gate("seats 1", "threshold "+threshold.String())+newStreamApp(t).proxy())
	socket := site.clients[0].socket()
	time.Sleep(threshold * 3 / 2)
	active := time.Now()
	socket.expectEcho()
	awaitEviction(t, active, threshold, func() bool { return enters(t, site.Server, "rival") })
	socket.expectClosed()
}

func TestOpenStreamsAreNotActivity(t *testing.T) {
	t.Parallel()
	const threshold = time.Second
	site := startStreamSite(t, gate("seats:{header.X-User} 1", "threshold "+threshold.String())+newStreamApp(t).proxy())
	active := time.Now()
	var awaitEnds []func()
	for _, client := range site.clients {
		awaitEnds = append(awaitEnds, client.streams())
	}
	site.api.Expect(1, h.Begin("program", ""))
	for n, client := range site.clients {
		awaitEviction(t, active, threshold, func() bool { return site.api.Call(h.Bind("program", "seats:"+client.user, "1")) == 1 })
		awaitEnds[n]()
	}
}

func TestUncountedRequestsLeaveNoTrace(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, h.Gate("/app/* seats 1")+"respond ok")
	for n := range 1000 {
		server.Expect(admitted, h.Visit(fmt.Sprint("monitor", n), "/health"))
		server.Expect(http.StatusForbidden, h.Request{Path: "/app/"})
	}
	expectRows(t, api.Info())
	server.Expect(admitted, h.Visit("alice", "/app/"))
	if place := server.Expect(full, h.Visit("bob", "/app/")).Header.Get("Arcs-Position"); place != "1" {
		t.Errorf("the first to wait got the place %q", place)
	}
}

func TestOnlyTheLongestIdleGivesWay(t *testing.T) {
	t.Parallel()
	const threshold = time.Second
	server, api := startSite(t, gate("seats 3", "threshold "+threshold.String())+"respond ok")
	for _, user := range []string{"active", "idle", "longest"} {
		server.Expect(admitted, h.Visit(user, "/"))
	}
	time.Sleep(threshold / 2)
	server.Expect(admitted, h.Visit("idle", "/"))
	time.Sleep(threshold * 3 / 2)
	server.Expect(admitted, h.Visit("active", "/"))

	server.Expect(admitted, h.Visit("rival", "/"))
	expectHolders(t, api, "seats", "active", "idle", "rival")
}
