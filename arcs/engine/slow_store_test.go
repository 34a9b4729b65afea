package engine_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// expectOverdueAfter checks that alice's seat is overdue after about the given time.
func expectOverdueAfter(r *nodetest.Rig, wait, margin time.Duration) {
	r.Helper()
	for _, step := range []struct {
		wait time.Duration
		want rules.Membership
	}{{wait - margin, rules.Current}, {2 * margin, rules.Overdue}} {
		time.Sleep(step.wait)
		r.Inspect(nodetest.App, func(v arcs.View) {
			if seat, _ := v.Membership("alice", "seats"); seat.State != step.want {
				r.Errorf("the seat is %q, want %q", seat.State, step.want)
			}
		})
	}
}

func TestTimePassesWhileEveryWriteIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &nodetest.Rig{T: t, Data: storetest.NewMemory(), Latency: 3300 * time.Millisecond}
		r.Start()
		defer r.Stop()
		r.Expect(rules.Success, nodetest.Enter("alice"))
		// Her renewal may have to wait for one slow tick, and then covers a window of 2.4 seconds. The
		// look must also miss the end of a write, when a view goes by the last batch's time.
		expectOverdueAfter(r, time.Minute, 7*time.Second)
		r.Expect(rules.Success, nodetest.Enter("bob"))
		r.ExpectHealth()
	})
}

func TestTimePassesWhileNodesTakeTurnsOnASlowStore(t *testing.T) {
	for _, latency := range []time.Duration{60 * time.Millisecond, 300 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			a := &nodetest.Rig{T: t, Data: storetest.NewMemory(), Network: new(nodetest.Network), Latency: latency}
			b := &nodetest.Rig{T: t, Data: a.Data, Network: a.Network, Latency: latency}
			for _, node := range []*nodetest.Rig{a, b} {
				node.Start()
				defer node.Stop()
			}
			a.Expect(rules.Success, nodetest.Enter("alice"))
			done := make(chan struct{})
			go func() {
				defer close(done)
				for start := time.Now(); time.Since(start) < 70*time.Second; {
					a.Expect(rules.Success, nodetest.Begin("one", 0))
					b.Expect(rules.Success, nodetest.Begin("other", 0))
				}
			}()
			expectOverdueAfter(a, 63*time.Second, 3*time.Second)
			<-done
		})
	}
}

func TestANodeThatWakesFromSuspensionPassesNobodyUntilItHasCaughtUp(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		socket := a.StartStream(nodetest.Enter("alice"))
		// A suspended machine hears nothing, and only its wall clock shows how long it slept.
		a.SetFault(nodetest.FailBefore)
		b.Expect(rules.Success, nodetest.End("alice"), nodetest.Enter("bob"))
		a.WallStep.Add(int64(time.Hour))
		if result, _ := a.Try(nodetest.Enter("alice")); result.Code == rules.Success {
			a.Error("a holder whose seat is gone passed")
		}
		if _, passed := a.StartPassive(nodetest.Enter("alice")); passed {
			a.Error("a passive request passed")
		}
		time.Sleep(time.Second)
		a.ExpectCut(true, socket)
		a.SetFault(nodetest.NoFault)
		time.Sleep(time.Second)
		a.Expect(rules.Success, nodetest.Enter("bob"))
	})
}

func TestAStepOfANodesWallClockEndsNothing(t *testing.T) {
	nodetest.WithCluster(t, func(a, _ *nodetest.Rig) {
		slow, socket := a.StartRequest(nodetest.Enter("alice")), a.StartStream(nodetest.Enter("alice"))
		a.WallStep.Add(int64(time.Hour))
		a.Expect(rules.Success, nodetest.Enter("alice"))
		time.Sleep(5 * time.Second)
		a.ExpectCut(false, slow, socket)
		a.ExpectHealth()
	})
}
