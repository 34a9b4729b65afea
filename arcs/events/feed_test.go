package events_test

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
)

const forGood = time.Duration(1<<63 - 1)

func add(f *events.Feed, n int) {
	for range n {
		f.Add(events.Event{Type: "bound"})
	}
}

func expectPage(t *testing.T, f *events.Feed, after uint64, count int, missed uint64) {
	t.Helper()
	page := f.After(after)
	if len(page.Events) != count || page.Missed != missed || count > 0 && page.Events[0].ID != after+missed+1 {
		t.Fatalf("after %d: %d events and %d missed, want %d and %d", after, len(page.Events), page.Missed, count, missed)
	}
}

func TestTheJournalKeepsWhatASubscriptionNeedsWithinItsBounds(t *testing.T) {
	var f events.Feed
	add(&f, events.RecentEvents+5)
	expectPage(t, &f, 0, events.RecentEvents, 5)
	expectPage(t, &f, 1<<40, 0, 0)

	const start = events.RecentEvents + 5
	f.Subscribe(&events.Args{ID: "slow"}, forGood, 0, 0)
	add(&f, events.BacklogEvents)
	expectPage(t, &f, start, events.BacklogEvents, 0)
	add(&f, 7)
	expectPage(t, &f, start, events.BacklogEvents, 7)

	last := f.After(0).LastID
	f.Record([]events.Progress{{ID: "slow", Cursor: last}, {ID: "slow", Cursor: 1}, {ID: "unknown", Cursor: 1}})
	expectPage(t, &f, 0, events.RecentEvents, last-events.RecentEvents)
	if cursor := f.Subscriptions()[0].Cursor; cursor != last {
		t.Errorf("the cursor is %d, want %d", cursor, last)
	}
}

func TestLargeEventsAreBoundedByTheirBytes(t *testing.T) {
	var f events.Feed
	f.Subscribe(&events.Args{ID: "slow"}, forGood, 0, 0)
	request := &events.Args{Data: strings.Repeat("x", 16<<10)}
	for range 10_000 {
		f.Publish(request, 0)
	}
	if kept := len(f.After(0).Events); kept*len(request.Data) > 64<<20 || kept < 4000 {
		t.Errorf("%d events are kept", kept)
	}
}

func TestAnExpiredSubscriptionStillGetsItsBacklog(t *testing.T) {
	for name, end := range map[string]func(*events.Feed){
		"delivered": func(f *events.Feed) { f.Record([]events.Progress{{ID: "s", Cursor: 3}}) },
		"too late":  func(f *events.Feed) { f.Advance(2 * time.Hour) },
	} {
		var f events.Feed
		f.Subscribe(&events.Args{ID: "s"}, time.Minute, 0, 0)
		add(&f, 3)
		if f.Due(time.Minute-1) || !f.Due(time.Minute) {
			t.Fatal("the expiry is not due after a minute")
		}
		f.Advance(time.Minute)
		add(&f, 2)
		if s := f.Subscriptions()[0]; !s.Expired || s.Last != 3 {
			t.Fatalf("the subscription is %+v", s)
		}
		if end(&f); len(f.Subscriptions()) != 0 {
			t.Errorf("%s: the subscription is still there", name)
		}
	}
}

func TestCallersCannotTouchTheConfigsSubscriptionsOrPassTheLimit(t *testing.T) {
	var f events.Feed
	f.Subscribe(&events.Args{ID: "hook", Declared: true}, forGood, 0, 0)
	if done, _ := f.Subscribe(&events.Args{ID: "hook"}, forGood, 0, 0); done || f.Unsubscribe(&events.Args{ID: "hook"}) {
		t.Error("a caller changed the config's subscription")
	}
	for i := 1; i <= events.MaxSubscriptions; i++ {
		if _, full := f.Subscribe(&events.Args{ID: strconv.Itoa(i)}, forGood, 0, 0); full != (i == events.MaxSubscriptions) {
			t.Fatalf("at %d, full is %v", i, full)
		}
	}
}

func TestOneNodeLeadsAtATime(t *testing.T) {
	var f events.Feed
	if !f.Lead(1, 0) || f.Lead(2, events.DeliveryTerm) || !f.Lead(2, events.DeliveryTerm+1) || f.MayLead(1, events.DeliveryTerm+2) {
		t.Error("the right to deliver does not last exactly its term")
	}
}

func TestARestoredFeedGoesOnWhereItWas(t *testing.T) {
	var f, restored events.Feed
	f.Subscribe(&events.Args{ID: "s", Filter: "true"}, time.Minute, 0, 0)
	f.Publish(&events.Args{ID: "once", Data: "{}"}, 0)
	frozen := f.Freeze()
	add(&f, 5)

	if err := restored.Restore(&frozen); err != nil {
		t.Fatal(err)
	}
	restored.Restored()
	restored.Publish(&events.Args{ID: "once"}, 0)
	restored.Publish(&events.Args{ID: "other"}, 0)
	expectPage(t, &restored, 0, 2, 0)
	if !restored.Due(time.Minute) || restored.Restore(&frozen) == nil {
		t.Error("the expiry was lost, or a part was taken twice")
	}
}

func TestEventsThatLeftTheJournalAreFreed(t *testing.T) {
	var f events.Feed
	f.Subscribe(&events.Args{ID: "slow"}, forGood, 0, 0)
	add(&f, 100_000)
	f.Unsubscribe(&events.Args{ID: "slow"})
	for range 5000 {
		f.Add(events.Event{Type: events.Published, Data: strings.Repeat("d", 16<<10)})
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	if kept := len(f.After(0).Events); memory.HeapAlloc > 24<<20 {
		t.Errorf("%d events take %d MiB", kept, memory.HeapAlloc>>20)
	}
}
