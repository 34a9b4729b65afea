package node_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/alerts"
	"github.com/caddy-arcs/caddy-arcs/arcs/ledger"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func order(op arcs.Op, user, resource string, control controls.Args) arcs.Command {
	return arcs.Command{Op: op, Application: nodetest.App, User: user, Resource: resource, Reason: rules.ReasonOperator, Control: &control}
}

func override(resource string, seats int32, lasts time.Duration) arcs.Command {
	return changed(order(arcs.Set, "", resource, controls.Args{For: lasts}), func(c *arcs.Command) { c.Capacity = seats })
}

// asks is a request at the gate of oneSeat, which queues.
func asks(user string) arcs.Command {
	return changed(nodetest.Queued(user), func(c *arcs.Command) { c.Gate, c.Threshold = "seats", 3600 })
}

var oneSeat = capacity.Plan{Gates: []capacity.PlannedGate{{Gate: capacity.Gate{Application: nodetest.App, Name: "seats"}, Capacity: 1, Binds: true}}}

func outlookOf(r *nodetest.Rig, c arcs.Command) seats.Outlook {
	var request seats.Request
	defer request.Leave()
	o, err := r.Seats.Enter(&c, &request)
	nodetest.NoError(r.T, err)
	return o
}

func TestAnOverrideServesTheQueueInOrderAndEvictsNobody(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		nodetest.NoError(r.T, r.Capacities.Follow(oneSeat))
		r.Expect(rules.Success, asks("ann"))
		r.Expect(rules.Refused, asks("bob"), asks("cy"))
		r.Expect(rules.Success, override("seats", 2, time.Minute))
		nodetest.NoError(r.T, r.Capacities.Follow(oneSeat)) // A reload leaves it in force.
		r.Expect(rules.Refused, asks("newcomer"), asks("cy"))
		r.Expect(rules.Success, asks("bob"), override("seats", 0, 10*time.Second), asks("ann"), asks("bob"), nodetest.End("ann"), nodetest.End("bob"))
		r.Expect(rules.Refused, asks("cy"))
		time.Sleep(10 * time.Second)
		r.Expect(rules.Refused, asks("later"))
		r.Expect(rules.Success, asks("cy"))
		r.Expect(rules.Refused, asks("newcomer"))
	})
}

func TestAnOverrideIsACeilingForPrograms(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		nodetest.NoError(r.T, r.Capacities.Follow(capacity.Plan{Pools: map[capacity.Pool]int32{{Application: nodetest.App, Resource: "cad"}: 1}}))
		r.Expect(rules.Success, nodetest.Begin("a", 0), nodetest.Begin("b", 0), nodetest.Begin("c", 0), nodetest.Bind("a", "cad", 9))
		r.Expect(rules.Refused, nodetest.Bind("b", "cad", 9))
		r.Expect(rules.Success, override("cad", 2, 0))
		r.Expect(rules.Refused, nodetest.Bind("b", "cad", 1))
		r.Expect(rules.Success, nodetest.Bind("b", "cad", 9))
		r.Expect(rules.Refused, nodetest.Bind("c", "cad", 0))
		r.Expect(rules.Success, order(arcs.Reset, "", "cad", controls.Args{}), nodetest.Release("b", "cad"))
		r.Expect(rules.Refused, nodetest.Bind("b", "cad", 9), order(arcs.Reset, "", "cad", controls.Args{}))
	})
}

func TestAPauseKeepsHoldersAndTheOrder(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		brief := changed(asks("ann"), func(c *arcs.Command) { c.Threshold = 5 })
		r.Expect(rules.Success, brief, order(arcs.Pause, "", "seats", controls.Args{For: time.Minute, Message: "Back soon."}))
		r.Expect(rules.Refused, asks("bob"), asks("cy"))
		time.Sleep(30 * time.Second)
		if o := outlookOf(r, asks("bob")); o.Position != 1 || o.Message != "Back soon." {
			r.Fatalf("bob's outlook is %+v", o)
		}
		r.Expect(rules.Success, brief, nodetest.End("ann"))
		r.Expect(rules.Refused, asks("bob"), changed(asks("bob"), func(c *arcs.Command) { c.Op = arcs.Takeover }))
		time.Sleep(30 * time.Second)
		r.Expect(rules.Refused, asks("cy"))
		r.Expect(rules.Success, asks("bob"))
	})
}

func TestControlsHoldThroughACrashAndAnImport(t *testing.T) {
	var export []byte
	expectInForce := func(r *nodetest.Rig) {
		r.Helper()
		if o := outlookOf(r, asks("eve")); !o.Banned || o.Position != 0 {
			r.Fatalf("eve's outlook is %+v", o)
		}
		r.Expect(rules.Refused, nodetest.Begin("eve", 0), nodetest.Enter("ann"))
	}
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		stream := r.StartStream(asks("eve"))
		r.Expect(rules.Success, order(arcs.Ban, "eve", "", controls.Args{For: time.Hour}), override("seats", 0, 0))
		r.ExpectCut(true, stream)
		stream.Leave()
		expectInForce(r)
		r.Crash(time.Minute)
		expectInForce(r)
		export = r.Export("")
		r.Crash(time.Hour)
		r.Expect(rules.Success, nodetest.Begin("eve", 0))
	})
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Restore(export)
		expectInForce(r)
	})
}

func TestAnOperatorActsOnlyOnWhatWasShown(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, asks("ann"))
		r.Expect(rules.Refused, asks("bob"))
		r.Expect(rules.Success, nodetest.End("ann"), asks("bob"))
		fence := outlookOf(r, asks("bob")).Fence
		for _, shown := range []controls.Shown{{Resource: "seats"}, {Resource: "seats", Fence: fence - 1}} {
			for _, c := range []arcs.Command{order(arcs.Release, "bob", "seats", controls.Args{Shown: &shown}), order(arcs.End, "bob", "", controls.Args{Shown: &shown})} {
				if result, _ := r.Try(c); !errors.Is(result.Err, rules.ErrNotAsShown) {
					r.Fatalf("%+v gave %+v", shown, result)
				}
			}
		}
		r.Expect(rules.Success, order(arcs.Release, "bob", "seats", controls.Args{Shown: &controls.Shown{Resource: "seats", Fence: fence}}))
	})
}

func TestAnOperatorSparesSomeoneWhoWasShownAsIdleAndIsWorkingAgain(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		brief := changed(asks("ann"), func(c *arcs.Command) { c.Threshold = 5 })
		endOverdue := order(arcs.End, "ann", "", controls.Args{Shown: &controls.Shown{Resource: "seats", Fence: outlookOf(r, brief).Fence, Overdue: true}})
		endEmpty := order(arcs.End, "program", "", controls.Args{Shown: &controls.Shown{}})
		time.Sleep(time.Minute)
		r.Expect(rules.Success, brief, nodetest.Begin("program", 0), nodetest.Bind("program", "cad", 1))
		for _, c := range []arcs.Command{endOverdue, endEmpty} {
			if result, _ := r.Try(c); !errors.Is(result.Err, rules.ErrNotAsShown) {
				r.Fatalf("ending %s gave %+v", c.User, result)
			}
		}
		time.Sleep(time.Minute)
		r.Expect(rules.Success, endOverdue, nodetest.Release("program", "cad"), endEmpty)
	})
}

func TestADismissedWaiterIsOutAndIsTold(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		a.Expect(rules.Success, asks("ann"), nodetest.Begin("program", 0))
		polled, bound := make(chan seats.Outlook, 1), make(chan arcs.Result, 1)
		go func() {
			o, _ := b.Seats.Await(b.Context(), new(asks("bob")), -1)
			polled <- o
		}()
		go func() {
			result, _ := b.Calls.Wait(b.Context(), nodetest.Bind("program", "seats", 1), time.Hour)
			bound <- result
		}()
		time.Sleep(time.Second)
		a.Expect(rules.Success, order(arcs.Release, "program", "seats", controls.Args{}))
		if result := <-bound; !errors.Is(result.Err, rules.ErrDismissed) {
			a.Fatalf("the Bind ended with %+v", result)
		}
		a.Expect(rules.Success, order(arcs.End, "bob", "", controls.Args{}))
		<-polled
		again, _ := b.Seats.Await(b.Context(), new(asks("bob")), -1)
		if page := outlookOf(b, asks("bob")); !again.Dismissed || !page.Dismissed || page.Position != 0 {
			a.Fatalf("the next poll got %+v, and the page %+v", again, page)
		}
		if o := outlookOf(b, asks("bob")); o.Dismissed || o.Position != 1 {
			a.Fatalf("asking again gave %+v", o)
		}
	})
}

func TestARefusalLeavesTheCapacityShown(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Begin("a", 0), nodetest.Begin("b", 0), nodetest.Bind("a", "cad", 20))
		r.Expect(rules.Refused, changed(nodetest.Bind("b", "cad", 0), func(c *arcs.Command) { c.Given = 0 }), changed(asks("c"), func(c *arcs.Command) { c.Resource = "cad" }))
		time.Sleep(5 * time.Second)
		r.Expect(rules.Refused, changed(asks("c"), func(c *arcs.Command) { c.Resource = "cad" }))
		time.Sleep(time.Second)
		if row := r.History(time.Hour)[0].Rows[0]; row.Capacity != 20 || row.Refused != 2 {
			r.Fatalf("the history has %+v", row)
		}
	})
}

func TestAlertsComeOnceForEachLongQueue(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		expectAlerts := func(want ...string) {
			r.Helper()
			synctest.Wait()
			page, _ := r.Events(nodetest.App, 0)
			var got []string
			for _, e := range page.Events {
				if e.Type == alerts.LongWait || e.Type == alerts.QueueCleared {
					got = append(got, e.Type+e.Data)
				}
			}
			if !slices.Equal(got, want) {
				r.Fatalf("the alerts are %q, want %q", got, want)
			}
		}
		nodetest.NoError(r.T, r.Configure(map[string]arcs.Settings{nodetest.App: {AlertAfter: 30 * time.Second}}))
		r.Expect(rules.Success, asks("ann"))
		r.Expect(rules.Refused, asks("bob"))
		time.Sleep(20 * time.Second)
		r.Expect(rules.Refused, changed(asks("vip"), func(c *arcs.Command) { c.Priority = 1 }), changed(asks("meek"), func(c *arcs.Command) { c.Priority = -1 }))
		time.Sleep(8 * time.Second)
		expectAlerts()
		time.Sleep(4 * time.Second)
		const first = `long_wait{"seconds":30,"waiting":3}`
		expectAlerts(first)
		r.Crash(time.Second)
		time.Sleep(20 * time.Second)
		expectAlerts(first)
		for _, user := range []string{"bob", "vip", "meek"} {
			r.Expect(rules.Success, order(arcs.End, user, "", controls.Args{}))
		}
		time.Sleep(3 * time.Second)
		expectAlerts(first, "queue_cleared")
	})
}

func TestTheLedgerCountsEachUnitWhileItIsCurrent(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		units := func(count int32) arcs.Command {
			return changed(nodetest.Bind("solver", "cores", 8), func(c *arcs.Command) { c.Count = count })
		}
		r.Expect(rules.Success, nodetest.Begin("solver", 60), units(2))
		time.Sleep(20 * time.Second)
		nodetest.NoError(r.T, r.Configure(map[string]arcs.Settings{nodetest.App: {Ledger: true}}))
		time.Sleep(10 * time.Second)
		r.Expect(rules.Success, units(5))
		time.Sleep(10 * time.Minute)
		r.Expect(rules.Success, nodetest.CheckIn("solver"))
		time.Sleep(30 * time.Second)
		var statement ledger.Statement
		r.Inspect(nodetest.App, func(v arcs.View) { statement = v.Ledger() })
		use := statement.Lines(true, func(a ledger.Account) ledger.Account { return a })[0].Use
		if seconds := (use.Held + 500) / 1000; seconds != 2*10+5*60+5*30 || use.Sessions != 2 {
			r.Fatalf("the ledger has %+v", use)
		}
	})
}
