package delivery

import (
	"context"
	"sync"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
)

// term is a stretch of time in which this node has the right to deliver.
type term struct {
	courier *courier
	// ctx ends when the right does, even if the courier is waiting for the store.
	ctx             context.Context
	end             context.CancelFunc
	expiry          *time.Timer
	until, recorded time.Time

	// mu guards the rest, and the mailboxes.
	mu      sync.Mutex
	journal []events.Event
	// gone is the last event that has left the journal.
	gone uint64
	// sorted is the last event that every mailbox has been offered.
	sorted uint64
	// subscriptions is the list that boxes was last brought in line with.
	subscriptions []events.Subscription
	boxes         map[string]*mailbox
	index         filter.Index[*audience]
	candidates    []*audience
}

// audience is the mailboxes that share a filter.
type audience struct {
	filter *filter.Filter
	boxes  []*mailbox
	// offered is the last event that all of them have been offered.
	offered uint64
}

func newTerm(ctx context.Context, c *courier, until time.Time) *term {
	t := &term{courier: c, until: until, recorded: time.Now()}
	t.ctx, t.end = context.WithCancel(ctx)
	t.expiry = time.AfterFunc(time.Until(until), t.end)
	return t
}

func (t *term) extend(until time.Time) {
	t.until = until
	t.expiry.Reset(time.Until(until))
}

func (t *term) over() bool { return t.ctx.Err() != nil }

// follow takes the latest journal and subscriptions.
func (t *term) follow(feed engine.Feed) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// The list is copied for each change, so its address tells whether there was one.
	list := feed.Subscriptions
	changed := len(list) != len(t.subscriptions) || len(list) > 0 && &list[0] != &t.subscriptions[0]
	if changed {
		t.enrol(list, feed.LastID)
	}
	t.journal = feed.Events
	for _, owed := range feed.Owed {
		box := t.boxes[owed.Subscription]
		box.collect(owed)
		t.wake(box)
	}
	if changed || t.gone != feed.Missed {
		t.gone = feed.Missed
		for _, box := range t.boxes {
			box.lose(t.gone, t.sorted)
			t.wake(box)
		}
	}
	t.sorted = max(t.sorted, t.gone)
}

// enrol gives each subscription a mailbox, which is new if its terms are.
func (t *term) enrol(list []events.Subscription, lastID uint64) {
	former, sorted, regroup := t.boxes, lastID, false
	t.subscriptions, t.boxes = list, make(map[string]*mailbox, len(list))
	for i := range list {
		s := &list[i]
		box, from := former[s.ID], s.Cursor
		if box != nil {
			box.offered = max(box.offered, t.sorted)
			from = max(from, box.cursor())
		}
		if box != nil && box.serves(s) {
			delete(former, s.ID)
		} else {
			box, regroup = newMailbox(t.ctx, s, from), true
		}
		box.expired, box.last, box.owed = s.Expired, s.Last, events.Owed{}
		t.boxes[s.ID], sorted = box, min(sorted, box.offered)
	}
	for _, box := range former {
		box.close()
	}
	if t.sorted = sorted; regroup || len(former) > 0 {
		t.regroup()
	}
}

func (t *term) regroup() {
	t.index = filter.Index[*audience]{}
	audiences := map[string]*audience{}
	for _, box := range t.boxes {
		if box.filter == nil || box.addressed {
			continue
		}
		a := audiences[box.filterText]
		if a == nil {
			a = &audience{filter: box.filter, offered: box.offered}
			audiences[box.filterText] = a
			t.index.Add(a.filter, a)
		}
		a.boxes, a.offered = append(a.boxes, box), min(a.offered, box.offered)
	}
}

// sort puts one turn's events in the mailboxes that want them, and reports
// whether any remain.
func (t *term) sort() (behind bool) {
	if behind = t.sorted < t.gone+uint64(len(t.journal)); behind {
		t.courier.pacer.Turn(func() bool {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.offer(&t.journal[t.sorted-t.gone])
			t.sorted++
			behind = t.sorted < t.gone+uint64(len(t.journal))
			return behind
		})
	}
	return behind
}

func (t *term) offer(event *events.Event) {
	attributes := &filter.Attributes{Application: t.courier.application, Event: event}
	t.candidates = t.index.Candidates(t.candidates[:0], attributes)
	for _, a := range t.candidates {
		if a.offered >= event.ID {
			continue
		}
		if a.offered = event.ID; a.filter.Match(attributes) {
			for _, box := range a.boxes {
				box.offer(event.ID)
				t.wake(box)
			}
		}
	}
}

// progress returns what differs from the stored subscriptions.
func (t *term) progress(stored []events.Subscription) (changed []events.Progress) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range stored {
		s := &stored[i]
		box := t.boxes[s.ID]
		if box == nil {
			continue
		}
		box.offered = max(box.offered, t.sorted)
		if now := box.progress(); box.serves(s) && now != s.Progress {
			changed = append(changed, now)
		}
	}
	return changed
}
