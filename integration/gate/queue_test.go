package gate

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func queueSite(capacity int) string {
	return h.SiteWithAPI(h.Gate(fmt.Sprint("seats ", capacity)) + "respond ok")
}

func TestQueueServesInOrderOfArrival(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 1")+"respond ok")
	h.ExpectPositionHeader(t, server.Expect(h.Admitted, h.Visit("alice", "/")), 0)
	h.ExpectLine(t, server, "bob", "carol", "dave")
	// Asking again, from any page, neither gains nor costs a place.
	for range 50 {
		h.ExpectPositionHeader(t, server.Expect(h.Full, h.Visit("carol", "/other")), 2)
	}
	h.ExpectRows(t, api.Info(), "alice|600", "alice|seats|1|")

	api.Expect(1, h.End("alice"))
	h.ExpectPositionHeader(t, server.Expect(h.Full, h.Visit("carol", "/")), 2)
	h.ExpectPositionHeader(t, server.Expect(h.Admitted, h.Visit("bob", "/")), 0)
	h.ExpectLine(t, server, "carol", "dave", "alice")
}

func TestFreeSeatIsKeptFromNewcomersAndBinds(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 2")+"respond ok")
	api.Expect(1, h.Begin("program", ""))
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	h.ExpectLine(t, server, "carol")

	api.Expect(1, h.End("alice"))
	api.Expect(0, h.Bind("program", "seats", "2"))
	h.ExpectPositionHeader(t, server.Expect(h.Full, h.Visit("newcomer", "/")), 2)

	// With a seat for each, the second need not wait for the first to come.
	api.Expect(1, h.End("bob"))
	api.Expect(0, h.Bind("program", "seats", "2"))
	server.Expect(h.Admitted, h.Visit("newcomer", "/"))
	server.Expect(h.Admitted, h.Visit("carol", "/"))
	api.Expect(1, h.End("carol"), h.Bind("program", "seats", "2"))
}

func TestOverdueHoldersSeatGoesToTheQueue(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("/ seats 1")+h.Gate("/brief seats 1", "threshold 1s")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	wait := h.JoinByWait(t, server, h.Visit("bob", "/"))
	server.Expect(h.Admitted, h.Visit("alice", "/brief"))

	h.ExpectStanding(t, wait(), "free", 1)
	h.ExpectPositionHeader(t, server.Expect(h.Full, h.Visit("newcomer", "/")), 2)
	if back := h.ExpectStanding(t, server.Expect(h.Full, h.AsJSON(h.Visit("alice", "/"))), "waiting", 3); back.Lost != "idle" {
		t.Errorf("the seat was lost by %q, want idle", back.Lost)
	}
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	h.ExpectHolders(t, api.Info(), "seats", "bob")
}

func TestHigherPriorityGoesFirst(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, "map {header.X-User} {rank} {\n~^vip 5\nintern -1\n}\n"+
		h.Gate("/ seats 1", "priority {rank}")+h.Gate("/urgent seats 1", "priority 9")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	for _, user := range []string{"intern", "bob", "vip1", "carol", "vip2"} {
		server.Expect(h.Full, h.Visit(user, "/"))
	}
	h.ExpectLine(t, server, "vip1", "vip2", "bob", "carol", "intern")

	// Priority displaces no holder, but passes those who wait.
	h.ExpectPositionHeader(t, server.Expect(h.Full, h.Visit("doctor", "/urgent")), 1)
	api.Expect(1, h.End("alice"))
	h.ExpectPositionHeader(t, server.Expect(h.Full, h.Visit("vip1", "/")), 2)
	server.Expect(h.Admitted, h.Visit("doctor", "/urgent"))
}

func TestQueueSurvivesRestartsAndReloads(t *testing.T) {
	t.Parallel()
	config := h.SiteWithAPI(h.Gate("seats 1", "priority {query.rank}") + "respond ok")
	server := h.Start(t, config)
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	h.ExpectLine(t, server, "zoe", "bob", "mia")
	vip := h.Visit("vip", "/?rank=1")
	server.Expect(h.Full, vip)

	line := []h.Request{vip, h.Visit("zoe", "/"), h.Visit("bob", "/"), h.Visit("mia", "/")}
	for n, upset := range []func(){
		func() { server.Kill(); server.Start() },
		func() { h.Check(t, server.Reload(config)) },
		func() {
			h.ExpectError(t, server.Reload(h.SiteWithAPI(h.RefusingGate("seats 9", "application Undeclared"))), "Undeclared")
		},
		func() { server.Stop(); server.Start() },
	} {
		upset()
		// From the back, since a queue that was lost would form again from the front.
		line = append(line, h.Visit(fmt.Sprint("newcomer", n), "/"))
		for i := len(line) - 1; i >= 0; i-- {
			h.ExpectPositionHeader(t, server.Expect(h.Full, line[i]), i+1)
		}
	}
}

func TestRaisedCapacityGoesToThoseWaiting(t *testing.T) {
	t.Parallel()
	server := h.Start(t, queueSite(1))
	server.Expect(h.Admitted, h.Visit("holder", "/"))
	line := []string{"alice", "bob", "carol", "dave", "erin", "frank"}
	h.ExpectLine(t, server, line...)

	// Newcomers keep coming, also while the two configs overlap.
	ctx, stop := context.WithCancel(t.Context())
	var newcomers sync.WaitGroup
	defer newcomers.Wait()
	defer stop()
	newcomers.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			if reply, err := server.TrySend(h.Visit(fmt.Sprint("newcomer", n), "/")); err == nil && reply.Status != h.Full {
				t.Errorf("a newcomer got %v", reply)
			}
		}
	})
	for i, next := range line[:len(line)-1] {
		if i == 0 {
			server.Kill()
			server.Configure(queueSite(2))
			server.Start()
		} else {
			h.Check(t, server.Reload(queueSite(i+2)))
		}
		server.Expect(h.Full, h.Visit(fmt.Sprint("latecomer", i), "/"))
		h.ExpectPositionHeader(t, server.Expect(h.Full, h.Visit(line[i+1], "/")), 2)
		server.Expect(h.Admitted, h.Visit(next, "/"))
	}
}

func TestLoweredCapacityKeepsTheQueueWaiting(t *testing.T) {
	t.Parallel()
	server := h.Start(t, queueSite(2))
	api := server.API("/default")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	h.ExpectLine(t, server, "carol", "dave")

	h.Check(t, server.Reload(queueSite(1)))
	api.Expect(1, h.End("alice"))
	h.ExpectLine(t, server, "carol", "dave")
	api.Expect(1, h.End("bob"))
	server.Expect(h.Full, h.Visit("dave", "/"))
	server.Expect(h.Admitted, h.Visit("carol", "/"))
}

func TestASeatIsKeptUntilItsWaiterWasToldToComeBack(t *testing.T) {
	t.Parallel()
	const keptFor = 5 * time.Second
	server, api := h.StartSite(t, h.Gate("seats 1")+"respond ok")
	api.Expect(1, h.Begin("program", ""))
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	told, newcomers := time.Now(), 0
	server.Expect(h.Full, h.Visit("absent", "/"))
	server.Expect(h.Full, h.Visit("next", "/"))
	h.StayThere(t, server, h.Visit("next", "/"))

	api.Expect(1, h.End("alice"))
	h.AwaitEviction(t, told, keptFor, func() bool {
		time.Sleep(keptFor / 30)
		newcomers++
		server.Expect(h.Full, h.Visit(fmt.Sprint("newcomer", newcomers), "/"))
		api.Expect(0, h.Bind("program", "seats", "1"))
		return h.Enters(t, server, "next")
	})
	// The place did not lapse, and counts again once its user is heard from.
	h.ExpectLine(t, server, "absent")
	h.Eventually(t, "the return is on record", func() bool { return server.Send(h.Visit("newcomer1", "/")).Header.Get("Arcs-Position") == "2" })
	api.Expect(1, h.End("next"))
	server.Expect(h.Full, h.Visit("newcomer1", "/"))
	server.Expect(h.Admitted, h.Visit("absent", "/"))
}

func TestCapacityAndPriorityFromPlaceholders(t *testing.T) {
	t.Parallel()
	app, served := h.CountingApp(t)
	server, api := h.StartSite(t, h.Gate("plan:{path.0} {query.seats}", "priority {query.rank}")+app)
	for _, query := range []string{
		"", "seats=", "seats=many", "seats=-1", "seats=1.5", "seats=1e3", "seats=2+seats", "seats={env.PORT}",
		"seats=2&rank=high", "seats=2&rank=1.5", "seats=2&rank=99999999999",
	} {
		server.Expect(http.StatusInternalServerError, h.Visit("alice", "/broken?"+query))
		server.Expect(http.StatusInternalServerError, h.Action("wait", h.Visit("alice", "/broken?"+query)))
	}
	server.AwaitLog("many", "whole number")
	server.Expect(h.Full, h.Visit("alice", "/none?seats=0"))
	h.ExpectRows(t, api.Info())
	if got := served.Load(); got != 0 {
		t.Errorf("the app served %d requests", got)
	}

	for _, user := range []string{"alice", "bob", "carol"} {
		server.Expect(h.Admitted, h.Visit(user, "/open?seats=unlimited"))
	}
	server.Expect(h.Admitted, h.Visit("alice", "/pair?seats=2"))
	server.Expect(h.Admitted, h.Visit("bob", "/pair?seats=2"))
	server.Expect(h.Full, h.Visit("carol", "/pair?seats=2"))
	// A plan that shrinks to nothing keeps its holders, and one that grows admits at once.
	server.Expect(h.Admitted, h.Visit("alice", "/pair?seats=0"))
	server.Expect(h.Admitted, h.Visit("carol", "/pair?seats=3"))
}

func TestWhenFullRefuseGivesNoPlace(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate("seats 1")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	h.ExpectStanding(t, server.Expect(h.Full, h.AsJSON(h.Visit("bob", "/"))), "full", 0)
	api.Expect(1, h.End("alice"))
	server.Expect(h.Admitted, h.Visit("newcomer", "/"))
}

func TestWhenFullAllowPassesWithoutASeat(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 1", "when_full allow")+`respond "{arcs.user} {arcs.seat}"`)
	h.ExpectMention(t, server.Expect(h.Admitted, h.Visit("alice", "/")).Body, "alice 0")
	extra := server.Expect(h.Admitted, h.Visit("bob", "/"))
	h.ExpectMention(t, extra.Body, "bob {arcs.seat}")
	h.ExpectPositionHeader(t, extra, 0)
	server.AwaitLog("would refuse", `"bob"`, `"seats"`)
	h.ExpectRows(t, api.Info(), "alice|600", "alice|seats|1|")

	api.Expect(1, h.End("alice"))
	h.ExpectMention(t, server.Expect(h.Admitted, h.Visit("carol", "/")).Body, "carol 0")
	if lines := server.Log("would refuse"); len(lines) != 1 {
		t.Errorf("got %v, want one line", lines)
	}
}

func TestCapacityRaisedInAMapGoesToThoseWaiting(t *testing.T) {
	t.Parallel()
	site := func(capacity int) string {
		return h.SiteWithAPI(fmt.Sprintf("map {host} {capacity} {\ndefault %d\n}\n", capacity) + h.Gate("seats {capacity}") + "respond ok")
	}
	server := h.Start(t, site(1))
	server.Expect(h.Admitted, h.Visit("holder", "/"))
	h.ExpectLine(t, server, "alice", "bob")

	h.Check(t, server.Reload(site(2)))
	h.ExpectPositionHeader(t, server.Expect(h.Full, h.Visit("newcomer", "/")), 3)
	server.Expect(h.Full, h.Visit("bob", "/"))
	server.Expect(h.Admitted, h.Visit("alice", "/"))
}
