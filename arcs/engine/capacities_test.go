package engine_test

import (
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

func withCapacity(capacity int32, user string) arcs.Command {
	c := queued(user)
	c.Capacity = capacity
	return c
}

// reloadWithAWaiter has alice in the one seat, and bob waiting for it.
func (r *rig) reloadWithAWaiter() {
	r.Helper()
	r.expect(arcs.Success, enter("alice"))
	r.expect(arcs.Refused, queued("bob"))
	if err := r.SetCapacities(engine.Capacities{Gates: map[engine.Gate]int32{{Application: app}: engine.Varying}}); err != nil {
		r.Fatal(err)
	}
}

func TestNobodyPassesAWaiterWhoseCapacityMayHaveRisen(t *testing.T) {
	withRig(t, func(r *rig) {
		r.reloadWithAWaiter()
		r.expect(arcs.Refused, withCapacity(2, "newcomer"))
		r.expect(arcs.Success, withCapacity(2, "bob"))
	})
}

func TestAWaiterWhoseCapacityHasNotRisenSoonHoldsNobodyUp(t *testing.T) {
	for name, settle := range map[string]func(*rig){
		"request":   func(r *rig) { r.expect(arcs.Refused, queued("bob")); time.Sleep(moment) },
		"no answer": func(*rig) { time.Sleep(16 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.reloadWithAWaiter()
				settle(r)
				r.expect(arcs.Success, withCapacity(2, "staff"))
				r.expectPosition("bob", 1)
			})
		})
	}
}

func TestAnotherNodesReloadDoesNotSkipAnOpenPoll(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		a.expect(arcs.Success, enter("alice"))
		go b.await("bob", 25*time.Second)
		time.Sleep(time.Second)
		if err := a.SetCapacities(engine.Capacities{Gates: map[engine.Gate]int32{{Application: app}: engine.Varying}}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Second)
		a.logout("alice")
		a.expect(arcs.Refused, queued("newcomer"))
		time.Sleep(5 * time.Second)
	})
}

func TestAFixedGateIsACeilingForEveryCaller(t *testing.T) {
	atGate := func(gate string, capacity int32, user string) arcs.Command {
		c := withCapacity(capacity, user)
		c.Gate = gate
		return c
	}
	noCapacity := arcs.Command{Op: arcs.Bind, Application: app, User: "program", Resource: "seats"}
	withRig(t, func(r *rig) {
		noError(r.T, r.SetCapacities(engine.Capacities{Ceilings: map[engine.Pool]int32{{Application: app, Resource: "seats"}: 2}}))
		r.expect(arcs.Success, begin("program", 0), begin("greedy", 0), atGate("seats", 2, "alice"))
		r.expect(arcs.Refused, bind("greedy", "seats", 1))
		r.expect(arcs.Success, noCapacity)
		r.expect(arcs.Refused, atGate("seats", 2, "waiter"), bind("greedy", "seats", 100), bind("greedy", "seats", 0), bind("greedy", "seats", -100))
		r.expect(arcs.Refused, atGate("{path.0}", 100, "wanderer"))
		if result, err := r.Wait(r.Context(), bind("greedy", "seats", 100), time.Minute); result.Code != arcs.Refused || err != nil {
			r.Errorf("a Bind that waits gave %d, %v", result.Code, err)
		}
		r.expect(arcs.Success, bind("greedy", "other", 100), bind("program", "other", 0))

		// The log has the ceiling, so a replay does not need the config.
		r.crash(0)
		if holders := r.Holders(app, "seats", 10); len(holders) != 2 {
			r.Errorf("after a restart, %v hold the seats", holders)
		}
	})
}
