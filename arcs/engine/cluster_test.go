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

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// network tells nodes of each other's batches.
type network struct {
	mu       sync.Mutex
	watchers map[*disk]func(uint64, []byte)
	// deaf drops every notice, as a pooler in front of PostgreSQL does.
	deaf bool
	// carries puts each batch in its notice, as etcd does.
	carries bool
}

// link is a node's way to a shared store.
type link struct{ *disk }

func (l link) Append(ctx context.Context, index uint64, batch []byte) error {
	err := l.disk.Append(ctx, index, batch)
	n := l.rig.network
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, heard := range n.watchers {
		switch {
		case err != nil || n.deaf:
		case n.carries:
			heard(index, slices.Clone(batch))
		default:
			heard(index, nil)
		}
	}
	return err
}

func (l link) Watch(ctx context.Context, heard func(uint64, []byte)) {
	n := l.rig.network
	n.mu.Lock()
	if n.watchers == nil {
		n.watchers = map[*disk]func(uint64, []byte){}
	}
	n.watchers[l.disk] = heard
	n.mu.Unlock()
	<-ctx.Done()
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.watchers, l.disk)
}

// withCluster starts two nodes whose wall clocks disagree by hours, on each kind of network.
func withCluster(t *testing.T, test func(a, b *rig)) {
	for _, carries := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			a := &rig{T: t, data: storetest.NewMemory(), network: &network{carries: carries}}
			b := &rig{T: t, data: a.data, network: a.network}
			b.wallStep.Store(int64(5 * time.Hour))
			for _, node := range []*rig{a, b} {
				node.start()
				defer node.stop()
			}
			test(a, b)
		})
	}
}

// keepBusy has users call without rest until the result is called.
func (r *rig) keepBusy(name string) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var users sync.WaitGroup
	for i := range 4 {
		users.Go(func() {
			time.Sleep(time.Duration(i) * diskLatency / 3)
			for ctx.Err() == nil {
				if _, err := r.try(begin(name+strconv.Itoa(i), 0)); err != nil {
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
		withCluster(t, func(a, b *rig) {
			a.network.deaf = deaf
			a.expect(arcs.Success, enter("alice"))
			b.expect(arcs.Success, enter("alice"))
			b.expect(arcs.Refused, enter("bob"))
			a.logout("alice")
			b.expect(arcs.Success, enter("bob"))
			if _, passed := a.startPassive(enter("bob")); !passed {
				a.Error("the new holder's passive request was refused")
			}
		})
	}
}

func TestAHolderInAClusterWaitsOnlyLateInItsThreshold(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		a.expect(arcs.Success, enter("alice"))
		// The first request on each node waits until the log knows of that node.
		b.expect(arcs.Success, enter("alice"))
		for _, step := range []struct {
			idle  time.Duration
			waits bool
		}{{3 * time.Second, false}, {20 * time.Second, false}, {40 * time.Second, true}} {
			time.Sleep(step.idle)
			began := time.Now()
			b.expect(arcs.Success, enter("alice"))
			if waited := time.Since(began); waited > 0 != step.waits {
				b.Errorf("after %v idle, the request waited %v", step.idle, waited)
			}
		}
	})
}

func TestWaitersWakeAndStreamsEndOnOtherNodes(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		socket := a.startStream(enter("alice"))
		time.AfterFunc(10*time.Second, func() { b.expect(arcs.Success, end("alice")) })
		if o, waited := a.await("bob", 25*time.Second); !o.Free || waited > 10*time.Second+moment {
			a.Errorf("after %v: %+v", waited, o)
		}
		a.expectCut(true, socket)
	})
}

func TestLeaseTimeKeepsPaceWhileNodesCompete(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		defer a.keepBusy("a")()
		defer b.keepBusy("b")()
		b.expect(arcs.Success, begin("bob", 0))
		a.expect(arcs.Success, begin("alice", 5), bind("alice", "doc", 1))
		b.expectFreeAfter(5*time.Second, 100*time.Millisecond, bind("bob", "doc", 1))
	})
}

func TestABusyNodeDoesNotStarveAQuietOne(t *testing.T) {
	for latency, longest := range map[time.Duration]time.Duration{diskLatency: 50 * time.Millisecond, 5 * diskLatency: 500 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			busy := &rig{T: t, data: storetest.NewMemory(), network: new(network)}
			quiet := &rig{T: t, data: busy.data, network: busy.network, latency: latency}
			for _, node := range []*rig{busy, quiet} {
				node.start()
				defer node.stop()
			}
			defer busy.keepBusy("busy")()
			for range 10 {
				time.Sleep(333 * time.Millisecond)
				began := time.Now()
				quiet.expect(arcs.Success, begin("alice", 0))
				if waited := time.Since(began); waited > longest {
					t.Errorf("a call waited %v on the fake clock, at a latency of %v", waited, latency)
				}
			}
		})
	}
}

func TestACutOffNodeServesHoldersOnlyUntilTheirDeadline(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		slow, socket := a.startRequest(enter("alice")), a.startStream(enter("alice"))
		time.Sleep(time.Second)
		a.setFault(failBefore)
		for range 11 {
			time.Sleep(5 * time.Second)
			a.expect(arcs.Success, enter("alice"))
		}
		a.expectCut(false, slow, socket)
		for result, _ := b.try(enter("bob")); result.Code != arcs.Success; result, _ = b.try(enter("bob")) {
			time.Sleep(time.Millisecond)
		}
		a.expectCut(true, slow, socket)
		a.expectError(engine.ErrUnavailable, enter("alice"))
		a.expectError(engine.ErrUnavailable, checkIn("alice"))
		if _, passed := a.startPassive(enter("alice")); passed {
			a.Error("a passive request passed")
		}
		a.setFault(none)
		time.Sleep(time.Second)
		a.expect(arcs.Refused, enter("alice"))
	})
}

func TestALongOutageOfTheStoreEvictsNobody(t *testing.T) {
	// The node that recovers first may not have read the last batch before the outage.
	for _, lag := range []time.Duration{0, 1500 * time.Millisecond} {
		withCluster(t, func(a, b *rig) {
			rival := aliceHolds(a)
			time.Sleep(50 * time.Second)
			b.setFault(failBefore)
			time.Sleep(lag)
			a.setFault(failBefore)
			time.Sleep(10 * time.Minute)
			b.setFault(none)
			b.expectFreeAfter(time.Minute, 500*time.Millisecond, rival)
		})
	}
}

func TestANodeThatRestartsBesideOthersIsNoOutage(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		rival := aliceHolds(a)
		began := time.Now()
		time.Sleep(30 * time.Second)
		b.crash(5 * time.Second)
		b.expectFreeAfter(time.Minute-time.Since(began), 100*time.Millisecond, rival)
	})
}

func TestAClusterThatRestartsWholeIsAnOutage(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		rival := aliceHolds(a)
		time.Sleep(50 * time.Second)
		a.stop()
		b.crash(time.Hour)
		b.expectFreeAfter(62*time.Second, 200*time.Millisecond, rival)
	})
}

func TestANodeStartsWhileTheStoreIsDownAndCatchesUpAfterTrimming(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		socket := b.startStream(enter("alice"))
		b.setFault(failBefore)
		a.setFault(failBefore)
		a.snapshotBytes = 200
		a.crash(0)
		a.expectError(engine.ErrUnavailable, enter("bob"))
		a.setFault(none)
		a.awaitInfo()
		a.expect(arcs.Success, end("alice"), enter("bob"))
		a.keepBusyFor(moment)

		b.setFault(none)
		if users := slices.Collect(b.awaitInfo().Users); users[0].User != "bob" {
			b.Errorf("the node has %v", users)
		}
		b.expectCut(true, socket)
	})
}

func (r *rig) keepBusyFor(d time.Duration) {
	defer r.keepBusy("busy")()
	time.Sleep(d)
}

func TestABatchOfANewerVersionStopsTheNode(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		a.expect(arcs.Success, begin("alice", 0))
		if err := a.data.Append(a.Context(), 2, reseal([]byte{4: 2, 0})); err != nil {
			t.Fatal(err)
		}
		b.expectError(engine.ErrUnavailable, begin("bob", 0))
		if err := b.Failure(); !errors.Is(err, store.ErrNewer) {
			t.Errorf("the failure is %v", err)
		}
		b.stop()
		if err := b.open(); !errors.Is(err, store.ErrNewer) {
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
		node := &rig{T: t, data: &brokenProxy{Store: storetest.NewMemory()}, network: new(network)}
		node.start()
		time.Sleep(time.Minute)
		node.stop()
		if len(node.health) != 2 {
			t.Errorf("two causes were reported %d times", len(node.health))
		}
	})
}
