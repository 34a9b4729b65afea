// Package nodetest runs whole nodes for tests, on a simulated disk that can fail at any call.
// Start with [WithRig] for one node, or [WithCluster] for two. Both use a fake clock.
package nodetest

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// Rig is an engine on a simulated disk and, inside a bubble, a fake clock.
type Rig struct {
	*testing.T
	*node.Node
	Data store.Store
	Disk *Disk
	// Network is set for a node of a cluster.
	Network       *Network
	Latency       time.Duration
	SnapshotBytes int
	Standby       bool
	WallStep      atomic.Int64
	Appends       atomic.Int64
	Reads         atomic.Int64

	Mu sync.Mutex
	// FaultAt gives the fault of each call of the store, counted from 0.
	FaultAt func(step int) Fault
	Steps   int
	Health  []string
	Causes  []error
}

// WithRig runs a test on one node, with a fake clock.
func WithRig(t *testing.T, test func(*Rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &Rig{T: t, Data: storetest.NewMemory()}
		r.Start()
		defer r.Stop()
		test(r)
	})
}

// Open opens the store once.
func (r *Rig) Open() (err error) {
	r.Disk = &Disk{Store: r.Data, rig: r}
	var s store.Store = r.Disk
	if r.Network != nil {
		s = link{r.Disk}
	}
	r.Node, err = node.Open(r.Context(), s, observer{r}, engine.Options{
		Wall:          func() time.Time { return time.Now().Add(time.Duration(r.WallStep.Load())) },
		SnapshotBytes: r.SnapshotBytes,
		Standby:       r.Standby,
	})
	return err
}

// Start opens the store, trying again after a planned fault.
func (r *Rig) Start() {
	for err := r.Open(); err != nil; err = r.Open() {
		if !errors.Is(err, ErrDisk) {
			r.Fatal(err)
		}
	}
}

// Stop closes the engine, and lets a hung call of the store end.
func (r *Rig) Stop() {
	if r.Node != nil && r.Close() != nil {
		time.Sleep(HangTime)
	}
}

// Crash stops the node without letting it write, and starts it again later.
func (r *Rig) Crash(downFor time.Duration) {
	r.Disk.Crashed.Store(true)
	r.Stop()
	time.Sleep(downFor)
	r.Start()
}

// SetFault makes every later call of the store go wrong in one way.
func (r *Rig) SetFault(f Fault) {
	r.Mu.Lock()
	defer r.Mu.Unlock()
	r.FaultAt = func(int) Fault { return f }
}

func (r *Rig) nextFault() Fault {
	r.Mu.Lock()
	defer r.Mu.Unlock()
	r.Steps++
	if r.FaultAt == nil {
		return NoFault
	}
	return r.FaultAt(r.Steps - 1)
}

func (r *Rig) note(health string) {
	r.Mu.Lock()
	defer r.Mu.Unlock()
	r.Health = append(r.Health, health)
}

// ExpectHealth checks all that the observer has heard of the store.
func (r *Rig) ExpectHealth(want ...string) {
	r.Helper()
	r.Mu.Lock()
	defer r.Mu.Unlock()
	if !slices.Equal(r.Health, want) {
		r.Errorf("the observer heard %q, want %q", r.Health, want)
	}
}

// Observer returns one that notes in the rig what it hears of the store's health.
func (r *Rig) Observer() node.Observer { return observer{r} }

type observer struct{ rig *Rig }

func (observer) Changed([]arcs.Event)    {}
func (observer) Committed(time.Duration) {}
func (observer) Refused(_, _ string)     {}
func (o observer) StoreRecovered()       { o.rig.note("recovered") }
func (o observer) SnapshotFailed(error)  { o.rig.note("snapshot failed") }

func (o observer) StoreFailed(cause error) {
	o.rig.note("failed")
	o.rig.Mu.Lock()
	defer o.rig.Mu.Unlock()
	o.rig.Causes = append(o.rig.Causes, cause)
}

// ExpectCause checks that the observer has heard of an error with this text.
func (r *Rig) ExpectCause(text string) {
	r.Helper()
	r.Mu.Lock()
	defer r.Mu.Unlock()
	if !slices.ContainsFunc(r.Causes, func(cause error) bool { return strings.Contains(cause.Error(), text) }) {
		r.Errorf("the observer heard of %v, want %q", r.Causes, text)
	}
}

// NoError ends the test at an error.
func NoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Moment is long enough for what is under way to be committed.
const Moment = 50 * time.Millisecond
