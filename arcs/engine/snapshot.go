package engine

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

const (
	defaultSnapshotBytes = 4 << 20
	snapshotTimeout      = 10 * time.Minute
	// A batch that makes up for an outage visits every holder. Replaying this many of them takes as long as reading a snapshot.
	outagesPerSnapshot = 8
)

// snapshotter decides when the log is worth replacing with a snapshot, and writes that in the background.
type snapshotter struct {
	store      store.Store
	observer   Observer
	running    context.Context
	background *sync.WaitGroup
	leastBytes int

	// logBytes is the size of the log since the latest snapshot was begun, and lastBytes the size of that snapshot.
	logBytes  int
	lastBytes atomic.Int64
	busy      atomic.Bool
	cancel    context.CancelFunc
}

// restart follows the reading of a snapshot.
func (s *snapshotter) restart(snapshotBytes int) {
	s.logBytes = 0
	s.lastBytes.Store(int64(snapshotBytes))
}

func (s *snapshotter) count(b *record.Batch, size int) {
	if s.logBytes += size; b.Moment.Outage {
		s.logBytes += int(s.lastBytes.Load() / outagesPerSnapshot)
	}
}

// due is true once the log is half the size of the last snapshot. That bounds both the size
// of the store and the time that a restart takes.
func (s *snapshotter) due() bool {
	return s.logBytes >= max(cmp.Or(s.leastBytes, defaultSnapshotBytes), int(s.lastBytes.Load()/2)) && !s.busy.Load()
}

func (s *snapshotter) start(index uint64, parts iter.Seq[*arcs.Part]) {
	s.busy.Store(true)
	ctx, cancel := context.WithTimeout(s.running, snapshotTimeout)
	s.cancel = cancel
	s.background.Go(func() {
		defer cancel()
		defer s.busy.Store(false)
		if err := s.save(ctx, index, parts); err != nil && s.running.Err() == nil {
			s.observer.SnapshotFailed(err)
		}
	})
}

func (s *snapshotter) save(ctx context.Context, index uint64, parts iter.Seq[*arcs.Part]) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in caddy-arcs itself: %v\n%s", cause, debug.Stack())
		}
	}()
	var encoder record.Encoder
	size := 0
	err = s.store.SaveSnapshot(ctx, index, func(yield func([]byte, error) bool) {
		for part := range parts {
			data, err := encoder.Part(part)
			if size += len(data); !yield(data, cmp.Or(err, ctx.Err())) {
				return
			}
		}
	})
	if err == nil {
		s.lastBytes.Store(int64(size))
	}
	return err
}

// abandon stops the snapshot that is being written, if there is one.
func (s *snapshotter) abandon() {
	if s.cancel != nil {
		s.cancel()
	}
}

// Snapshot returns the whole state, as of one instant after every earlier call.
func (e *Engine) Snapshot() (parts iter.Seq[*arcs.Part], err error) {
	freeze := func(tx Tx) { parts = tx.State().Snapshot() }
	var pending Pending
	tx := e.Lock()
	// A backup is never more wanted than when the disk is failing.
	if tx.ReadsFromMemory() {
		freeze(tx)
	} else {
		pending = tx.Submit(Call{Before: freeze})
	}
	tx.Unlock()
	if _, err := pending.Wait(); err != nil {
		return nil, err
	}
	return parts, nil
}
