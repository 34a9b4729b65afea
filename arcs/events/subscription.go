package events

import (
	"math"
	"slices"
	"strings"
	"time"
)

const (
	// MaxSubscriptions is the most that one application may have. Replay depends on these values.
	MaxSubscriptions = 2000
	// lastCall is how long an expired subscription may take to deliver its backlog.
	lastCall = time.Hour
	// DeliveryTerm is how long a node's right to deliver lasts.
	DeliveryTerm = 6 * time.Second
	never        = time.Duration(math.MaxInt64)
)

// Args are the arguments of a command that are for the Feed. The tags are their stored form.
type Args struct {
	// ID is a subscription's, or a publication's.
	ID       string `cbor:"1,keyasint,omitempty"`
	Filter   string `cbor:"2,keyasint,omitempty"`
	Callback string `cbor:"3,keyasint,omitempty"`
	// Validity is how many seconds a subscription lasts. With 0 it never expires.
	Validity float64 `cbor:"4,keyasint,omitempty"`
	// Declared marks a subscription of the config, which callers cannot change.
	Declared bool `cbor:"5,keyasint,omitempty"`
	// Data is what Event.Data will be.
	Data     string     `cbor:"6,keyasint,omitempty"`
	Node     uint64     `cbor:"7,keyasint,omitempty"`
	Progress []Progress `cbor:"8,keyasint,omitempty"`
	// Addressed is as in Subscription.
	Addressed bool `cbor:"9,keyasint,omitempty"`
}

// Bytes is an upper bound on the stored size of the arguments.
func (r *Args) Bytes() int {
	if r == nil {
		return 0
	}
	bytes := 64 + len(r.ID) + len(r.Filter) + len(r.Callback) + len(r.Data)
	for _, p := range r.Progress {
		bytes += 48 + len(p.ID) + len(p.Error)
	}
	return bytes
}

// Progress is how far the delivery of one subscription has come. The tags are its stored form.
type Progress struct {
	ID string `cbor:"1,keyasint"`
	// Cursor is the last event that was delivered, did not match, or was reported missed.
	Cursor uint64 `cbor:"2,keyasint,omitempty"`
	// Backlog counts the matching events after it.
	Backlog int `cbor:"3,keyasint,omitempty"`
	// Error is why the latest attempt failed, if it did.
	Error string `cbor:"4,keyasint,omitempty"`
}

// Subscription asks for the matching events to be posted. The tags are its stored form.
type Subscription struct {
	Progress `cbor:"1,keyasint"`
	Filter   string `cbor:"2,keyasint,omitempty"`
	Callback string `cbor:"3,keyasint"`
	Declared bool   `cbor:"4,keyasint,omitempty"`
	// Expires is in lease time, and ExpiresWall in Unix milliseconds. 0 is never.
	Expires     time.Duration `cbor:"5,keyasint,omitempty"`
	ExpiresWall int64         `cbor:"6,keyasint,omitempty"`
	// An Expired subscription gets no event after Last, and is removed once it has had that one.
	Expired bool   `cbor:"7,keyasint,omitempty"`
	Last    uint64 `cbor:"8,keyasint,omitempty"`
	// An Addressed subscription gets what Feed.Address gives it, and so misses
	// nothing when the journal moves on. Its Filter only describes those events.
	Addressed bool `cbor:"9,keyasint,omitempty"`
}

// Subscriptions returns them by ID. Any goroutine may read the list, and none may change it.
func (f *Feed) Subscriptions() []Subscription { return f.subscriptions }

func (f *Feed) find(id string) (int, bool) {
	return slices.BinarySearchFunc(f.subscriptions, id, func(s Subscription, id string) int { return strings.Compare(s.ID, id) })
}

// edit changes a copy of the list, since readers share it.
func (f *Feed) edit(change func(list []Subscription) []Subscription) {
	f.subscriptions = slices.DeleteFunc(change(slices.Clone(f.subscriptions)), func(s Subscription) bool {
		return s.Expired && s.Cursor >= s.Last
	})
	f.slowest, f.nextChange = math.MaxUint64, never
	for i := range f.subscriptions {
		s := &f.subscriptions[i]
		f.nextChange = min(f.nextChange, s.nextChange())
		if !s.Addressed {
			f.slowest = min(f.slowest, s.Cursor)
		}
	}
	f.settle()
	f.trim()
}

func (s *Subscription) nextChange() time.Duration {
	switch {
	case s.Expires == 0:
		return never
	case s.Expired:
		return s.Expires + lastCall
	}
	return s.Expires
}

// Subscribe adds a subscription that starts from the next event. Subscribing with the same ID
// again replaces its settings and keeps its backlog. It is refused if a caller names a
// subscription of the config, or if the Feed is full.
func (f *Feed) Subscribe(r *Args, validity, now time.Duration, wall int64) (done, full bool) {
	s := Subscription{Progress: Progress{ID: r.ID, Cursor: f.header.LastID}, Filter: r.Filter, Callback: r.Callback, Declared: r.Declared, Addressed: r.Addressed}
	if validity != never {
		s.Expires, s.ExpiresWall = max(now+validity, 1), wall+validity.Milliseconds()
	}
	i, found := f.find(r.ID)
	switch {
	case found && f.subscriptions[i].Declared && !r.Declared:
		return false, false
	case found:
		old := &f.subscriptions[i]
		s.Progress, s.Addressed = old.Progress, s.Addressed || old.Addressed && old.Filter == s.Filter
		f.edit(func(list []Subscription) []Subscription { list[i] = s; return list })
	case len(f.subscriptions) >= MaxSubscriptions && !r.Declared:
		return false, true
	default:
		f.edit(func(list []Subscription) []Subscription { return slices.Insert(list, i, s) })
	}
	return true, false
}

// Unsubscribe ends a subscription, and reports whether there was one that the caller may end.
func (f *Feed) Unsubscribe(r *Args) bool {
	i, found := f.find(r.ID)
	if !found || f.subscriptions[i].Declared != r.Declared {
		return false
	}
	f.edit(func(list []Subscription) []Subscription { return slices.Delete(list, i, i+1) })
	return true
}

// Conclude lets a subscription have the events so far, and no more. It has lastCall from the given
// time to get them, or as long as it needs if that time is 0.
func (f *Feed) Conclude(id string, expires time.Duration) {
	if i, found := f.find(id); found && !f.subscriptions[i].Declared {
		f.edit(func(list []Subscription) []Subscription {
			list[i].Expires = expires
			if !list[i].Expired {
				list[i].Expired, list[i].Last = true, f.header.LastID
			}
			return list
		})
	}
}

// Record takes a deliverer's progress. A cursor never goes back.
func (f *Feed) Record(progress []Progress) {
	f.edit(func(list []Subscription) []Subscription {
		for _, p := range progress {
			if i, found := f.find(p.ID); found && p.Cursor >= list[i].Cursor && p.Cursor <= f.header.LastID {
				list[i].Progress = p
			}
		}
		return list
	})
}

// Lead gives a node the right to deliver for a DeliveryTerm, unless another has it.
func (f *Feed) Lead(node uint64, now time.Duration) bool {
	if h := &f.header; h.Deliverer == node || h.Deliverer == 0 || h.DeliversUntil < now {
		h.Deliverer, h.DeliversUntil = node, now+DeliveryTerm
	}
	return f.header.Deliverer == node
}

// MayLead reports whether Lead would succeed.
func (f *Feed) MayLead(node uint64, at time.Duration) bool {
	probe := Feed{header: f.header}
	return probe.Lead(node, at)
}

// Due reports whether a subscription expires, or runs out of its last call, by then.
func (f *Feed) Due(at time.Duration) bool { return len(f.subscriptions) > 0 && f.nextChange <= at }

// Advance moves on to the start of a batch.
func (f *Feed) Advance(now time.Duration) {
	if !f.Due(now) {
		return
	}
	f.edit(func(list []Subscription) []Subscription {
		for i := range list {
			if s := &list[i]; !s.Expired && s.nextChange() <= now {
				s.Expired, s.Last = true, f.header.LastID
			}
		}
		return slices.DeleteFunc(list, func(s Subscription) bool { return s.nextChange() <= now })
	})
}
