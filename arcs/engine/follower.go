package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

const (
	// readInterval is the longest that a node goes without reading the log, in case its watch is broken.
	readInterval = 250 * time.Millisecond
	// confirmInterval is how often it checks that the log still has its latest batch.
	confirmInterval = time.Second
	// keptAnnouncements is how many batches from the watch may wait to be applied. Any more are read from the log.
	keptAnnouncements = 16
)

// follower keeps a cluster's node up with the batches of the others. It applies what the
// store's watch announces, and reads the log whenever that may not be everything.
type follower struct {
	e *Engine
	// The watch sets these: the highest index that it has seen, whether it may have missed
	// something, and the batches that it has brought.
	latest    atomic.Uint64
	missed    atomic.Bool
	announced chan announcement
	// These are the uptimes at which the log was last read, and last found to have this node's latest batch.
	readAt, confirmedAt time.Duration
}

type announcement struct {
	index uint64
	data  []byte
}

// heard is called by the store's watch.
func (f *follower) heard(index uint64, data []byte) {
	if data != nil {
		select {
		case f.announced <- announcement{index, data}:
		default:
		}
	}
	if index == 0 {
		f.missed.Store(true)
	} else {
		f.latest.Store(index)
	}
	f.e.writer.wakeUp()
}

// follow brings the node up to date, as far as it knows of any batch.
func (f *follower) follow(ctx context.Context) error {
	e, reading := f.e, f.e.writer.startReading()
	inTouch := !f.missed.Load() && reading.began-max(f.readAt, f.confirmedAt) < readInterval
	latest, first := f.latest.Load(), e.replica.next
	for range len(f.announced) {
		if a := <-f.announced; inTouch && a.index == e.replica.next {
			// After an error the log is read, which meets the same fault and knows what to do about it.
			b, err := e.replica.decode(a.index, a.data)
			if inTouch = err == nil; inTouch {
				reading.apply(b, a.data)
			}
		}
	}
	if e.replica.next > first {
		reading.finish()
	}
	if e.proposed != nil || !inTouch || latest >= e.replica.next {
		return f.catchUp(ctx)
	}
	return nil
}

// catchUp reads the log to its end. If its error is errRestored or store.ErrTrimmed, the
// node cannot go on from the state that it has.
func (f *follower) catchUp(ctx context.Context) error {
	began, missed := f.e.Uptime(), f.missed.Swap(false)
	confirm := f.e.replica.next > 1 && (missed || f.e.Failure() != nil || began-f.confirmedAt >= confirmInterval)
	f.latest.Store(0)

	switch err := f.e.writer.readLog(ctx, confirm); {
	case errors.Is(err, store.ErrTrimmed):
		return fmt.Errorf("this node fell behind, and reads the snapshot again: %w", err)
	case errors.Is(err, store.ErrRewound) || errors.Is(err, errRestored) || errors.Is(err, errOtherPredecessor):
		return errRestored
	case err != nil:
		return fmt.Errorf("reading the log: %w", err)
	}
	if f.readAt = began; confirm {
		f.confirmedAt = began
	}
	return nil
}
