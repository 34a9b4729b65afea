// Package engine runs the lease rules over a store. It appends commands to the
// store's log in batches, applies the log to the rules, and only then answers.
package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// The errors of a call. They are safe to show; the Observer hears the cause.
var (
	// ErrUnavailable leaves open whether the call took effect.
	ErrUnavailable = errors.New("the lease store is failing")
	ErrClosed      = errors.New("the lease store is closed")
)

// Observer hears what an operator should know. Its methods must be quick, and
// must not call the Engine.
type Observer interface {
	// Changed gets committed changes, in a slice that is used again.
	Changed(events []arcs.Event)
	// StoreFailed is called when failing begins, and when its cause changes.
	StoreFailed(err error)
	StoreRecovered()
	SnapshotFailed(err error)
	// Committed gets the time that a batch took to become durable.
	Committed(took time.Duration)
	// Refused is called for each Bind, and each request at a gate, that finds no
	// room, with its arcs.Event.Group. It may be called from many goroutines at once.
	Refused(application, group string)
}

// Options adjust an Engine. Only Observer is required.
type Options struct {
	Observer Observer
	// Wall gives the time that Info displays. The default is time.Now.
	Wall func() time.Time
	// SnapshotBytes is the least that the log grows between snapshots.
	SnapshotBytes int
}

// Engine is safe for concurrent use.
type Engine struct {
	options Options
	store   store.Store
	// writer tells this engine's batches from any other's.
	writer uint64
	opened time.Time
	// holds has a *hold under a subject for each seat with requests or recent traffic.
	holds     sync.Map
	importing sync.Mutex

	wake            chan struct{}
	stop            context.CancelFunc
	stopped         chan struct{}
	linger, silence *time.Timer

	// Only the commit goroutine uses these.
	next      uint64
	snapshots snapshots
	staging   *staging
	// serving is false while Open replays, and flushed true once Close has
	// had its last batch.
	serving, flushed bool
	// Buffers that each batch uses again.
	encoder  encoder
	commands []arcs.Command
	events   []arcs.Event

	mu            sync.Mutex
	state         *arcs.State
	clock         leaseClock
	queue         []*group
	lastGroupSize int
	// owed has the activity that was acknowledged ahead of its commit. It goes
	// first in the next batch, so that no later call can evict its holder.
	owed map[subject]arcs.Command
	// proposed is the batch being appended, or one whose fate is still unknown.
	proposed   *proposal
	failure    error
	closed     bool
	waiters    map[subject]*waiter
	losses     losses
	evictions  map[string][]Eviction
	capacities map[Gate]int32

	// While a seat is being left, its requests go through the log, after that.
	entering, leaving underWay
}

// subject is a session, or with a resource, a gate's seat.
type subject struct{ application, user, resource string }

func subjectOf(c *arcs.Command) subject { return subject{c.Application, c.User, c.Resource} }

// Open reads the store and starts serving. The Engine closes the store, also
// when Open fails.
func Open(ctx context.Context, s store.Store, options Options) (*Engine, error) {
	if options.Wall == nil {
		options.Wall = time.Now
	}
	e := &Engine{
		options:   options,
		store:     s,
		writer:    rand.Uint64(),
		opened:    time.Now(),
		wake:      make(chan struct{}, 1),
		stopped:   make(chan struct{}),
		owed:      map[subject]arcs.Command{},
		waiters:   map[subject]*waiter{},
		evictions: map[string][]Eviction{},
		entering:  underWay{},
		leaving:   underWay{},
	}
	if err := e.load(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	e.linger = time.AfterFunc(0, e.nudge)
	e.silence = time.AfterFunc(storeTimeout, e.noticeSilence)
	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	go e.run(ctx)
	return e, nil
}

// Close commits what is waiting and closes the store.
func (e *Engine) Close() error {
	e.mu.Lock()
	again := e.closed
	e.closed = true
	e.mu.Unlock()
	if again {
		return nil
	}
	e.nudge()

	select {
	case <-e.stopped:
	case <-time.After(storeTimeout):
		e.stop()
		return fmt.Errorf("closing the store: %w", errSilent)
	}
	e.mu.Lock()
	e.eachHold((*hold).lapse)
	e.mu.Unlock()
	return e.store.Close()
}

// uptime is the monotonic clock.
func (e *Engine) uptime() time.Duration { return time.Since(e.opened) }

func (e *Engine) wall() arcs.Wall { return arcs.Wall(e.options.Wall().UnixMilli()) }

// nudge has the commit goroutine look for work.
func (e *Engine) nudge() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}
