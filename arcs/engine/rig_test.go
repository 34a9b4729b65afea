package engine_test

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// fault is what goes wrong with one call of the store.
type fault int

const (
	none fault = iota
	failBefore
	failAfter
	crashBefore
	crashAfter
	hang
)

const (
	diskLatency = time.Millisecond
	hangTime    = 20 * time.Second
)

var errDisk = errors.New("disk error")

// disk is one process's way to the stored data. After a crash, nothing more
// reaches the data through it.
type disk struct {
	store.Store
	rig     *rig
	crashed atomic.Bool
}

func (d *disk) step(work func() error) error {
	time.Sleep(cmp.Or(d.rig.latency, diskLatency))
	if d.crashed.Load() {
		return errDisk
	}
	f := d.rig.nextFault()
	if f == hang {
		time.Sleep(hangTime)
	}
	var err error
	if f != failBefore && f != crashBefore && !d.crashed.Load() {
		err = work()
	}
	if f == crashBefore || f == crashAfter {
		d.crashed.Store(true)
	}
	if f != none && f != hang || d.crashed.Load() {
		return errDisk
	}
	return err
}

func (d *disk) Append(ctx context.Context, index uint64, batch []byte) error {
	d.rig.appends.Add(1)
	return d.step(func() error { return d.Store.Append(ctx, index, batch) })
}

func (d *disk) Read(ctx context.Context, from uint64, each func(uint64, []byte) error) error {
	d.rig.reads.Add(1)
	return d.step(func() error { return d.Store.Read(ctx, from, each) })
}

func (d *disk) SaveSnapshot(ctx context.Context, index uint64, chunks iter.Seq2[[]byte, error]) error {
	return d.step(func() error { return d.Store.SaveSnapshot(ctx, index, chunks) })
}

func (d *disk) LoadSnapshot(ctx context.Context, each func([]byte) error) (index uint64, err error) {
	err = d.step(func() (err error) {
		index, err = d.Store.LoadSnapshot(ctx, each)
		return err
	})
	return index, err
}

// rig is an engine on a simulated disk and, inside a bubble, a fake clock.
type rig struct {
	*testing.T
	*engine.Engine
	data store.Store
	disk *disk
	// network is set for a node of a cluster.
	network       *network
	latency       time.Duration
	snapshotBytes int
	standby       bool
	wallStep      atomic.Int64
	appends       atomic.Int64
	reads         atomic.Int64

	mu sync.Mutex
	// faultAt gives the fault of each call of the store, counted from 0.
	faultAt func(step int) fault
	steps   int
	health  []string
	causes  []error
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, data: storetest.NewMemory()}
		r.start()
		defer r.stop()
		test(r)
	})
}

func (r *rig) open() (err error) {
	r.disk = &disk{Store: r.data, rig: r}
	var s store.Store = r.disk
	if r.network != nil {
		s = link{r.disk}
	}
	r.Engine, err = engine.Open(r.Context(), s, engine.Options{
		Observer:      observer{r},
		Wall:          func() time.Time { return time.Now().Add(time.Duration(r.wallStep.Load())) },
		SnapshotBytes: r.snapshotBytes,
		Standby:       r.standby,
	})
	return err
}

// start opens the store, trying again after a planned fault.
func (r *rig) start() {
	for err := r.open(); err != nil; err = r.open() {
		if !errors.Is(err, errDisk) {
			r.Fatal(err)
		}
	}
}

// stop closes the engine, and lets a hung call of the store end.
func (r *rig) stop() {
	if r.Engine != nil && r.Close() != nil {
		time.Sleep(hangTime)
	}
}

func (r *rig) crash(downFor time.Duration) {
	r.disk.crashed.Store(true)
	r.stop()
	time.Sleep(downFor)
	r.start()
}

func (r *rig) setFault(f fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faultAt = func(int) fault { return f }
}

func (r *rig) nextFault() fault {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps++
	if r.faultAt == nil {
		return none
	}
	return r.faultAt(r.steps - 1)
}

func (r *rig) note(health string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.health = append(r.health, health)
}

func (r *rig) expectHealth(want ...string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.health, want) {
		r.Errorf("the observer heard %q, want %q", r.health, want)
	}
}

type observer struct{ rig *rig }

func (observer) Changed([]arcs.Event)    {}
func (observer) Committed(time.Duration) {}
func (observer) Refused(_, _ string)     {}
func (o observer) StoreRecovered()       { o.rig.note("recovered") }
func (o observer) SnapshotFailed(error)  { o.rig.note("snapshot failed") }

func (o observer) StoreFailed(cause error) {
	o.rig.note("failed")
	o.rig.mu.Lock()
	defer o.rig.mu.Unlock()
	o.rig.causes = append(o.rig.causes, cause)
}

func (r *rig) expectCause(text string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(r.causes, func(cause error) bool { return strings.Contains(cause.Error(), text) }) {
		r.Errorf("the observer heard of %v, want %q", r.causes, text)
	}
}

const app = "app"

func begin(user string, threshold float64) arcs.Command {
	return arcs.Command{Op: arcs.Begin, Application: app, User: user, Given: arcs.GivenThreshold, Threshold: threshold}
}

func bind(user, resource string, capacity int32) arcs.Command {
	return arcs.Command{Op: arcs.Bind, Application: app, User: user, Resource: resource, Given: arcs.GivenCapacity, Capacity: capacity}
}

func release(user, resource string) arcs.Command {
	return arcs.Command{Op: arcs.Release, Application: app, User: user, Resource: resource}
}

func checkIn(user string) arcs.Command {
	return arcs.Command{Op: arcs.CheckIn, Application: app, User: user}
}

func end(user string) arcs.Command { return arcs.Command{Op: arcs.End, Application: app, User: user} }

// enter is a request at a gate with one seat and a threshold of a minute.
func enter(user string) arcs.Command {
	return arcs.Command{Op: arcs.Enter, Application: app, User: user, Resource: "seats", Capacity: 1, Threshold: 60}
}

// try runs a command, or a whole request at a gate.
func (r *rig) try(c arcs.Command) (arcs.Result, error) {
	if c.Op != arcs.Enter {
		return r.Do(r.Context(), c)
	}
	var p engine.Passage
	defer p.Leave()
	o, err := r.Enter(&c, &p)
	if !o.Holding {
		return arcs.Result{Err: o.Limit}, err
	}
	return arcs.Result{Code: arcs.Success, Fence: o.Fence, Seat: o.Seat}, err
}

func (r *rig) expect(want arcs.Code, commands ...arcs.Command) {
	r.Helper()
	for _, c := range commands {
		if result, err := r.try(c); err != nil || result.Code != want {
			r.Fatalf("%+v gave %d, %v; want %d", c, result.Code, err, want)
		}
	}
}

func (r *rig) expectError(want error, c arcs.Command) {
	r.Helper()
	if result, err := r.try(c); !errors.Is(err, want) {
		r.Fatalf("%+v gave %d, %v; want %v", c, result.Code, err, want)
	}
}

func (r *rig) info(user string) arcs.Report {
	r.Helper()
	report, err := r.Info(r.Context(), app, user, "")
	if err != nil {
		r.Fatal(err)
	}
	return report
}

// Info is Run for one Info with no token.
func (r *rig) Info(ctx context.Context, application, user, resource string) (arcs.Report, error) {
	answers, err := r.Engine.Run(ctx, []arcs.Call{{Command: arcs.Command{Application: application, User: user, Resource: resource}, Info: true}})
	if err != nil {
		return arcs.Report{}, err
	}
	return answers[0].Report, nil
}
