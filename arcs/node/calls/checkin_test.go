package calls_test

import (
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func checkInOnDoc(user string, fence uint64) arcs.Command {
	c := nodetest.CheckIn(user)
	c.Resource, c.Fence = "doc", fence
	return c
}

func TestACheckInTellsOfALostLease(t *testing.T) {
	test := func(r, other *nodetest.Rig) {
		other.Expect(rules.Success, nodetest.Begin("bob", 0), nodetest.Begin("alice", 60))
		first, err := other.Try(nodetest.Bind("alice", "doc", 1))
		nodetest.NoError(r.T, err)
		r.Expect(rules.Success, checkInOnDoc("alice", 0), checkInOnDoc("alice", first.Fence))
		other.Expect(rules.Success, nodetest.Release("alice", "doc"))
		r.Expect(rules.Refused, checkInOnDoc("alice", 0), checkInOnDoc("bob", 0))
		r.Expect(rules.NoSuchUser, checkInOnDoc("carol", 0))

		other.Expect(rules.Success, nodetest.Bind("alice", "doc", 1))
		time.Sleep(30 * time.Second)
		// The answer is 0, but the call is activity like any other.
		r.Expect(rules.Refused, checkInOnDoc("alice", first.Fence))
		r.ExpectFreeAfter(time.Minute, time.Second, nodetest.Bind("bob", "doc", 1))
	}
	nodetest.WithRig(t, func(r *nodetest.Rig) { test(r, r) })
	nodetest.WithCluster(t, test)
}

func TestAnArrayOfCheckInsNeedsNoStore(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		nodetest.AliceHolds(r)
		r.SetFault(nodetest.FailBefore)
		_, err := r.Try(nodetest.Begin("carol", 0))
		if err == nil {
			r.Fatal("the store did not fail")
		}
		answers, err := r.Calls.Run(r.Context(), []arcs.Call{{Command: checkInOnDoc("alice", 1)}, {Command: checkInOnDoc("bob", 0)}})
		if err != nil || answers[0].Code != rules.Success || answers[1].Code != rules.Refused {
			r.Errorf("got %+v, %v", answers, err)
		}
	})
}
