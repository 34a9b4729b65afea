package engine_test

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

// callInLoops has each user call again shortly after its answer, some sooner than others.
func (r *rig) callInLoops(users int, d time.Duration) (calls int64) {
	var loops sync.WaitGroup
	var made atomic.Int64
	began := time.Now()
	for i := range users {
		loops.Go(func() {
			for ; time.Since(began) < d; made.Add(1) {
				time.Sleep(time.Duration(1+i) * 10 * time.Microsecond)
				if _, err := r.try(begin(strconv.Itoa(i), 0)); err != nil {
					r.Error(err)
				}
			}
		})
	}
	loops.Wait()
	return made.Load()
}

func TestCallersThatComeBackShareABatch(t *testing.T) {
	withRig(t, func(r *rig) {
		calls := r.callInLoops(32, 100*diskLatency)
		if each := calls / r.appends.Load(); each < 22 {
			r.Errorf("32 callers were %d to a batch", each)
		}
	})
}

func TestALoneCallerWaitsOnlyForItsWrite(t *testing.T) {
	withRig(t, func(r *rig) {
		r.callInLoops(32, 3*diskLatency)
		// Only the first may wait for the crowd that has left.
		r.expect(arcs.Success, begin("alice", 0))
		began := time.Now()
		r.expect(arcs.Success, checkIn("alice"), bind("alice", "doc", 1), release("alice", "doc"))
		if took := time.Since(began); took != 2*diskLatency {
			r.Errorf("two writes took %v on the fake clock", took)
		}
	})
}

func TestBusyNodesTakeTurns(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		c := &rig{T: a.T, data: a.data, network: a.network}
		c.start()
		defer c.stop()
		var busy sync.WaitGroup
		defer busy.Wait()
		for _, node := range []*rig{a, b, c} {
			busy.Go(func() { node.callInLoops(8, 2*time.Second) })
		}
		batches := func() (n int64) {
			if err := a.data.Read(a.Context(), 1, func(uint64, []byte) error { n++; return nil }); err != nil {
				a.Fatal(err)
			}
			return n
		}
		// By the first long pause, every node has won once.
		time.Sleep(time.Second)
		before := batches()
		for _, node := range []*rig{a, b, c} {
			node.appends.Store(0)
			node.reads.Store(0)
		}
		time.Sleep(time.Second)
		written := batches() - before
		if lost := a.appends.Load() + b.appends.Load() + c.appends.Load() - written; lost > written/10 {
			a.Errorf("%d appends were lost for %d batches", lost, written)
		}
		if reads := a.reads.Load(); a.network.carries && reads > written/10 {
			a.Errorf("a node read the log %d times for %d batches that it had heard", reads, written)
		}
	})
}

func TestANodeReadsWhatItsWatchDropped(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		a.expect(arcs.Success, begin("alice", 0), begin("bob", 0))
		b.setFault(hang)
		time.Sleep(time.Second)
		b.setFault(none)
		for i := range 50 {
			a.expect(arcs.Success, bind("alice", strconv.Itoa(i), 1))
		}
		time.Sleep(hangTime)
		b.expect(arcs.Refused, bind("bob", "0", 1), bind("bob", "49", 1))
	})
}

func TestAnArrayOverSeveralBatchesKeepsItsOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, begin("alice", 0))
		calls := make([]arcs.Call, 1000)
		for i := range calls {
			calls[i].Command = bind("alice", strings.Repeat("x", 1000)+strconv.Itoa(i), 1)
		}
		var others sync.WaitGroup
		defer others.Wait()
		others.Go(func() { r.callInLoops(4, 3*diskLatency) })
		answers, err := r.Engine.Run(r.Context(), calls)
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
	withCluster(t, func(busy, silent *rig) {
		far := &rig{T: busy.T, data: busy.data, network: busy.network, latency: 12 * diskLatency}
		far.start()
		defer far.stop()
		for range 10 {
			far.expect(arcs.Success, begin("ann", 0))
		}
		// Both others write while the request waits for its seat.
		var others sync.WaitGroup
		defer others.Wait()
		others.Go(func() {
			time.Sleep(diskLatency)
			busy.callInLoops(1, diskLatency)
			silent.callInLoops(1, diskLatency)
		})
		request := enter("alice")
		request.Threshold = 4
		var working engine.Passage
		defer working.Leave()
		if o, err := far.Enter(&request, &working); !o.Holding {
			far.Fatal(o, err)
		}
		others.Go(func() { busy.callInLoops(1, 6*time.Second) })
		time.Sleep(5 * time.Second)
		busy.expect(arcs.Refused, enter("bob"))
	})
}
