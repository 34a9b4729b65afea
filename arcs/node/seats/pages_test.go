package seats_test

import (
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

var alicesSeat = arcs.Key{Application: nodetest.App, User: "alice", Resource: "seats"}

func openPages(r *nodetest.Rig, ids ...uint64) {
	r.Helper()
	r.Expect(rules.Success, nodetest.Enter("alice"))
	for _, id := range ids {
		nodetest.NoError(r.T, r.Seats.NotePage(alicesSeat, rules.PageArgs{ID: id}))
	}
}

func closePage(r *nodetest.Rig, id uint64) {
	r.Helper()
	nodetest.NoError(r.T, r.Seats.ClosePage(alicesSeat, rules.PageArgs{ID: id, Grace: 5}))
}

func TestOnlyTheLastPageToCloseShortensASeat(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		openPages(r, 1, 2)
		closePage(r, 1)
		closePage(r, 1)
		closePage(r, 3)
		time.Sleep(20 * time.Second)
		r.Expect(rules.Refused, nodetest.Enter("bob"))
		r.Crash(time.Second)
		closePage(r, 2)
		r.ExpectFreeAfter(5*time.Second, 100*time.Millisecond, nodetest.Enter("bob"))
	})
}

func TestTrafficJustAfterTheLastPageGivesAWholeThreshold(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		openPages(r, 1)
		closePage(r, 1)
		r.Expect(rules.Success, nodetest.Enter("alice"))
		expectSeatFreeAfter(r, time.Minute, nodetest.Enter("bob"))
	})
}

func TestClosingAPageNeverLengthensASeat(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		openPages(r, 1)
		time.Sleep(63 * time.Second)
		closePage(r, 1)
		r.Expect(rules.Success, nodetest.Enter("bob"))
	})
}

func TestNodesSharePagesAndTheSecret(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		openPages(a, 1)
		openPages(b, 2)
		closePage(a, 1)
		time.Sleep(10 * time.Second)
		a.Expect(rules.Refused, nodetest.Enter("bob"))
		closePage(a, 2)
		b.ExpectFreeAfter(5*time.Second, time.Second, nodetest.Enter("bob"))

		first, err := a.Secret(nodetest.App)
		nodetest.NoError(a.T, err)
		if second, _ := b.Secret(nodetest.App); first == "" || second != first {
			a.Fatalf("the secrets are %q and %q", first, second)
		}
	})
}

func TestOnlySeatsThatTheQueueNeedsAreAtRisk(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		enter := func(user string) arcs.Command {
			c := nodetest.Enter(user)
			c.Capacity, c.Queue, c.MaxHold = 2, true, 100
			return c
		}
		expect := func(user string, why rules.Reason, wanted bool) {
			r.Helper()
			var risk rules.Risk
			r.Inspect(nodetest.App, func(view arcs.View) { risk = view.Risk(user, "seats") })
			if risk.Reason != why || risk.Wanted != wanted || risk.Left <= 0 {
				r.Fatalf("%s's risk is %+v", user, risk)
			}
		}
		r.Expect(rules.Success, enter("alice"))
		time.Sleep(10 * time.Second)
		r.Expect(rules.Success, enter("bob"))
		expect("alice", rules.ReasonIdle, false)
		r.Expect(rules.Refused, enter("carol"))
		expect("alice", rules.ReasonIdle, true)
		expect("bob", rules.ReasonIdle, false)
		time.Sleep(40 * time.Second)
		r.Expect(rules.Success, enter("alice"))
		r.Expect(rules.Refused, enter("carol"))
		time.Sleep(time.Second)
		expect("bob", rules.ReasonIdle, true)
		expect("alice", rules.ReasonMaxHold, false)
	})
}

func TestOnlyAPersonWinsBackASeat(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		expect := func(want bool, ask func(*arcs.Command, *seats.Request) (seats.Outlook, error)) {
			r.Helper()
			var request seats.Request
			defer request.Leave()
			if o, err := ask(new(nodetest.Queued("alice")), &request); err != nil || o.Holding != want || o.Position != 0 {
				r.Fatalf("got %+v, %v", o, err)
			}
		}
		expect(true, r.Seats.Resume)
		time.Sleep(2 * time.Minute)
		r.Expect(rules.Success, nodetest.Enter("bob"))
		expect(false, r.Seats.Reconnect)
		time.Sleep(2 * time.Minute)
		expect(false, r.Seats.Reconnect)
		r.Logout("bob")
		expect(false, r.Seats.Resume)
		expect(true, r.Seats.Reconnect)
	})
}

func TestAReconnectionEvictsNoHolderOfSeveralUnits(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		enter, bind := nodetest.Queued("alice"), nodetest.Bind("bob", "seats", 2)
		enter.Capacity, bind.Count = 2, 2
		r.Expect(rules.Success, enter)
		time.Sleep(2 * time.Minute)
		r.Expect(rules.Success, nodetest.Begin("bob", 60), bind)
		time.Sleep(2 * time.Minute)
		var request seats.Request
		defer request.Leave()
		if o, err := r.Seats.Reconnect(&enter, &request); err != nil || o.Holding {
			r.Errorf("got %+v, %v", o, err)
		}
	})
}

func TestAWaiterForSeveralUnitsPutsAsManySeatsAtRisk(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		users := []string{"alice", "bob", "carol"}
		for _, user := range users {
			enter := nodetest.Enter(user)
			enter.Capacity = 3
			r.Expect(rules.Success, enter)
			time.Sleep(10 * time.Second)
		}
		bind := nodetest.Bind("dave", "seats", 3)
		bind.Count, bind.Queue = 2, true
		r.Expect(rules.Success, nodetest.Begin("dave", 60))
		r.Expect(rules.Refused, bind)
		r.Inspect(nodetest.App, func(view arcs.View) {
			for i, user := range users {
				if risk := view.Risk(user, "seats"); risk.Wanted != (i < 2) {
					r.Errorf("%s's risk is %+v", user, risk)
				}
			}
		})
	})
}
