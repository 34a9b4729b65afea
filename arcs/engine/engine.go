// Package engine runs the lease rules over a store. It appends commands to the
// store's log in batches, applies the log to the rules, and only then answers.
package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// The errors of a call. They are safe to show; the Observer hears the cause.
var (
	// ErrUnavailable leaves open whether the call took effect.
	ErrUnavailable = errors.New("the lease store is failing")
	ErrClosed      = errors.New("the lease store is closed")
	// ErrBusy marks a call that was not made, because too many others are under way.
	ErrBusy = errors.New("the server is busy")
)

// Observer hears what an operator should know. Its methods must be quick, and
// must not call the Engine.
type Observer interface {
	// Changed gets committed changes, in a slice that is used again.
	Changed(events []arcs.Event)
	// StoreFailed is called when failing begins, and once for each further cause.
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
	// Standby has the engine write nothing until Activate, or until a call needs it.
	Standby bool
}

// Engine is safe for concurrent use.
type Engine struct {
	options Options
	store   store.Store
	// shared says that other nodes write to the store too.
	shared bool
	// writer tells this engine's batches from any other's.
	writer uint64
	opened time.Time
	// holds has each seat with requests or recent traffic.
	holds     holdTable
	importing sync.Mutex
	// knownWallLead is wallLead as it was when this node last caught up.
	knownWallLead atomic.Int64

	wake                    chan struct{}
	running                 context.Context
	stop                    context.CancelFunc
	background              sync.WaitGroup
	news                    news
	stopped                 chan struct{}
	linger, silence, cutOff *time.Timer

	// Only the commit goroutine uses these.
	next      uint64
	snapshots snapshots
	staging   *staging
	turn      turn
	// lastChecksum is the latest batch's, or 0 if a snapshot stands for it.
	lastChecksum uint32
	// loaded is false until the log has been read to its end, and flushed true
	// once Close has had its last batch.
	loaded, flushed bool
	// halted is a failure that only a restart ends. It changes only under mu.
	halted error
	fences fenceClock
	// latency is how long the latest append took.
	latency time.Duration
	// Buffers that each batch uses again.
	encoder           encoder
	commands, decoded []arcs.Command
	events            []arcs.Event

	mu            sync.Mutex
	state         *arcs.State
	clock         leaseClock
	queue         []*group
	lastGroupSize int
	gathering     gathering
	// owed has the activity that was acknowledged ahead of its commit. It goes
	// first in the next batch, so that no later call can evict its holder. It may
	// be written late or twice, so it never has a command that gives anything up.
	owed map[subject]arcs.Command
	// owedBy is the uptime at which it needs a batch of its own.
	owedBy time.Duration
	// sealings counts the times that owed activity was taken for a batch. It is also read without mu.
	sealings atomic.Uint64
	// refusalBytes is the size of the refusals owed since this node's last batch.
	refusalBytes int
	// proposed is the batch being appended, or one whose fate is still unknown.
	proposed *proposal
	failure  error
	// causes are those of the present failure that the Observer has heard.
	causes  []string
	closed  bool
	standby bool
	waiters map[subject]*waiter
	// waits counts the API's calls that wait, and polls the gates'.
	waits, polls int
	// applied, if anyone listens, is closed by the next batch.
	applied    chan struct{}
	losses     losses
	evictions  map[string][]Eviction
	capacities Capacities
	// postponed has the seats that were given up while a store of this node alone was failing.
	postponed map[subject]arcs.Command

	lapses      lapses
	latestTerms map[Gate]*terms

	// While a seat is being left, its requests go through the log, after that.
	entering, leaving underWay
}

// subject is a session, or with a resource, a gate's seat.
type subject struct{ application, user, resource string }

func subjectOf(c *arcs.Command) subject { return subject{c.Application, c.User, c.Resource} }

// Open reads the store and starts serving. If a shared store is down, the Engine
// starts as failing. The Engine closes the store, also when Open fails.
func Open(ctx context.Context, s store.Store, options Options) (*Engine, error) {
	if options.Wall == nil {
		options.Wall = time.Now
	}
	e := &Engine{
		options:   options,
		store:     s,
		standby:   options.Standby,
		writer:    rand.Uint64(),
		opened:    time.Now(),
		state:     arcs.NewState(),
		next:      1,
		news:      newNews(),
		wake:      make(chan struct{}, 1),
		stopped:   make(chan struct{}),
		owed:      map[subject]arcs.Command{},
		waiters:   map[subject]*waiter{},
		evictions: map[string][]Eviction{},
		entering:  underWay{},
		postponed: map[subject]arcs.Command{},
		leaving:   underWay{},
	}
	watched, shared := s.(store.Shared)
	e.shared = shared
	e.linger, e.silence, e.cutOff = idleTimer(e.nudge), idleTimer(e.noticeSilence), idleTimer(e.endUnsafeStreams)
	e.lapses.timer, e.latestTerms = idleTimer(e.sweep), map[Gate]*terms{}
	e.knownWallLead.Store(e.wallLead())
	if err := e.firstLoad(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	e.running, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	if shared {
		e.background.Go(func() { watched.Watch(e.running, e.news.heard) })
	}
	go e.run(e.running)
	return e, nil
}

// Activate ends Options.Standby.
func (e *Engine) Activate() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.standby = false
	e.nudge()
}

// idleTimer returns a timer that does nothing until it is reset.
func idleTimer(do func()) *time.Timer {
	timer := time.AfterFunc(time.Hour, do)
	timer.Stop()
	return timer
}

// Close commits what is waiting and closes the store.
func (e *Engine) Close() error {
	e.mu.Lock()
	again := e.closed
	e.closed = true
	if e.failure != nil && e.shared {
		e.stop()
	}
	e.mu.Unlock()
	if again {
		return nil
	}
	e.nudge()

	e.lapseAll()

	// A shared store's calls end with their context. A disk's may hang for good.
	defer time.AfterFunc(storeTimeout, e.stop).Stop()
	select {
	case <-e.stopped:
		return e.store.Close()
	case <-time.After(storeTimeout + time.Second):
		return fmt.Errorf("closing the store: %w", errSilent)
	}
}

// node is what this engine's commands carry as their Node.
func (e *Engine) node() uint64 {
	if !e.shared {
		return 0
	}
	return e.writer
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
