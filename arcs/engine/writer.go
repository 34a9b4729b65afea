package engine

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// pollInterval is how often the writer looks for a tick to write, and how often it tries a failing store again.
const pollInterval = 100 * time.Millisecond

// writer is the one goroutine that talks to the store and changes the state. Its mode
// decides what each step does, using the methods here.
type writer struct {
	e         *Engine
	store     store.Store
	applier   applier
	snapshots snapshotter

	wake       chan struct{}
	cancel     context.CancelFunc
	background sync.WaitGroup
	stopped    chan struct{}
	// silence goes off when an append has taken too long.
	silence *time.Timer
	// proposedSinceClose is set once a batch has had the chance to take what Close left waiting.
	proposedSinceClose bool

	// Each batch uses these buffers again.
	encoder  record.Encoder
	commands []arcs.Command
	called   []*arcs.Command
}

func newWriter(e *Engine, s store.Store, snapshotBytes int) *writer {
	w := &writer{e: e, store: s, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	w.snapshots = snapshotter{store: s, observer: e.observer, background: &w.background, leastBytes: snapshotBytes}
	w.applier = applier{e: e, snapshots: &w.snapshots}
	w.silence = IdleTimer(w.noticeSilence)
	return w
}

func (w *writer) start(ctx context.Context) error {
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	w.cancel, w.snapshots.running = cancel, running
	if err := w.e.mode.start(ctx, running); err != nil {
		cancel()
		return err
	}
	go w.run(running)
	return nil
}

// wakeUp has the writer look for work. Any goroutine may call it.
func (w *writer) wakeUp() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *writer) run(ctx context.Context) {
	defer close(w.stopped)
	defer w.background.Wait()
	defer w.cancel()
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()

	for {
		err := w.step(ctx)
		tx := w.e.Lock()
		if err != nil {
			tx.fail(err)
		}
		closing, more, pause := tx.Closed(), tx.hasWork(), w.readyAt()-w.e.Uptime()
		tx.Unlock()

		switch {
		case closing && (err != nil || !more && w.proposedSinceClose):
			return
		case err != nil:
			<-poll.C
		case closing:
		case pause > 0:
			w.sleep(time.After(min(pause, pollInterval)))
		case !more:
			w.sleep(poll.C)
		}
		// Yielding lets the callers that are ready to run join this batch instead of the next.
		runtime.Gosched()
	}
}

func (w *writer) sleep(until <-chan time.Time) {
	select {
	case <-w.wake:
	case <-until:
	}
}

func (w *writer) step(ctx context.Context) (err error) {
	if w.e.health.halted != nil {
		return w.e.health.halted
	}
	defer w.e.haltOnPanic(&err)
	return w.e.mode.step(ctx)
}

// readyAt is the uptime until which the next batch waits, for more callers or for this node's turn.
func (w *writer) readyAt() time.Duration { return max(w.e.mode.resumeAt(), w.e.queue.readyAt()) }

// propose makes the next batch, or returns nil if there is nothing to do. If the batch needs
// writing, it becomes the engine's proposal. Otherwise it has only calls that read.
func (w *writer) propose(tickOnClose bool) *proposal {
	e, tx := w.e, w.e.Lock()
	defer tx.Unlock()
	now := e.Uptime()
	if now < w.readyAt() && !tx.Closed() {
		return nil
	}
	clear(w.called)
	p := &proposal{dated: now, called: w.called[:0], Batch: record.Batch{Index: e.replica.next, Writer: e.id, Previous: e.replica.lastChecksum, Commands: w.commands[:0]}}
	p.Moment.Time, p.Moment.Outage = e.clock.read(now)
	p.Moment.Wall = e.Wall()
	// A tick is a batch that is written even if it has no commands. While the store is failing, it is how the writer tries again.
	tick := e.clock.tickDue(now) || tickOnClose && tx.Closed() && e.clock.ticking || tx.State().Due(p.Moment.Time) || tx.Failing()
	if w.proposedSinceClose = tx.Closed(); (!tick || e.standby) && !tx.hasWork() {
		return nil
	}
	e.standby = false
	// No call may go ahead of any activity, so calls wait if that does not all fit.
	if bytes := e.activity.take(p); len(e.activity.commands) == 0 {
		e.queue.take(p, record.MaxContentBytes-bytes)
	}
	e.mode.complete(p)
	w.commands, w.called = p.Commands, p.called
	if len(p.Commands)+len(p.called) > 0 || p.Import != nil || tick {
		// A snapshot cannot hold half an import.
		p.Snapshot = w.snapshots.due() && !tx.Closed() && (p.Import == nil || p.Import.Last)
		e.proposed = p
	}
	return p
}

// commit appends the engine's proposal and applies it. It returns how long the append took.
func (w *writer) commit(ctx context.Context, p *proposal) (took time.Duration, err error) {
	w.silence.Reset(storeTimeout)
	data, err := w.encoder.Batch(&p.Batch, p.called...)
	if err == nil {
		p.checksum = record.Checksum(data)
		err = w.store.Append(ctx, p.Index, data)
	}
	if took = w.e.Uptime() - p.dated; err != nil {
		return took, fmt.Errorf("writing batch %d: %w", p.Index, err)
	}
	w.e.observer.Committed(took)
	w.applier.applyOwn(len(data))
	return took, nil
}

// answerReads answers a batch that needed no writing, unless catching up for it has failed.
func (w *writer) answerReads(p *proposal, failure error) {
	tx := w.e.Lock()
	defer tx.Unlock()
	if failure != nil {
		p.fail(ErrUnavailable)
		return
	}
	w.applier.applyCalls(tx, p.groups)
}

func (w *writer) fail(err error) {
	tx := w.e.Lock()
	defer tx.Unlock()
	tx.fail(err)
}

// noticeSilence frees the callers of a store that hangs. It runs beside the writer, which is stuck in its append.
func (w *writer) noticeSilence() {
	tx := w.e.Lock()
	defer tx.Unlock()
	if p := w.e.proposed; !tx.Failing() && p != nil && w.e.Uptime()-p.dated >= storeTimeout {
		tx.fail(fmt.Errorf("writing batch %d: %w", p.Index, errSilent))
	}
}
