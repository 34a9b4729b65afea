package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// The errors of a call. They are safe to show to anyone, and the Observer hears the cause.
var (
	// ErrUnavailable leaves open whether the call took effect.
	ErrUnavailable = errors.New("the lease store is failing")
	ErrClosed      = errors.New("the lease store is closed")
	// ErrBusy marks a call that was not made, because too many others are under way.
	ErrBusy = errors.New("the server is busy")
)

// Observer hears what an operator should know. Its methods must be quick, and must not call the Engine.
type Observer interface {
	// Changed gets the changes that this node has committed, in a slice that is used again.
	Changed(events []arcs.Event)
	// StoreFailed is called when the store begins to fail, and once for each further cause.
	StoreFailed(err error)
	StoreRecovered()
	SnapshotFailed(err error)
	// Committed gets the time that a batch took to become durable.
	Committed(took time.Duration)
}

// Options adjust an Engine.
type Options struct {
	// Wall gives the time of day. The default is time.Now.
	Wall func() time.Time
	// SnapshotBytes is the least by which the log grows between snapshots.
	SnapshotBytes int
	// Standby has the engine write nothing until Activate, or until a call needs it to.
	Standby bool
}

// Engine is safe for concurrent use.
type Engine struct {
	observer Observer
	wallTime func() time.Time
	opened   time.Time
	// id tells this engine's batches from any other's.
	id     uint64
	mode   mode
	writer *writer
	// importing allows one import at a time.
	importing sync.Mutex

	// mu is the lock that a Tx holds, and guards the rest. Only the writer changes the
	// replica, the clock and the proposal, so it alone may read those without the lock.
	mu      sync.Mutex
	replica *replica
	clock   leaseClock
	// proposed is the batch that is being appended, or one whose fate is still unknown.
	proposed  *proposal
	queue     callQueue
	activity  activity
	health    health
	listeners listeners
	standby   bool
}

// Open reads the store and starts serving. If a shared store is down, the Engine starts as
// failing. The Engine closes the store, even when Open fails.
func Open(ctx context.Context, s store.Store, observer Observer, options Options) (*Engine, error) {
	if options.Wall == nil {
		options.Wall = time.Now
	}
	e := &Engine{
		observer: observer, wallTime: options.Wall, opened: time.Now(), id: max(rand.Uint64(), 1),
		replica: newReplica(arcs.NewState(), 0), standby: options.Standby,
	}
	e.writer = newWriter(e, s, options.SnapshotBytes)
	e.activity = activity{commands: map[arcs.Key]arcs.Command{}, timer: IdleTimer(e.writer.wakeUp)}
	if shared, ok := s.(store.Shared); ok {
		e.mode = newCluster(e, shared)
	} else {
		e.mode = solo{e}
	}
	if err := e.writer.start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return e, nil
}

// Activate ends Options.Standby.
func (e *Engine) Activate() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.standby = false
	e.writer.wakeUp()
}

// Close commits what is waiting, and closes the store.
func (e *Engine) Close() error {
	tx := e.Lock()
	again, failing := e.health.closed, tx.Failing()
	if e.health.closed = true; !again {
		e.listeners.notify(tx, Interrupted)
	}
	tx.Unlock()
	if again {
		return nil
	}
	// A shared store's calls end when they are cancelled, so there is no need to wait
	// for one that is failing. A disk's calls may hang for good.
	if failing && e.Clustered() {
		e.writer.cancel()
	}
	defer time.AfterFunc(storeTimeout, e.writer.cancel).Stop()
	e.writer.wakeUp()
	select {
	case <-e.writer.stopped:
		return e.writer.store.Close()
	case <-time.After(storeTimeout + time.Second):
		return fmt.Errorf("closing the store: %w", errSilent)
	}
}

// NodeID is this node's number in its cluster, or 0 if no other node writes to the store.
func (e *Engine) NodeID() uint64 { return e.mode.nodeID() }

// Clustered reports whether other nodes may write to the store.
func (e *Engine) Clustered() bool { return e.NodeID() != 0 }

// Uptime is the monotonic clock, by which a node times everything but the leases themselves.
func (e *Engine) Uptime() time.Duration { return time.Since(e.opened) }

// Wall is the time of day.
func (e *Engine) Wall() clock.Wall { return clock.Wall(e.wallTime().UnixMilli()) }

// MayHaveSlept reports whether the machine may have been suspended while other nodes went on.
// Nobody may be answered from memory until the node has caught up. It needs no lock.
func (e *Engine) MayHaveSlept() bool { return e.mode.mayHaveSlept() }

// Failure returns why the store is failing, or nil.
func (e *Engine) Failure() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.health.failure
}

// Commit makes one call, and waits for it.
func (e *Engine) Commit(c Call) (arcs.Result, error) {
	tx := e.Lock()
	pending := tx.Submit(c)
	tx.Unlock()
	return pending.Wait()
}

// Sync returns once this node has every change that any node had acknowledged.
func (e *Engine) Sync() error {
	if !e.Clustered() {
		return nil
	}
	_, err := e.Commit(Call{})
	return err
}

// Inspect lets read see an application's committed state. Every other call waits
// meanwhile, so read must be quick, and must not call the Engine.
func (e *Engine) Inspect(application string, read func(arcs.View)) {
	tx := e.Lock()
	defer tx.Unlock()
	read(tx.View(application))
}

// IdleTimer returns a timer that does nothing until it is reset.
func IdleTimer(do func()) *time.Timer {
	timer := time.AfterFunc(time.Hour, do)
	timer.Stop()
	return timer
}
