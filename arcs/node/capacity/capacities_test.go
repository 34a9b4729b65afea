package capacity_test

import (
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func withCapacity(capacity int32, user string) arcs.Command {
	c := nodetest.Queued(user)
	c.Capacity = capacity
	return c
}

// reloadWithAWaiter has alice in the one seat, and bob waiting for it.
func reloadWithAWaiter(r *nodetest.Rig) {
	r.Helper()
	r.Expect(rules.Success, nodetest.Enter("alice"))
	r.Expect(rules.Refused, nodetest.Queued("bob"))
	if err := r.Capacities.Follow(capacity.Plan{Gates: []capacity.PlannedGate{{Gate: capacity.Gate{Application: nodetest.App}, Capacity: capacity.Varying}}}); err != nil {
		r.Fatal(err)
	}
}

func TestNobodyPassesAWaiterWhoseCapacityMayHaveRisen(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		reloadWithAWaiter(r)
		r.Expect(rules.Refused, withCapacity(2, "newcomer"))
		r.Expect(rules.Success, withCapacity(2, "bob"))
	})
}

func TestAWaiterWhoseCapacityHasNotRisenSoonHoldsNobodyUp(t *testing.T) {
	for name, settle := range map[string]func(*nodetest.Rig){
		"request":   func(r *nodetest.Rig) { r.Expect(rules.Refused, nodetest.Queued("bob")); time.Sleep(nodetest.Moment) },
		"no answer": func(*nodetest.Rig) { time.Sleep(16 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				reloadWithAWaiter(r)
				settle(r)
				r.Expect(rules.Success, withCapacity(2, "staff"))
				r.ExpectPosition("bob", 1)
			})
		})
	}
}

func TestAnotherNodesReloadDoesNotSkipAnOpenPoll(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		a.Expect(rules.Success, nodetest.Enter("alice"))
		go b.Await("bob", 25*time.Second)
		time.Sleep(time.Second)
		if err := a.Capacities.Follow(capacity.Plan{Gates: []capacity.PlannedGate{{Gate: capacity.Gate{Application: nodetest.App}, Capacity: capacity.Varying}}}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Second)
		a.Logout("alice")
		a.Expect(rules.Refused, nodetest.Queued("newcomer"))
		time.Sleep(5 * time.Second)
	})
}

func TestAFixedGateIsACeilingForEveryCaller(t *testing.T) {
	atGate := func(gate string, capacity int32, user string) arcs.Command {
		c := withCapacity(capacity, user)
		c.Gate = gate
		return c
	}
	noCapacity := arcs.Command{Op: arcs.Bind, Application: nodetest.App, User: "program", Resource: "seats"}
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		nodetest.NoError(r.T, r.Capacities.Follow(capacity.Plan{Pools: map[capacity.Pool]int32{{Application: nodetest.App, Resource: "seats"}: 2}}))
		r.Expect(rules.Success, nodetest.Begin("program", 0), nodetest.Begin("greedy", 0), atGate("seats", 2, "alice"))
		r.Expect(rules.Refused, nodetest.Bind("greedy", "seats", 1))
		r.Expect(rules.Success, noCapacity)
		r.Expect(rules.Refused, atGate("seats", 2, "waiter"), nodetest.Bind("greedy", "seats", 100), nodetest.Bind("greedy", "seats", 0), nodetest.Bind("greedy", "seats", -100))
		r.Expect(rules.Refused, atGate("{path.0}", 100, "wanderer"))
		if result, err := r.Calls.Wait(r.Context(), nodetest.Bind("greedy", "seats", 100), time.Minute); result.Code != rules.Refused || err != nil {
			r.Errorf("a Bind that waits gave %d, %v", result.Code, err)
		}
		r.Expect(rules.Success, nodetest.Bind("greedy", "other", 100), nodetest.Bind("program", "other", 0))

		// The log has the ceiling, so a replay does not need the config.
		r.Crash(0)
		var holders []string
		r.Inspect(nodetest.App, func(v arcs.View) { holders = v.PoolOf("seats").HoldersByAge() })
		if len(holders) != 2 {
			r.Errorf("after a restart, %v hold the seats", holders)
		}
	})
}
