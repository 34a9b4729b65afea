package delivery

import "github.com/caddy-arcs/caddy-arcs/arcs/events/filter"

// lane runs the journal's events, in order, through the filters of some subscriptions. The term's
// lock guards it.
type lane struct {
	index filter.Index[*audience]
	// sorted is the last event that every mailbox of the lane has been offered.
	sorted uint64
	// While an event is being sorted, pending has the audiences whose filters have yet to see it.
	event   *filter.Attributes
	pending []*audience
}

// audience is the mailboxes that share a filter.
type audience struct {
	filter *filter.Filter
	boxes  []*mailbox
	// offered is the last event that all of them have been offered.
	offered uint64
}

// laneOf chooses a subscription's lane. The config's webhooks go with the cheap filters, so that a
// caller's costly filter cannot slow them much.
func (t *term) laneOf(box *mailbox) *lane {
	if box.filter != nil && box.filter.Costly() && !box.declared {
		return &t.lanes[1]
	}
	return &t.lanes[0]
}

func (t *term) regroup(lastID uint64) {
	type key struct {
		*lane
		filter string
	}
	t.lanes = [...]lane{{sorted: lastID}, {sorted: lastID}}
	audiences := map[key]*audience{}
	for _, box := range t.boxes {
		if box.filter == nil || box.addressed {
			continue
		}
		l := t.laneOf(box)
		a := audiences[key{l, box.filterText}]
		if a == nil {
			a = &audience{filter: box.filter, offered: box.offered}
			audiences[key{l, box.filterText}] = a
			l.index.Add(a.filter, a)
		}
		a.boxes, a.offered, l.sorted = append(a.boxes, box), min(a.offered, box.offered), min(l.sorted, box.offered)
	}
}

// sort gives each lane a turn at putting events in the mailboxes that want them,
// and reports whether any remain.
func (t *term) sort() (behind bool) {
	last := t.gone + uint64(len(t.journal))
	for i := range t.lanes {
		l := &t.lanes[i]
		if l.sorted < last {
			t.courier.pacer.Turn(func() bool {
				t.mu.Lock()
				defer t.mu.Unlock()
				t.step(l, last)
				return l.sorted < last
			})
		}
		behind = behind || l.sorted < last
	}
	return behind
}

// step evaluates one filter at most, so that a turn can end in the middle of an event.
func (t *term) step(l *lane, last uint64) {
	if l.index.Empty() {
		l.sorted = last
		return
	}
	event := &t.journal[l.sorted-t.gone]
	if l.event == nil || l.event.ID != event.ID {
		l.event = &filter.Attributes{Application: t.courier.application, Event: event}
		l.pending = l.index.Candidates(l.pending[:0], l.event)
	}
	if n := len(l.pending); n > 0 {
		t.offer(l.pending[n-1], l.event)
		l.pending = l.pending[:n-1]
	}
	if len(l.pending) == 0 {
		l.sorted, l.event = l.sorted+1, nil
	}
}

func (t *term) offer(a *audience, event *filter.Attributes) {
	if a.offered >= event.ID {
		return
	}
	if a.offered = event.ID; a.filter.Match(event) {
		for _, box := range a.boxes {
			box.offer(event.ID)
			t.wake(box)
		}
	}
}
