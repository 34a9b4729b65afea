package seats_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func TestAWaitEndsWhenTheHolderIdlesAndTakesNoSeat(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Enter("alice"))
		o, waited := r.Await("bob", 80*time.Second)
		if !o.Free || o.Position != 1 || waited < time.Minute || waited > 63*time.Second {
			r.Fatalf("after %v: %+v", waited, o)
		}
		if _, passed := r.StartPassive(nodetest.Enter("alice")); !passed {
			r.Error("waiting evicted the holder")
		}
	})
}

func TestTheNextGetsInWhenTheHeadHasLeft(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Enter("alice"))
		r.Expect(rules.Refused, nodetest.Queued("gone"), nodetest.Queued("bob"))
		r.Logout("alice")
		r.Expect(rules.Refused, nodetest.Queued("newcomer"))
		if o, waited := r.Await("bob", 25*time.Second); !o.Free || waited.Round(time.Second) != 15*time.Second {
			r.Fatalf("after %v: %+v", waited, o)
		}
		r.Expect(rules.Refused, nodetest.Queued("newcomer"))
		r.Expect(rules.Success, nodetest.Queued("bob"))
	})
}

func TestPlacesSurviveACrashAndLapseInSilence(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.StartRequest(nodetest.Enter("alice"))
		r.Expect(rules.Refused, nodetest.Queued("bob"), nodetest.Queued("carol"), nodetest.Queued("dave"))
		r.Crash(time.Hour)
		r.StartRequest(nodetest.Enter("alice"))
		time.Sleep(89 * time.Second)
		r.ExpectPosition("dave", 3)
		r.ExpectPosition("carol", 2)
		time.Sleep(2 * time.Second)
		r.ExpectPosition("dave", 2)
		r.ExpectPosition("bob", 0)
	})
}

func TestFreeingOneSeatDoesNotWakeEveryWaiter(t *testing.T) {
	const waiting = 2000
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Enter("alice"))
		var polls sync.WaitGroup
		var returned atomic.Int64
		for i := range waiting {
			user := strconv.Itoa(i)
			r.Expect(rules.Refused, nodetest.Queued(user))
			polls.Go(func() {
				r.Await(user, 25*time.Second)
				returned.Add(1)
			})
		}
		r.Logout("alice")
		r.Expect(rules.Success, nodetest.Queued("0"))
		time.Sleep(nodetest.Moment)
		if n := returned.Load(); n == 0 || n > waiting/20 {
			r.Errorf("%d polls returned at once", n)
		}
		time.Sleep(15 * time.Second)
		if n := returned.Load(); n != waiting {
			r.Errorf("only %d polls learnt of their new position", n)
		}
		polls.Wait()
	})
}

func TestRepeatedRefusalsAreSeldomWritten(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Enter("alice"))
		before := r.Appends.Load()
		for range 1000 {
			r.Expect(rules.Refused, nodetest.Queued("bob"))
			time.Sleep(10 * time.Millisecond)
		}
		if writes := r.Appends.Load() - before; writes > 25 {
			r.Errorf("1,000 refusals in ten seconds took %d writes", writes)
		}
	})
}

func TestAnOldConfigCannotTakeBackARaisedCapacity(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Enter("alice"))
		r.Expect(rules.Refused, nodetest.Queued("bob"), nodetest.Queued("carol"))
		if err := r.Capacities.Follow(capacity.Plan{Gates: []capacity.PlannedGate{{Gate: capacity.Gate{Application: nodetest.App}, Capacity: 2}}}); err != nil {
			r.Fatal(err)
		}
		r.ExpectPosition("bob", 1)
		time.Sleep(nodetest.Moment)
		r.Expect(rules.Refused, nodetest.Queued("carol"))
		r.Expect(rules.Success, nodetest.Queued("bob"))
	})
}
