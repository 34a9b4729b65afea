package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
)

// load builds the state afresh, from the snapshot and the log after it. Holders go on being
// served by the old state until the new one is whole.
func (w *writer) load(ctx context.Context, confirm bool) (err error) {
	e := w.e
	defer e.haltOnPanic(&err)
	fresh, snapshotBytes, err := readSnapshot(ctx, w.store)
	if err != nil {
		return fmt.Errorf("reading the snapshot: %w", err)
	}
	w.snapshots.restart(snapshotBytes)
	err = fresh.read(ctx, w.store, confirm && fresh.next > 1, func(b *record.Batch, data []byte) {
		fresh.replay(b, data)
		w.snapshots.count(b, len(data))
	})
	if err != nil {
		return fmt.Errorf("reading the log: %w", err)
	}

	tx := e.Lock()
	defer tx.Unlock()
	tx.withdraw()
	e.replica, e.health.loaded = fresh, true
	e.clock.loaded(fresh.state, e.Uptime())
	e.listeners.notify(tx, Reloaded)
	return nil
}

// readLog applies the log to its end, which also settles the fate of a batch whose append failed.
func (w *writer) readLog(ctx context.Context, confirm bool) error {
	reading := w.startReading()
	err := w.e.replica.read(ctx, w.store, confirm, reading.apply)
	if err == nil {
		reading.finish()
	}
	return err
}

// reading is one run of batches that are applied as they come from the store.
type reading struct {
	w *writer
	// began is the uptime at the start, and before is the clock as it was then.
	began  time.Duration
	before leaseClock
	// excused says that one of the batches has made up for an outage.
	excused bool
}

func (w *writer) startReading() reading {
	return reading{w: w, began: w.e.Uptime(), before: w.e.clock}
}

func (r *reading) apply(b *record.Batch, data []byte) {
	e := r.w.e
	if p := e.proposed; p != nil && b.Writer == e.id && record.Checksum(data) == p.checksum {
		r.w.applier.applyOwn(len(data))
	} else {
		r.w.applier.applyForeign(b, data)
	}
	r.excused = r.excused || b.Moment.Outage || b.Import != nil
}

// finish follows the last of the batches. A proposal that was not among them is not in the log.
func (r *reading) finish() {
	e, tx := r.w.e, r.w.e.Lock()
	defer tx.Unlock()
	tx.withdraw()
	// If even the latest batch is dated well before the reading began, nobody has been writing ticks.
	if r.before.ticking && !r.excused && r.before.last.by(r.began)-e.clock.last.time > clock.Time(outageGap) {
		e.clock.interrupted = true
	}
}
