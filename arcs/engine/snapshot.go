package engine

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
)

const defaultSnapshotBytes = 2 << 20

// snapshots decides when the log is worth replacing.
type snapshots struct {
	// logBytes is the size of the log since the latest snapshot was begun.
	logBytes  int
	lastBytes atomic.Int64
	busy      atomic.Bool
	running   sync.WaitGroup
}

// snapshotIfDue starts a snapshot once the log is half the size of the last,
// which bounds both the store's size and the replay at a restart.
func (e *Engine) snapshotIfDue(ctx context.Context) {
	s := &e.snapshots
	least := cmp.Or(e.options.SnapshotBytes, defaultSnapshotBytes)
	// A snapshot could not hold half an import.
	if e.staging != nil || s.logBytes < max(least, int(s.lastBytes.Load()/2)) || !s.busy.CompareAndSwap(false, true) {
		return
	}
	s.logBytes = 0
	e.mu.Lock()
	index, chunks := e.next-1, e.state.Snapshot()
	e.mu.Unlock()

	s.running.Go(func() {
		defer s.busy.Store(false)
		var buffer encoder
		size := 0
		err := e.store.SaveSnapshot(ctx, index, func(yield func([]byte, error) bool) {
			for chunk := range chunks {
				data, err := encode(&buffer, chunk)
				size += len(data)
				if !yield(data, cmp.Or(err, ctx.Err())) {
					return
				}
			}
		})
		if err == nil {
			s.lastBytes.Store(int64(size))
		} else if ctx.Err() == nil {
			e.options.Observer.SnapshotFailed(err)
		}
	})
}
