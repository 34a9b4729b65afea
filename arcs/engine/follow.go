package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

const (
	// readInterval is the longest that a node goes without reading the log, in
	// case its watch is broken.
	readInterval = 250 * time.Millisecond
	// confirmInterval is how often it checks that the log still has its latest batch.
	confirmInterval = time.Second
)

var errRestored = errors.New("the store no longer has what this node read from it, as after a restore from a backup: " +
	"restart every node to go on from what the store has now")

// news is what a node knows of the other nodes' writes.
type news struct {
	latest  atomic.Uint64
	missed  atomic.Bool
	arrived chan struct{}
	// read and confirmed are when the log was last read, and last found to agree.
	read, confirmed time.Duration
}

func (n *news) heard(index uint64) {
	if index == 0 {
		n.missed.Store(true)
	} else {
		n.latest.Store(index)
	}
	select {
	case n.arrived <- struct{}{}:
	default:
	}
}

func (e *Engine) mayBeBehind() bool {
	n := &e.news
	return e.shared && (n.latest.Load() >= e.next || n.missed.Load() || e.uptime()-max(n.read, n.confirmed) >= readInterval)
}

// patience is how long the callers that wait now will go on waiting.
func (e *Engine) patience() time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.queue) == 0 {
		return storeTimeout
	}
	return e.queue[0].began + storeTimeout - e.uptime()
}

// catchUp applies the log to its end, which settles the fate of a batch whose
// Append failed.
func (e *Engine) catchUp(ctx context.Context) error {
	began, before := e.uptime(), e.clock
	confirm := e.shared && e.next > 1 &&
		(!e.loaded || e.news.missed.Swap(false) || e.Failure() != nil || began-e.news.confirmed >= confirmInterval)
	e.news.latest.Store(0)
	e.news.missed.Store(false)

	excused, err := e.readLog(ctx, confirm)
	if confirm && errors.Is(err, store.ErrTrimmed) {
		excused, err = e.readLog(ctx, false)
	}
	switch {
	case e.shared && errors.Is(err, store.ErrTrimmed):
		e.loaded = false
		return fmt.Errorf("this node fell behind, and reads the snapshot again: %w", err)
	case e.shared && e.loaded && (errors.Is(err, store.ErrRewound) || errors.Is(err, errRestored)):
		e.halted = errRestored
		return e.halted
	case err != nil:
		return fmt.Errorf("reading the log: %w", err)
	}
	if e.news.read = began; confirm {
		e.news.confirmed = began
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.withdraw()
	// Batches that come this late were the last before an outage.
	if before.ticking && !excused && before.last.by(began)-e.clock.last.time > arcs.Time(outageGap) {
		e.clock.interrupted = true
	}
	return nil
}

// readLog reports whether any batch made up for an outage.
func (e *Engine) readLog(ctx context.Context, confirm bool) (excused bool, err error) {
	from := e.next
	if confirm {
		from--
	}
	err = e.store.Read(ctx, from, func(index uint64, data []byte) error {
		if index < e.next {
			// A snapshot has no checksum of its last batch, so the first reading gives it.
			e.lastChecksum = cmp.Or(e.lastChecksum, checksumOf(data))
			if confirm = false; checksumOf(data) != e.lastChecksum {
				return errRestored
			}
			return nil
		}
		b, err := decodeBatch(index, data)
		switch {
		case err != nil:
			return err
		case b.Previous != 0 && e.lastChecksum != 0 && b.Previous != e.lastChecksum && e.loaded:
			return errRestored
		case b.Previous != 0 && e.lastChecksum != 0 && b.Previous != e.lastChecksum:
			return damaged(fmt.Errorf("batch %d follows another batch than the one before it", index))
		}
		excused = excused || b.Moment.Outage || b.Import != nil
		if p := e.proposed; p != nil && b.Writer == e.writer && checksumOf(data) == p.checksum {
			e.applyProposed(len(data))
		} else {
			e.applyForeign(b, data)
		}
		return nil
	})
	if err == nil && confirm {
		return excused, errRestored
	}
	return excused, err
}

// Sync returns once this node has every change that any node had acknowledged.
func (e *Engine) Sync() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.sync()
}

// sync gives up the lock while it waits.
func (e *Engine) sync() error {
	if !e.shared {
		return nil
	}
	defer e.mu.Lock()
	_, err := e.submitAndUnlock(call{})
	return err
}
