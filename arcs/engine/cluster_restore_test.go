package engine_test

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// restorable is a store whose contents can be swapped under its users.
type restorable struct {
	current atomic.Pointer[storetest.Memory]
}

func newRestorable() *restorable {
	s := new(restorable)
	s.current.Store(storetest.NewMemory())
	return s
}

func (s *restorable) Append(ctx context.Context, index uint64, batch []byte) error {
	return s.current.Load().Append(ctx, index, batch)
}

func (s *restorable) Read(ctx context.Context, from uint64, each func(uint64, []byte) error) error {
	return s.current.Load().Read(ctx, from, each)
}

func (s *restorable) SaveSnapshot(ctx context.Context, index uint64, chunks iter.Seq2[[]byte, error]) error {
	return s.current.Load().SaveSnapshot(ctx, index, chunks)
}

func (s *restorable) LoadSnapshot(ctx context.Context, each func([]byte) error) (uint64, error) {
	return s.current.Load().LoadSnapshot(ctx, each)
}

func (*restorable) Close() error { return nil }

// handle is one node's way to a restorable store. As a store.Shared must, it appends
// nothing to a batch other than the one that the node knows.
type handle struct {
	*restorable
	loaded *storetest.Memory
}

func (h *handle) LoadSnapshot(ctx context.Context, each func([]byte) error) (uint64, error) {
	h.loaded = h.current.Load()
	return h.loaded.LoadSnapshot(ctx, each)
}

func (h *handle) Append(ctx context.Context, index uint64, batch []byte) error {
	previousIn := func(log *storetest.Memory) (previous string) {
		_ = log.Read(ctx, max(index-1, 1), func(i uint64, batch []byte) error { // A log that lacks it gives "".
			if i == index-1 {
				previous = string(batch)
			}
			return nil
		})
		return previous
	}
	if current := h.current.Load(); current != h.loaded {
		if known := previousIn(h.loaded); known != "" && known != previousIn(current) {
			return store.ErrConflict
		}
		h.loaded = current
	}
	return h.restorable.Append(ctx, index, batch)
}

// backUp copies a log that has no snapshot, and returns a way to go back to the copy.
func (s *restorable) backUp(t *testing.T) (restore func()) {
	export := storetest.NewMemory()
	nodetest.NoError(t, s.Read(t.Context(), 1, func(index uint64, batch []byte) error { return export.Append(t.Context(), index, batch) }))
	return func() { s.current.Store(export) }
}

func withRestorableCluster(t *testing.T, test func(a, b *nodetest.Rig, data *restorable)) {
	for _, carries := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			data := newRestorable()
			a := &nodetest.Rig{T: t, Data: &handle{restorable: data}, Network: &nodetest.Network{Carries: carries}}
			b := &nodetest.Rig{T: t, Data: &handle{restorable: data}, Network: a.Network}
			a.WallStep.Store(int64(5 * time.Hour))
			for _, node := range []*nodetest.Rig{a, b} {
				node.Start()
				defer node.Stop()
			}
			test(a, b, data)
		})
	}
}

func TestNodesRecoverFromAFailoverThatLosesOnlyTicks(t *testing.T) {
	withRestorableCluster(t, func(a, b *nodetest.Rig, data *restorable) {
		slow, socket := a.StartRequest(nodetest.Enter("alice")), b.StartStream(nodetest.Enter("alice"))
		time.Sleep(10 * time.Second)
		restore := data.backUp(a.T)
		time.Sleep(3 * time.Second)
		restore()
		for range 50 {
			time.Sleep(100 * time.Millisecond)
			a.Expect(rules.Success, nodetest.Enter("alice"))
		}
		for _, node := range []*nodetest.Rig{a, b} {
			node.Expect(rules.Refused, nodetest.Enter("bob"))
			node.ExpectCut(false, slow, socket)
			node.ExpectHealth("failed", "recovered")
			node.ExpectCause("has lost the latest changes")
		}
	})
}

func TestALostGrantEndsAndItsFenceIsNeverGivenAgain(t *testing.T) {
	for name, before := range map[string]func(b *nodetest.Rig){
		"the other node had heard of it": func(*nodetest.Rig) {},
		"the other node was cut off":     func(b *nodetest.Rig) { b.Network.Deaf = true; b.SetFault(nodetest.FailBefore) },
	} {
		t.Run(name, func(t *testing.T) {
			withRestorableCluster(t, func(a, b *nodetest.Rig, data *restorable) {
				a.Expect(rules.Success, nodetest.Begin("program", 0), nodetest.Bind("program", "doc", 1))
				time.Sleep(time.Second)
				restore := data.backUp(a.T)
				before(b)
				lost := a.StartStream(nodetest.Enter("alice"))
				time.Sleep(nodetest.Moment)
				restore()
				b.SetFault(nodetest.NoFault)
				b.AwaitInfo()
				time.Sleep(3 * time.Second)
				if next := b.StartRequest(nodetest.Enter("bob")); next.Fence <= lost.Fence {
					b.Errorf("the fence %d came after %d", next.Fence, lost.Fence)
				}
				a.ExpectCut(true, lost)
				a.Expect(rules.Refused, nodetest.Enter("alice"))
			})
		})
	}
}

func TestNodesThatStartOnARestoredStoreGiveNoFenceAgain(t *testing.T) {
	withRestorableCluster(t, func(a, b *nodetest.Rig, data *restorable) {
		b.Stop()
		restore := data.backUp(a.T)
		lost, _ := a.Try(nodetest.Enter("alice"))
		a.Stop()
		restore()
		a.Crash(time.Second)
		if next, _ := a.Try(nodetest.Enter("bob")); next.Fence <= lost.Fence {
			a.Errorf("the fence %d came after %d", next.Fence, lost.Fence)
		}
	})
}

// writeLog returns a store that has so many batches, each of which begins a user.
func writeLog(t *testing.T, batches int) *storetest.Memory {
	data := storetest.NewMemory()
	writer := &nodetest.Rig{T: t, Data: data}
	writer.Start()
	defer writer.Stop()
	for i := range batches {
		writer.Expect(rules.Success, nodetest.Begin(strconv.Itoa(i), 0))
	}
	return data
}

func expectUsers(r *nodetest.Rig, want int) {
	r.Helper()
	if users := slices.Collect(r.Report("").Users); len(users) != want || slices.ContainsFunc(users, func(u rules.UserRow) bool { return u.User == "alice" }) {
		r.Errorf("the node has %v, want the %d users of the restored store", users, want)
	}
}

func TestANodeGoesOnFromWhatARestoredStoreHas(t *testing.T) {
	// The restored log is shorter than the node's, or others have already made it as long, or longer.
	for regrown := range 4 {
		synctest.Test(t, func(t *testing.T) {
			data := newRestorable()
			node := &nodetest.Rig{T: t, Data: data, Network: new(nodetest.Network)}
			node.Start()
			defer node.Stop()
			node.Expect(rules.Success, nodetest.Begin("alice", 0), nodetest.Bind("alice", "doc", 1))
			data.current.Store(writeLog(t, regrown))
			time.Sleep(2 * time.Second)
			expectUsers(node, regrown)
			node.ExpectHealth("failed", "recovered")
		})
	}
}

// untrimmed keeps the batches that its snapshot stands for, as etcd and PostgreSQL do.
type untrimmed struct {
	*restorable
	snapshot atomic.Pointer[keptSnapshot]
}

type keptSnapshot struct {
	index  uint64
	chunks [][]byte
}

func (s *untrimmed) SaveSnapshot(_ context.Context, index uint64, chunks iter.Seq2[[]byte, error]) error {
	kept := &keptSnapshot{index: index}
	for chunk, err := range chunks {
		if err != nil {
			return err
		}
		kept.chunks = append(kept.chunks, slices.Clone(chunk))
	}
	s.snapshot.Store(kept)
	return nil
}

func (s *untrimmed) LoadSnapshot(_ context.Context, each func([]byte) error) (uint64, error) {
	kept := s.snapshot.Load()
	if kept == nil {
		return 0, nil
	}
	for _, chunk := range kept.chunks {
		if err := each(chunk); err != nil {
			return 0, err
		}
	}
	return kept.index, nil
}

var _ store.Store = (*untrimmed)(nil)

func TestANodeThatHasReadOnlyASnapshotNoticesARestore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := &untrimmed{restorable: newRestorable()}
		node := &nodetest.Rig{T: t, Data: data, Network: new(nodetest.Network), SnapshotBytes: 1}
		node.Start()
		defer node.Stop()
		node.Expect(rules.Success, nodetest.Begin("alice", 0), nodetest.Bind("alice", "doc", 1))
		time.Sleep(time.Second)
		node.Crash(0)
		restored := writeLog(t, 5)
		data.snapshot.Store(nil)
		data.current.Store(restored)
		time.Sleep(2 * time.Second)
		expectUsers(node, 5)
	})
}
