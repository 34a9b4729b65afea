package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

const (
	// pollInterval is how often the engine looks for a tick to write, and how
	// often it tries a failing store again.
	pollInterval = 100 * time.Millisecond
	// storeTimeout is how long callers wait for a store that does not answer.
	storeTimeout = 4 * time.Second
)

var errSilent = fmt.Errorf("no answer in %v", storeTimeout)

// load rebuilds the state from the snapshot and the log after it.
func (e *Engine) load(ctx context.Context) error {
	restorer := arcs.NewRestorer()
	index, err := e.store.LoadSnapshot(ctx, func(data []byte) error {
		e.snapshots.lastBytes.Add(int64(len(data)))
		var chunk arcs.Chunk
		if err := decode(data, &chunk); err != nil {
			return err
		}
		if err := restorer.Add(&chunk); err != nil {
			return damaged(err)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading the snapshot: %w", err)
	}
	e.state, e.next = restorer.State(), index+1
	if err := e.catchUp(ctx); err != nil {
		return err
	}
	e.clock = leaseClock{last: e.state.Now(), lastAt: e.uptime(), ticking: e.state.Counting(), restarted: true}
	e.serving = true
	return nil
}

// catchUp applies the log to its end, which settles the fate of a batch whose
// Append failed.
func (e *Engine) catchUp(ctx context.Context) error {
	err := e.store.Read(ctx, e.next, func(index uint64, data []byte) error {
		b, err := decodeBatch(index, data)
		if err != nil {
			return err
		}
		if e.proposed != nil && b.Writer == e.writer {
			e.applyProposed(len(data))
			return nil
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		_ = e.beginBatch(b, len(b.Commands)) // Its writer heard of an import that was refused.
		e.finishBatch(e.uptime(), len(data))
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading the log: %w", err)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.proposed = nil
	return nil
}

// noteHealth records how the latest attempt went. While the store fails, calls
// are refused at once and only ticks and owed activity are tried.
func (e *Engine) noteHealth(err error) {
	if err == nil {
		if e.failure != nil {
			e.failure = nil
			e.options.Observer.StoreRecovered()
		}
		return
	}
	if e.failure == nil || rootCause(e.failure) != rootCause(err) {
		e.options.Observer.StoreFailed(err)
	}
	e.failure = err
	if p := e.proposed; p != nil {
		p.group.finish(ErrUnavailable)
		// Should the batch turn out to be in the log, repeating these is harmless.
		for _, c := range p.Commands[:p.owed] {
			if _, again := e.owed[subjectOf(&c)]; !again {
				e.owed[subjectOf(&c)] = c
			}
		}
	}
	for _, g := range e.queue {
		g.finish(ErrUnavailable)
	}
	e.queue = nil
}

// rootCause leaves out which step met an error, since retries alternate steps.
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// noticeSilence frees the callers of a store that hangs.
func (e *Engine) noticeSilence() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failure == nil && e.proposed != nil && e.uptime()-e.proposed.stamped >= storeTimeout {
		e.noteHealth(fmt.Errorf("writing batch %d: %w", e.proposed.Index, errSilent))
	}
}
