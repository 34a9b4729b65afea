package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

const (
	// reachTimeout is how long a node that starts waits for a sign of its store.
	reachTimeout = 2 * time.Second
	loadTimeout  = 2 * time.Minute
	// joinTime is how long a node that has loaded listens for another's tick,
	// before it concludes that none was running.
	joinTime = 2 * tickInterval
)

// firstLoad fails only if the store can never serve. A shared one that is down is
// tried again.
func (e *Engine) firstLoad(ctx context.Context) error {
	err := e.reach(ctx)
	if err == nil {
		err = e.load(ctx)
	}
	if errors.Is(err, ErrHalted) || err != nil && e.shared && !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrNewer) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.fail(err)
		return nil
	}
	return err
}

// load builds the state from the snapshot and the log after it.
// Holders go on passing by the old state until the new one is whole.
func (e *Engine) load(ctx context.Context) (err error) {
	defer e.haltOnPanic(&err)
	if e.shared {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, loadTimeout)
		defer cancel()
	}
	state, index, err := e.readSnapshot(ctx)
	if err != nil {
		return fmt.Errorf("reading the snapshot: %w", err)
	}

	reader := &Engine{options: e.options, store: e.store, shared: e.shared, opened: e.opened, state: state, next: index + 1}
	reader.snapshots.lastBytes.Store(e.snapshots.lastBytes.Load())
	if err := reader.catchUp(ctx); err != nil {
		return err
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.withdraw()
	e.state, e.next, e.lastChecksum, e.staging = reader.state, reader.next, reader.lastChecksum, reader.staging
	e.snapshots.logBytes = reader.snapshots.logBytes
	e.news.read, e.news.confirmed = reader.news.read, reader.news.confirmed
	e.fences.saw(e.state.FenceFloor(), e.uptime())
	e.loaded = true
	e.clock.loaded(e.state, e.uptime())
	if e.shared && e.clock.ticking && !errors.Is(e.failure, errRestored) {
		e.turn.resume = e.uptime() + joinTime
	}
	// Seats may have ended in the batches that were missed, and a restore may have lost renewals.
	e.eachHold(func(h *hold) {
		h.mu.Lock()
		h.unvouched = h.unvouched || h.freshUntil != 0
		h.mu.Unlock()
		h.lapse()
	})
	return nil
}

// reach asks for a batch that cannot exist, which a store that is up refuses at once.
func (e *Engine) reach(ctx context.Context) error {
	if !e.shared {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	err := e.store.Read(ctx, math.MaxInt64-1, func(uint64, []byte) error { return nil })
	if err != nil && !errors.Is(err, store.ErrRewound) {
		return fmt.Errorf("reaching the store: %w", err)
	}
	return nil
}

// chunksAhead is how many chunks are decoded at once, while an earlier one is restored.
const chunksAhead = 4

func (e *Engine) readSnapshot(ctx context.Context) (*arcs.State, uint64, error) {
	restorer, size := arcs.NewRestorer(), 0
	var pending []func() (*arcs.Chunk, error)
	restoreAllBut := func(n int) error {
		for ; len(pending) > n; pending = slices.Delete(pending, 0, 1) {
			if chunk, err := pending[0](); err != nil {
				return err
			} else if err := restorer.Add(chunk); err != nil {
				return damaged(err)
			}
		}
		return nil
	}
	index, err := e.store.LoadSnapshot(ctx, func(data []byte) error {
		size += len(data)
		pending = append(pending, startDecoding(bytes.Clone(data)))
		return restoreAllBut(chunksAhead)
	})
	if err == nil {
		err = restoreAllBut(0)
	}
	if err != nil {
		return nil, 0, err
	}
	e.snapshots.lastBytes.Store(int64(size))
	return restorer.State(), index, nil
}

func startDecoding(data []byte) (await func() (*arcs.Chunk, error)) {
	await = sync.OnceValues(func() (*arcs.Chunk, error) {
		chunk := new(arcs.Chunk)
		return chunk, decode(data, chunk)
	})
	go func() { _, _ = await() }()
	return await
}
