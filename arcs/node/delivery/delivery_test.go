package delivery_test

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/delivery"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

func TestMain(m *testing.M) {
	// The first filter starts the cache's goroutines, which must be outside any bubble.
	if _, err := filter.Compile("true"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

type rig struct {
	t       *testing.T
	leases  *node.Node
	service *delivery.Service
	commits atomic.Int64
}

func (*rig) Changed([]arcs.Event)      {}
func (*rig) StoreFailed(error)         {}
func (*rig) StoreRecovered()           {}
func (*rig) SnapshotFailed(error)      {}
func (*rig) Refused(_, _ string)       {}
func (r *rig) Committed(time.Duration) { r.commits.Add(1) }

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	var err error
	if r.leases, err = node.Open(t.Context(), storetest.NewMemory(), r, engine.Options{}); err != nil {
		t.Fatal(err)
	}
	r.service = delivery.New(r.leases)
	t.Cleanup(func() {
		r.service.Close()
		r.leases.Close()
	})
	return r
}

func (r *rig) configure(webhooks ...delivery.Webhook) {
	<-r.service.Configure([]delivery.Application{{ID: "app", Webhooks: webhooks, Failed: func(string, error) {}}})[0]
}

// publish makes events, and lets a minute pass.
func (r *rig) publish(n int, data string) {
	call := arcs.Call{Command: arcs.Command{Op: arcs.Publish, Application: "app", Feed: &events.Args{Data: data}}}
	if _, err := r.leases.Calls.Run(r.t.Context(), slices.Repeat([]arcs.Call{call}, n)); err != nil {
		r.t.Fatal(err)
	}
	time.Sleep(time.Minute)
}

func (r *rig) expectProgress(want ...events.Progress) {
	r.t.Helper()
	var got []events.Progress
	subscriptions, err := r.leases.Calls.Subscriptions("app")
	if err != nil {
		r.t.Fatal(err)
	}
	for _, s := range subscriptions {
		got = append(got, s.Progress)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("progress: got %+v, want %+v", got, want)
	}
}

type inbox struct {
	down atomic.Bool
	mu   sync.Mutex
	got  []string
}

func (i *inbox) webhook(id, expression string) delivery.Webhook {
	return delivery.Webhook{ID: id, Filter: expression, Handle: func(p delivery.Parcel) error {
		i.mu.Lock()
		defer i.mu.Unlock()
		switch {
		case i.down.Load():
			return errors.New("down")
		case p.Missed != nil:
			i.got = append(i.got, fmt.Sprintf("missed %d-%d", p.Missed.First, p.Missed.Last))
		default:
			i.got = append(i.got, fmt.Sprint(p.Event.ID))
		}
		return nil
	}}
}

func (i *inbox) expect(t *testing.T, want ...string) {
	t.Helper()
	i.mu.Lock()
	defer i.mu.Unlock()
	if !slices.Equal(i.got, want) {
		t.Fatalf("got %q, want %q", i.got, want)
	}
}

func TestCursorsPassWhatDoesNotMatchAndThenNothingIsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		var some, none inbox
		r.configure(none.webhook("none", `user == "x"`), some.webhook("some", "id % 70 == 0"))
		r.publish(220, "{}")
		some.expect(t, "70", "140", "210")
		none.expect(t)
		r.expectProgress(events.Progress{ID: "none", Cursor: 220}, events.Progress{ID: "some", Cursor: 220})

		before := r.commits.Load()
		r.configure(none.webhook("none", `user == "x"`), some.webhook("some", "id % 70 == 0"))
		time.Sleep(10 * time.Minute)
		if n := r.commits.Load() - before; n != 0 {
			t.Errorf("%d batches were written while idle", n)
		}
	})
}

func TestASubscriberThatFallsOffTheJournalIsToldAndHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		var dead, live inbox
		dead.down.Store(true)
		r.configure(dead.webhook("dead", "data.wanted"), live.webhook("live", "data.wanted"))
		r.publish(3, `{"wanted":true}`)
		r.expectProgress(events.Progress{ID: "dead", Backlog: 3, Error: "down"}, events.Progress{ID: "live", Cursor: 3})
		for range 5 {
			r.publish(events.BacklogEvents/5, "")
		}
		r.publish(1, `{"wanted":true}`)
		live.expect(t, "1", "2", "3", "250004")

		dead.down.Store(false)
		time.Sleep(time.Minute)
		dead.expect(t, "1", "missed 2-3", "250004")
		r.expectProgress(events.Progress{ID: "dead", Cursor: 250004}, events.Progress{ID: "live", Cursor: 250004})
	})
}

func TestNewTermsApplyToTheBacklogAndRepeatNothingForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		var changed, other inbox
		changed.down.Store(true)
		r.configure(changed.webhook("changed", ""), other.webhook("other", "id != 2"))
		r.publish(3, "{}")
		r.configure(changed.webhook("changed", "id != 2"), other.webhook("other", "id != 2"))
		r.publish(1, "{}")
		changed.down.Store(false)
		time.Sleep(time.Minute)
		changed.expect(t, "1", "3", "4")
		other.expect(t, "1", "3", "4")

		r.configure(other.webhook("other", "id != 2"))
		r.expectProgress(events.Progress{ID: "other", Cursor: 4})
	})
}
