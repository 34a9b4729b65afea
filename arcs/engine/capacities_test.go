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
	if err := r.SetCapacities(map[engine.Gate]int32{{Application: app}: engine.Varying}); err != nil {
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
		if err := a.SetCapacities(map[engine.Gate]int32{{Application: app}: engine.Varying}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Second)
		a.logout("alice")
		a.expect(arcs.Refused, queued("newcomer"))
		time.Sleep(5 * time.Second)
	})
}
