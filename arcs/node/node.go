// Package node puts together what one Caddy process needs to serve the leases of one store.
//
// [Open] starts the log engine, and builds the services that use it. Gates use Seats, the
// API uses Calls, and a new config gives its capacities to Capacities. Operators' tools read
// the engine directly, with Inspect.
package node

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/backup"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/calls"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/trail"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// Observer hears what an operator should know. Its methods must be quick, and must not call the Node.
type Observer interface {
	engine.Observer
	// Refused is called for each Bind, and each request at a gate, that finds no room. The
	// group is as in arcs.Event. It may be called from many goroutines at once.
	Refused(application, group string)
}

// Node is safe for concurrent use.
type Node struct {
	*engine.Engine
	Seats      *seats.Tracker
	Calls      *calls.Service
	Capacities *capacity.Table
	Trails     *trail.Log
	// evictions has each application's latest, oldest first. The engine's lock guards it.
	evictions map[string][]Eviction
	// settings has each application's, and the same lock guards it.
	settings map[string]arcs.Settings
}

// Open reads the store and starts serving, as engine.Open does.
func Open(ctx context.Context, s store.Store, observer Observer, options engine.Options) (*Node, error) {
	e, err := engine.Open(ctx, s, observer, options)
	if err != nil {
		return nil, err
	}
	n := &Node{Engine: e, Capacities: capacity.NewTable(e), Trails: trail.NewLog(), evictions: map[string][]Eviction{}}
	n.Seats = seats.NewTracker(e, n.Capacities, observer.Refused)
	n.Calls = calls.NewService(e, n.Capacities, observer.Refused)
	e.OnEvent(n.noteEviction)
	e.OnNotice(n.keepSettings)
	return n, nil
}

// Events returns the committed events that follow an ID, and a channel that is closed when there may be more.
func (n *Node) Events(application string, after uint64) (page events.Page, more <-chan struct{}) {
	tx := n.Lock()
	defer tx.Unlock()
	return tx.View(application).Feed().After(after), tx.NextBatch()
}

// Export writes one application, or all if none is named, as of one instant after every earlier call.
func (n *Node) Export(w io.Writer, application string) error {
	parts, err := n.Snapshot()
	if err != nil {
		return err
	}
	return backup.Write(w, parts, application)
}

// evictionsKept is how many recent evictions each application remembers.
const evictionsKept = 100

// Eviction is the end of a lease that its holder did not give up.
type Eviction struct {
	Time time.Time
	arcs.Event
}

// Evictions returns an application's latest since this process started, newest first.
func (n *Node) Evictions(application string) []Eviction {
	defer n.Lock().Unlock()
	recent := slices.Clone(n.evictions[application])
	slices.Reverse(recent)
	return recent
}

func (n *Node) noteEviction(_ engine.Tx, e *arcs.Event) {
	if e.Type == rules.Evicted || e.Type == rules.Released && e.Reason == rules.ReasonOperator {
		recent := n.evictions[e.Application]
		recent = append(recent, Eviction{n.Wall().Time(), *e})
		n.evictions[e.Application] = recent[max(len(recent)-evictionsKept, 0):]
	}
}
