package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

var errRestored = errors.New("the store has lost the latest changes, as after a failover or a restore from a backup: " +
	"this node goes on from what the store has now")

// follow applies the batches that the watch brought, and reads the log if that
// may not be all, or a proposal's fate is still unknown.
func (e *Engine) follow(ctx context.Context) error {
	n, began, before, first := &e.news, e.uptime(), e.clock, e.next
	inTouch := e.shared && !n.missed.Load() && began-max(n.read, n.confirmed) < readInterval
	announced, excused := n.latest.Load(), false
	for range len(n.batches) {
		if b := <-n.batches; inTouch && b.index == e.next {
			excuses, err := e.applyRecord(b.index, b.data)
			// A read meets the same fault, and knows what to do about it.
			excused, inTouch = excused || excuses, err == nil
		}
	}
	if e.next > first {
		e.movedOn(before, began, excused)
	}
	if e.proposed != nil || e.shared && (!inTouch || announced >= e.next) {
		return e.catchUp(ctx)
	}
	return nil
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
		e.loaded = false
		e.snapshots.abandon()
		return errRestored
	case err != nil:
		return fmt.Errorf("reading the log: %w", err)
	}
	e.news.read = began
	if confirm {
		e.news.confirmed = began
	}
	e.movedOn(before, began, excused)
	return nil
}

// movedOn follows the batches that were applied since the clock was as given.
// A proposal that was not among them is not in the log.
func (e *Engine) movedOn(before leaseClock, began time.Duration, excused bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.withdraw()
	// Batches that come this late were the last before an outage.
	if before.ticking && !excused && before.last.by(began)-e.clock.last.time > arcs.Time(outageGap) {
		e.clock.interrupted = true
	}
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
			confirm = false
			if checksumOf(data) != e.lastChecksum {
				return errRestored
			}
			return nil
		}
		excuses, err := e.applyRecord(index, data)
		excused = excused || excuses
		return err
	})
	if err == nil && confirm {
		return excused, errRestored
	}
	return excused, err
}

// applyRecord applies the log's next batch, and reports whether it made up for an outage.
func (e *Engine) applyRecord(index uint64, data []byte) (excuses bool, err error) {
	b, err := decodeBatch(index, data, e.decoded)
	if err != nil {
		e.decoded = nil // It may be partly filled.
		return false, err
	}
	e.decoded = b.Commands
	switch p, astray := e.proposed, b.Previous != 0 && e.lastChecksum != 0 && b.Previous != e.lastChecksum; {
	case astray && e.loaded:
		return false, errRestored
	case astray:
		return false, damaged(fmt.Errorf("batch %d follows another batch than the one before it", index))
	case p != nil && b.Writer == e.writer && checksumOf(data) == p.checksum:
		e.applyProposed(len(data))
	default:
		e.applyForeign(b, data)
	}
	return b.Moment.Outage || b.Import != nil, nil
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
