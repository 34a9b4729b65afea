package engine_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

func queued(user string) arcs.Command {
	c := enter(user)
	c.Queue = true
	return c
}

func (r *rig) await(user string, longest time.Duration) (engine.Outlook, time.Duration) {
	ctx, cancel := context.WithTimeout(r.Context(), longest)
	defer cancel()
	began := time.Now()
	o, err := r.Await(ctx, new(queued(user)), -1)
	if err != nil {
		r.Error(err)
	}
	return o, time.Since(began)
}

func (r *rig) expectPosition(user string, want int) {
	r.Helper()
	if o, err := r.Look(new(queued(user))); o.Position != want {
		r.Fatalf("%s is at %d, %v; want %d", user, o.Position, err, want)
	}
}

func TestAWaitEndsWhenTheHolderIdlesAndTakesNoSeat(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, enter("alice"))
		o, waited := r.await("bob", 80*time.Second)
		if !o.Free || o.Position != 1 || waited < time.Minute || waited > 63*time.Second {
			r.Fatalf("after %v: %+v", waited, o)
		}
		if _, passed := r.startPassive(enter("alice")); !passed {
			r.Error("waiting evicted the holder")
		}
	})
}

func TestTheNextGetsInWhenTheHeadHasLeft(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, enter("alice"))
		r.expect(arcs.Refused, queued("gone"), queued("bob"))
		r.logout("alice")
		r.expect(arcs.Refused, queued("newcomer"))
		if o, waited := r.await("bob", 25*time.Second); !o.Free || waited.Round(time.Second) != 15*time.Second {
			r.Fatalf("after %v: %+v", waited, o)
		}
		r.expect(arcs.Refused, queued("newcomer"))
		r.expect(arcs.Success, queued("bob"))
	})
}

func TestPlacesSurviveACrashAndLapseInSilence(t *testing.T) {
	withRig(t, func(r *rig) {
		r.startRequest(enter("alice"))
		r.expect(arcs.Refused, queued("bob"), queued("carol"), queued("dave"))
		r.crash(time.Hour)
		r.startRequest(enter("alice"))
		time.Sleep(89 * time.Second)
		r.expectPosition("dave", 3)
		r.expectPosition("carol", 2)
		time.Sleep(2 * time.Second)
		r.expectPosition("dave", 2)
		r.expectPosition("bob", 0)
	})
}

func TestFreeingOneSeatDoesNotWakeEveryWaiter(t *testing.T) {
	const waiting = 2000
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, enter("alice"))
		var polls sync.WaitGroup
		var returned atomic.Int64
		for i := range waiting {
			user := strconv.Itoa(i)
			r.expect(arcs.Refused, queued(user))
			polls.Go(func() {
				r.await(user, 25*time.Second)
				returned.Add(1)
			})
		}
		r.logout("alice")
		r.expect(arcs.Success, queued("0"))
		time.Sleep(moment)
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
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, enter("alice"))
		before := r.appends.Load()
		for range 1000 {
			r.expect(arcs.Refused, queued("bob"))
			time.Sleep(10 * time.Millisecond)
		}
		if writes := r.appends.Load() - before; writes > 25 {
			r.Errorf("1,000 refusals in ten seconds took %d writes", writes)
		}
	})
}

func TestAnOldConfigCannotTakeBackARaisedCapacity(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, enter("alice"))
		r.expect(arcs.Refused, queued("bob"), queued("carol"))
		if err := r.SetCapacities(engine.Capacities{Gates: map[engine.Gate]int32{{Application: app}: 2}}); err != nil {
			r.Fatal(err)
		}
		r.expectPosition("bob", 1)
		time.Sleep(moment)
		r.expect(arcs.Refused, queued("carol"))
		r.expect(arcs.Success, queued("bob"))
	})
}
