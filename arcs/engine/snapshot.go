package engine

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	defaultSnapshotBytes = 4 << 20
	snapshotTimeout      = 10 * time.Minute
)

// snapshots decides when the log is worth replacing.
type snapshots struct {
	// logBytes is the size of the log since the latest snapshot was begun.
	logBytes  int
	lastBytes atomic.Int64
	busy      atomic.Bool
	cancel    context.CancelFunc
}

// abandon stops the snapshot that is being written, whose state the store no longer has.
func (s *snapshots) abandon() {
	if s.cancel != nil {
		s.cancel()
	}
}

// snapshotDue is true once the log is half the size of the last snapshot, which
// bounds both the store's size and the replay at a restart.
func (e *Engine) snapshotDue() bool {
	s := &e.snapshots
	least := cmp.Or(e.options.SnapshotBytes, defaultSnapshotBytes)
	return s.logBytes >= max(least, int(s.lastBytes.Load()/2)) && !s.busy.Load() && !e.closed
}

func (e *Engine) startSnapshot() {
	s, index, chunks := &e.snapshots, e.next-1, e.state.Snapshot()
	s.busy.Store(true)
	ctx, cancel := context.WithTimeout(e.running, snapshotTimeout)
	s.cancel = cancel
	e.background.Go(func() {
		defer cancel()
		defer s.busy.Store(false)
		defer func() {
			if cause := recover(); cause != nil {
				e.options.Observer.SnapshotFailed(fmt.Errorf("a fault in caddy-arcs itself: %v\n%s", cause, debug.Stack()))
			}
		}()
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
		} else if e.running.Err() == nil {
			e.options.Observer.SnapshotFailed(err)
		}
	})
}
