package engine_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// expectOverdueAfter checks that alice's seat is overdue after about the given time.
func (r *rig) expectOverdueAfter(wait, margin time.Duration) {
	r.Helper()
	for _, step := range []struct {
		wait time.Duration
		want arcs.Membership
	}{{wait - margin, arcs.Current}, {2 * margin, arcs.Overdue}} {
		time.Sleep(step.wait)
		r.Inspect(app, func(v arcs.View) {
			if seat, _ := v.Membership("alice", "seats"); seat.State != step.want {
				r.Errorf("the seat is %q, want %q", seat.State, step.want)
			}
		})
	}
}

func TestTimePassesWhileEveryWriteIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, data: storetest.NewMemory(), latency: 3300 * time.Millisecond}
		r.start()
		defer r.stop()
		r.expect(arcs.Success, enter("alice"))
		r.expectOverdueAfter(time.Minute, 5*time.Second)
		r.expect(arcs.Success, enter("bob"))
		r.expectHealth()
	})
}

func TestTimePassesWhileNodesTakeTurnsOnASlowStore(t *testing.T) {
	for _, latency := range []time.Duration{60 * time.Millisecond, 300 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			a := &rig{T: t, data: storetest.NewMemory(), network: new(network), latency: latency}
			b := &rig{T: t, data: a.data, network: a.network, latency: latency}
			for _, node := range []*rig{a, b} {
				node.start()
				defer node.stop()
			}
			a.expect(arcs.Success, enter("alice"))
			done := make(chan struct{})
			go func() {
				defer close(done)
				for start := time.Now(); time.Since(start) < 70*time.Second; {
					a.expect(arcs.Success, begin("one", 0))
					b.expect(arcs.Success, begin("other", 0))
				}
			}()
			a.expectOverdueAfter(63*time.Second, 3*time.Second)
			<-done
		})
	}
}

func TestANodeThatWakesFromSuspensionPassesNobodyUntilItHasCaughtUp(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		socket := a.startStream(enter("alice"))
		// A suspended machine hears nothing, and only its wall clock shows how long it slept.
		a.setFault(failBefore)
		b.expect(arcs.Success, end("alice"), enter("bob"))
		a.wallStep.Add(int64(time.Hour))
		if result, _ := a.try(enter("alice")); result.Code == arcs.Success {
			a.Error("a holder whose seat is gone passed")
		}
		if _, passed := a.startPassive(enter("alice")); passed {
			a.Error("a passive request passed")
		}
		time.Sleep(time.Second)
		a.expectCut(true, socket)
		a.setFault(none)
		time.Sleep(time.Second)
		a.expect(arcs.Success, enter("bob"))
	})
}

func TestAStepOfANodesWallClockEndsNothing(t *testing.T) {
	withCluster(t, func(a, _ *rig) {
		slow, socket := a.startRequest(enter("alice")), a.startStream(enter("alice"))
		a.wallStep.Add(int64(time.Hour))
		a.expect(arcs.Success, enter("alice"))
		time.Sleep(5 * time.Second)
		a.expectCut(false, slow, socket)
		a.expectHealth()
	})
}
