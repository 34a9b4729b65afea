package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// keepBusy has users call without rest until the result is called.
func keepBusy(r *nodetest.Rig, name string) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var users sync.WaitGroup
	for i := range 4 {
		users.Go(func() {
			time.Sleep(time.Duration(i) * nodetest.DiskLatency / 3)
			for ctx.Err() == nil {
				if _, err := r.Try(nodetest.Begin(name+strconv.Itoa(i), 0)); err != nil {
					r.Error(err)
					return
				}
			}
		})
	}
	return func() { cancel(); users.Wait() }
}

func TestAHolderMovesBetweenNodesAtOnce(t *testing.T) {
	for _, deaf := range []bool{false, true} {
		nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
			a.Network.Deaf = deaf
			a.Expect(rules.Success, nodetest.Enter("alice"))
			b.Expect(rules.Success, nodetest.Enter("alice"))
			b.Expect(rules.Refused, nodetest.Enter("bob"))
			a.Logout("alice")
			b.Expect(rules.Success, nodetest.Enter("bob"))
			if _, passed := a.StartPassive(nodetest.Enter("bob")); !passed {
				a.Error("the new holder's passive request was refused")
			}
		})
	}
}

func TestAHolderInAClusterWaitsOnlyLateInItsThreshold(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		a.Expect(rules.Success, nodetest.Enter("alice"))
		// The first request on each node waits until the log knows of that node.
		b.Expect(rules.Success, nodetest.Enter("alice"))
		for _, step := range []struct {
			idle  time.Duration
			waits bool
		}{{3 * time.Second, false}, {20 * time.Second, false}, {40 * time.Second, true}} {
			time.Sleep(step.idle)
			began := time.Now()
			b.Expect(rules.Success, nodetest.Enter("alice"))
			if waited := time.Since(began); waited > 0 != step.waits {
				b.Errorf("after %v idle, the request waited %v", step.idle, waited)
			}
		}
	})
}

func TestWaitersWakeAndStreamsEndOnOtherNodes(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		socket := a.StartStream(nodetest.Enter("alice"))
		time.AfterFunc(10*time.Second, func() { b.Expect(rules.Success, nodetest.End("alice")) })
		if o, waited := a.Await("bob", 25*time.Second); !o.Free || waited > 10*time.Second+nodetest.Moment {
			a.Errorf("after %v: %+v", waited, o)
		}
		a.ExpectCut(true, socket)
	})
}

func TestLeaseTimeKeepsPaceWhileNodesCompete(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		defer keepBusy(a, "a")()
		defer keepBusy(b, "b")()
		b.Expect(rules.Success, nodetest.Begin("bob", 0))
		a.Expect(rules.Success, nodetest.Begin("alice", 5), nodetest.Bind("alice", "doc", 1))
		b.ExpectFreeAfter(5*time.Second, 100*time.Millisecond, nodetest.Bind("bob", "doc", 1))
	})
}

func TestABusyNodeDoesNotStarveAQuietOne(t *testing.T) {
	for latency, longest := range map[time.Duration]time.Duration{nodetest.DiskLatency: 50 * time.Millisecond, 5 * nodetest.DiskLatency: 500 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			busy := &nodetest.Rig{T: t, Data: storetest.NewMemory(), Network: new(nodetest.Network)}
			quiet := &nodetest.Rig{T: t, Data: busy.Data, Network: busy.Network, Latency: latency}
			for _, node := range []*nodetest.Rig{busy, quiet} {
				node.Start()
				defer node.Stop()
			}
			defer keepBusy(busy, "busy")()
			for range 10 {
				time.Sleep(333 * time.Millisecond)
				began := time.Now()
				quiet.Expect(rules.Success, nodetest.Begin("alice", 0))
				if waited := time.Since(began); waited > longest {
					t.Errorf("a call waited %v on the fake clock, at a latency of %v", waited, latency)
				}
			}
		})
	}
}

func TestACutOffNodeServesHoldersOnlyUntilTheirDeadline(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		slow, socket := a.StartRequest(nodetest.Enter("alice")), a.StartStream(nodetest.Enter("alice"))
		time.Sleep(time.Second)
		a.SetFault(nodetest.FailBefore)
		for range 11 {
			time.Sleep(5 * time.Second)
			a.Expect(rules.Success, nodetest.Enter("alice"))
		}
		a.ExpectCut(false, slow, socket)
		for result, _ := b.Try(nodetest.Enter("bob")); result.Code != rules.Success; result, _ = b.Try(nodetest.Enter("bob")) {
			time.Sleep(time.Millisecond)
		}
		a.ExpectCut(true, slow, socket)
		a.ExpectError(engine.ErrUnavailable, nodetest.Enter("alice"))
		a.ExpectError(engine.ErrUnavailable, nodetest.CheckIn("alice"))
		if _, passed := a.StartPassive(nodetest.Enter("alice")); passed {
			a.Error("a passive request passed")
		}
		a.SetFault(nodetest.NoFault)
		time.Sleep(time.Second)
		a.Expect(rules.Refused, nodetest.Enter("alice"))
	})
}

func TestALongOutageOfTheStoreEvictsNobody(t *testing.T) {
	// The node that recovers first may not have read the last batch before the outage.
	for _, lag := range []time.Duration{0, 1500 * time.Millisecond} {
		nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
			rival := nodetest.AliceHolds(a)
			time.Sleep(50 * time.Second)
			b.SetFault(nodetest.FailBefore)
			time.Sleep(lag)
			a.SetFault(nodetest.FailBefore)
			time.Sleep(10 * time.Minute)
			b.SetFault(nodetest.NoFault)
			b.ExpectFreeAfter(time.Minute, 500*time.Millisecond, rival)
		})
	}
}

func TestANodeThatRestartsBesideOthersIsNoOutage(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		rival := nodetest.AliceHolds(a)
		began := time.Now()
		time.Sleep(30 * time.Second)
		b.Crash(5 * time.Second)
		b.ExpectFreeAfter(time.Minute-time.Since(began), 100*time.Millisecond, rival)
	})
}

func TestAClusterThatRestartsWholeIsAnOutage(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		rival := nodetest.AliceHolds(a)
		time.Sleep(50 * time.Second)
		a.Stop()
		b.Crash(time.Hour)
		b.ExpectFreeAfter(62*time.Second, 200*time.Millisecond, rival)
	})
}

func TestANodeStartsWhileTheStoreIsDownAndCatchesUpAfterTrimming(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		socket := b.StartStream(nodetest.Enter("alice"))
		b.SetFault(nodetest.FailBefore)
		a.SetFault(nodetest.FailBefore)
		a.SnapshotBytes = 200
		a.Crash(0)
		a.ExpectError(engine.ErrUnavailable, nodetest.Enter("bob"))
		a.SetFault(nodetest.NoFault)
		a.AwaitInfo()
		a.Expect(rules.Success, nodetest.End("alice"), nodetest.Enter("bob"))
		keepBusyFor(a, nodetest.Moment)

		b.SetFault(nodetest.NoFault)
		if users := slices.Collect(b.AwaitInfo().Users); users[0].User != "bob" {
			b.Errorf("the node has %v", users)
		}
		b.ExpectCut(true, socket)
	})
}

func keepBusyFor(r *nodetest.Rig, d time.Duration) {
	defer keepBusy(r, "busy")()
	time.Sleep(d)
}

func TestABatchOfANewerVersionStopsTheNode(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		a.Expect(rules.Success, nodetest.Begin("alice", 0))
		if err := a.Data.Append(a.Context(), 2, reseal([]byte{4: 2, 0})); err != nil {
			t.Fatal(err)
		}
		b.ExpectError(engine.ErrUnavailable, nodetest.Begin("bob", 0))
		if err := b.Failure(); !errors.Is(err, store.ErrNewer) {
			t.Errorf("the failure is %v", err)
		}
		b.Stop()
		if err := b.Open(); !errors.Is(err, store.ErrNewer) {
			t.Errorf("opening gave %v", err)
		}
	})
}

// brokenProxy fails in two ways by turns, from another port each time.
type brokenProxy struct {
	store.Store
	port int
}

func (p *brokenProxy) Read(context.Context, uint64, func(uint64, []byte) error) error {
	if p.port++; p.port%2 == 0 {
		return io.ErrUnexpectedEOF
	}
	return fmt.Errorf("write tcp 127.0.0.1:%d: broken pipe", p.port)
}

func TestEachCauseOfAFailureIsReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &nodetest.Rig{T: t, Data: &brokenProxy{Store: storetest.NewMemory()}, Network: new(nodetest.Network)}
		node.Start()
		time.Sleep(time.Minute)
		node.Stop()
		if len(node.Health) != 2 {
			t.Errorf("two causes were reported %d times", len(node.Health))
		}
	})
}
