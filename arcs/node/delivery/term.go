package delivery

import (
	"context"
	"sync"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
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
	// subscriptions is the list that boxes was last brought in line with.
	subscriptions []events.Subscription
	boxes         map[string]*mailbox
	// The second lane has the costly filters, so that they do not hold up the others.
	lanes [2]lane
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
func (t *term) follow(feed feedState) {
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
			box.lose(t.gone, t.laneOf(box).sorted)
			t.wake(box)
		}
	}
	for i := range t.lanes {
		t.lanes[i].sorted = max(t.lanes[i].sorted, t.gone)
	}
}

// enrol gives each subscription a mailbox. One whose settings have changed gets a new mailbox.
func (t *term) enrol(list []events.Subscription, lastID uint64) {
	former, regroup := t.boxes, false
	t.subscriptions, t.boxes = list, make(map[string]*mailbox, len(list))
	for i := range list {
		s := &list[i]
		box, from := former[s.ID], s.Cursor
		if box != nil {
			box.offered = max(box.offered, t.laneOf(box).sorted)
			from = max(from, box.cursor())
		}
		if box != nil && box.serves(s) {
			delete(former, s.ID)
		} else {
			box, regroup = newMailbox(t.ctx, s, from), true
		}
		box.expired, box.last, box.owed = s.Expired, s.Last, events.Owed{}
		t.boxes[s.ID] = box
	}
	for _, box := range former {
		box.close()
	}
	if regroup || len(former) > 0 {
		t.regroup(lastID)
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
		box.offered = max(box.offered, t.laneOf(box).sorted)
		if now := box.progress(); box.serves(s) && now != s.Progress {
			changed = append(changed, now)
		}
	}
	return changed
}
