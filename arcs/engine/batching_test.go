package engine_test

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

// callInLoops has each user call again shortly after its answer, some sooner than others.
func callInLoops(r *nodetest.Rig, users int, d time.Duration) (calls int64) {
	var loops sync.WaitGroup
	var made atomic.Int64
	began := time.Now()
	for i := range users {
		loops.Go(func() {
			for ; time.Since(began) < d; made.Add(1) {
				time.Sleep(time.Duration(1+i) * 10 * time.Microsecond)
				if _, err := r.Try(nodetest.Begin(strconv.Itoa(i), 0)); err != nil {
					r.Error(err)
				}
			}
		})
	}
	loops.Wait()
	return made.Load()
}

func TestCallersThatComeBackShareABatch(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		calls := callInLoops(r, 32, 100*nodetest.DiskLatency)
		if each := calls / r.Appends.Load(); each < 22 {
			r.Errorf("32 callers were %d to a batch", each)
		}
	})
}

func TestALoneCallerWaitsOnlyForItsWrite(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		callInLoops(r, 32, 3*nodetest.DiskLatency)
		// Only the first may wait for the crowd that has left.
		r.Expect(rules.Success, nodetest.Begin("alice", 0))
		began := time.Now()
		r.Expect(rules.Success, nodetest.CheckIn("alice"), nodetest.Bind("alice", "doc", 1), nodetest.Release("alice", "doc"))
		if took := time.Since(began); took != 2*nodetest.DiskLatency {
			r.Errorf("two writes took %v on the fake clock", took)
		}
	})
}

// runArray begins sessions for as many users in one array, each with this much data.
func runArray(r *nodetest.Rig, users, dataBytes int) {
	calls := make([]arcs.Call, users)
	for i := range calls {
		calls[i].Command = nodetest.Begin(strconv.Itoa(i), 0)
		calls[i].Data = strings.Repeat("x", dataBytes)
	}
	if _, err := r.Calls.Run(r.Context(), calls); err != nil {
		r.Error(err)
	}
}

func TestArraysThatComeBackShareABatch(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		const rounds = 50
		var senders sync.WaitGroup
		for i := range 2 {
			senders.Go(func() {
				for range rounds {
					time.Sleep(time.Duration(1+i) * 100 * time.Microsecond)
					runArray(r, 32, 0)
				}
			})
		}
		senders.Wait()
		if appends := r.Appends.Load(); appends > rounds*11/10 {
			r.Errorf("%d rounds of two arrays took %d batches", rounds, appends)
		}
	})
}

func TestALoneSenderOfArraysWaitsOnlyForItsWrites(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		// The largest array needs two batches.
		for _, users := range []int{100, 100, 1, 100, 10, 500, 1} {
			began, before := time.Now(), r.Appends.Load()
			runArray(r, users, 1000)
			if took, writes := time.Since(began), r.Appends.Load()-before; took != time.Duration(writes)*nodetest.DiskLatency {
				r.Errorf("%d calls in %d writes took %v on the fake clock", users, writes, took)
			}
		}
	})
}

func TestBusyNodesTakeTurns(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		c := &nodetest.Rig{T: a.T, Data: a.Data, Network: a.Network}
		c.Start()
		defer c.Stop()
		var busy sync.WaitGroup
		defer busy.Wait()
		for _, node := range []*nodetest.Rig{a, b, c} {
			busy.Go(func() { callInLoops(node, 8, 2*time.Second) })
		}
		batches := func() (n int64) {
			if err := a.Data.Read(a.Context(), 1, func(uint64, []byte) error { n++; return nil }); err != nil {
				a.Fatal(err)
			}
			return n
		}
		// By the first long pause, every node has won once.
		time.Sleep(time.Second)
		before := batches()
		for _, node := range []*nodetest.Rig{a, b, c} {
			node.Appends.Store(0)
			node.Reads.Store(0)
		}
		time.Sleep(time.Second)
		written := batches() - before
		if lost := a.Appends.Load() + b.Appends.Load() + c.Appends.Load() - written; lost > written/10 {
			a.Errorf("%d appends were lost for %d batches", lost, written)
		}
		if reads := a.Reads.Load(); a.Network.Carries && reads > written/10 {
			a.Errorf("a node read the log %d times for %d batches that it had heard", reads, written)
		}
	})
}

func TestANodeReadsWhatItsWatchDropped(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		a.Expect(rules.Success, nodetest.Begin("alice", 0), nodetest.Begin("bob", 0))
		b.SetFault(nodetest.Hang)
		time.Sleep(time.Second)
		b.SetFault(nodetest.NoFault)
		for i := range 50 {
			a.Expect(rules.Success, nodetest.Bind("alice", strconv.Itoa(i), 1))
		}
		time.Sleep(nodetest.HangTime)
		b.Expect(rules.Refused, nodetest.Bind("bob", "0", 1), nodetest.Bind("bob", "49", 1))
	})
}

func TestAnArrayOverSeveralBatchesKeepsItsOrder(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Begin("alice", 0))
		calls := make([]arcs.Call, 1000)
		for i := range calls {
			calls[i].Command = nodetest.Bind("alice", strings.Repeat("x", 1000)+strconv.Itoa(i), 1)
		}
		var others sync.WaitGroup
		defer others.Wait()
		others.Go(func() { callInLoops(r, 4, 3*nodetest.DiskLatency) })
		answers, err := r.Calls.Run(r.Context(), calls)
		if err != nil {
			r.Fatal(err)
		}
		for i, answer := range answers {
			if answer.Fence == 0 || answer.Fence != answers[0].Fence+uint64(i) {
				r.Fatalf("call %d gave %+v", i, answer.Result)
			}
		}
	})
}

func TestRenewalsDoNotWaitForARivalThatHasFallenSilent(t *testing.T) {
	nodetest.WithCluster(t, func(busy, silent *nodetest.Rig) {
		far := &nodetest.Rig{T: busy.T, Data: busy.Data, Network: busy.Network, Latency: 12 * nodetest.DiskLatency}
		far.Start()
		defer far.Stop()
		for range 10 {
			far.Expect(rules.Success, nodetest.Begin("ann", 0))
		}
		// Both others write while the request waits for its seat.
		var others sync.WaitGroup
		defer others.Wait()
		others.Go(func() {
			time.Sleep(nodetest.DiskLatency)
			callInLoops(busy, 1, nodetest.DiskLatency)
			callInLoops(silent, 1, nodetest.DiskLatency)
		})
		request := nodetest.Enter("alice")
		request.Threshold = 4
		var working seats.Request
		defer working.Leave()
		if o, err := far.Seats.Enter(&request, &working); !o.Holding {
			far.Fatal(o, err)
		}
		others.Go(func() { callInLoops(busy, 1, 6*time.Second) })
		time.Sleep(5 * time.Second)
		busy.Expect(rules.Refused, nodetest.Enter("bob"))
	})
}
