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

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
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
	backup := storetest.NewMemory()
	noError(t, s.Read(t.Context(), 1, func(index uint64, batch []byte) error { return backup.Append(t.Context(), index, batch) }))
	return func() { s.current.Store(backup) }
}

func withRestorableCluster(t *testing.T, test func(a, b *rig, data *restorable)) {
	for _, carries := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			data := newRestorable()
			a := &rig{T: t, data: &handle{restorable: data}, network: &network{carries: carries}}
			b := &rig{T: t, data: &handle{restorable: data}, network: a.network}
			a.wallStep.Store(int64(5 * time.Hour))
			for _, node := range []*rig{a, b} {
				node.start()
				defer node.stop()
			}
			test(a, b, data)
		})
	}
}

func TestNodesRecoverFromAFailoverThatLosesOnlyTicks(t *testing.T) {
	withRestorableCluster(t, func(a, b *rig, data *restorable) {
		slow, socket := a.startRequest(enter("alice")), b.startStream(enter("alice"))
		time.Sleep(10 * time.Second)
		restore := data.backUp(a.T)
		time.Sleep(3 * time.Second)
		restore()
		for range 50 {
			time.Sleep(100 * time.Millisecond)
			a.expect(arcs.Success, enter("alice"))
		}
		for _, node := range []*rig{a, b} {
			node.expect(arcs.Refused, enter("bob"))
			node.expectCut(false, slow, socket)
			node.expectHealth("failed", "recovered")
			node.expectCause("has lost the latest changes")
		}
	})
}

func TestALostGrantEndsAndItsFenceIsNeverGivenAgain(t *testing.T) {
	for name, before := range map[string]func(b *rig){
		"the other node had heard of it": func(*rig) {},
		"the other node was cut off":     func(b *rig) { b.network.deaf = true; b.setFault(failBefore) },
	} {
		t.Run(name, func(t *testing.T) {
			withRestorableCluster(t, func(a, b *rig, data *restorable) {
				a.expect(arcs.Success, begin("program", 0), bind("program", "doc", 1))
				time.Sleep(time.Second)
				restore := data.backUp(a.T)
				before(b)
				lost := a.startStream(enter("alice"))
				time.Sleep(moment)
				restore()
				b.setFault(none)
				b.awaitInfo()
				time.Sleep(3 * time.Second)
				if next := b.startRequest(enter("bob")); next.Fence <= lost.Fence {
					b.Errorf("the fence %d came after %d", next.Fence, lost.Fence)
				}
				a.expectCut(true, lost)
				a.expect(arcs.Refused, enter("alice"))
			})
		})
	}
}

func TestNodesThatStartOnARestoredStoreGiveNoFenceAgain(t *testing.T) {
	withRestorableCluster(t, func(a, b *rig, data *restorable) {
		b.stop()
		restore := data.backUp(a.T)
		lost, _ := a.try(enter("alice"))
		a.stop()
		restore()
		a.crash(time.Second)
		if next, _ := a.try(enter("bob")); next.Fence <= lost.Fence {
			a.Errorf("the fence %d came after %d", next.Fence, lost.Fence)
		}
	})
}

// writeLog returns a store that has so many batches, each of which begins a user.
func writeLog(t *testing.T, batches int) *storetest.Memory {
	data := storetest.NewMemory()
	writer := &rig{T: t, data: data}
	writer.start()
	defer writer.stop()
	for i := range batches {
		writer.expect(arcs.Success, begin(strconv.Itoa(i), 0))
	}
	return data
}

func (r *rig) expectUsers(want int) {
	r.Helper()
	if users := slices.Collect(r.info("").Users); len(users) != want || slices.ContainsFunc(users, func(u arcs.UserRow) bool { return u.User == "alice" }) {
		r.Errorf("the node has %v, want the %d users of the restored store", users, want)
	}
}

func TestANodeGoesOnFromWhatARestoredStoreHas(t *testing.T) {
	// The restored log is shorter than the node's, or others have already made it as long, or longer.
	for regrown := range 4 {
		synctest.Test(t, func(t *testing.T) {
			data := newRestorable()
			node := &rig{T: t, data: data, network: new(network)}
			node.start()
			defer node.stop()
			node.expect(arcs.Success, begin("alice", 0), bind("alice", "doc", 1))
			data.current.Store(writeLog(t, regrown))
			time.Sleep(2 * time.Second)
			node.expectUsers(regrown)
			node.expectHealth("failed", "recovered")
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
		node := &rig{T: t, data: data, network: new(network), snapshotBytes: 1}
		node.start()
		defer node.stop()
		node.expect(arcs.Success, begin("alice", 0), bind("alice", "doc", 1))
		time.Sleep(time.Second)
		node.crash(0)
		restored := writeLog(t, 5)
		data.snapshot.Store(nil)
		data.current.Store(restored)
		time.Sleep(2 * time.Second)
		node.expectUsers(5)
	})
}
