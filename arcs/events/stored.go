package events

import (
	"fmt"
	"slices"
	"time"
)

// Stored is a Feed, or a part of one, in a snapshot. Any goroutine may read it.
type Stored struct {
	// Header comes before the rest.
	Header        *Header        `cbor:"1,keyasint,omitempty"`
	Subscriptions []Subscription `cbor:"2,keyasint,omitempty"`
	Events        []Event        `cbor:"3,keyasint,omitempty"`
	Publications  []Digest       `cbor:"4,keyasint,omitempty"`
	Owed          []Owed         `cbor:"5,keyasint,omitempty"`
}

// Freeze copies no event.
func (f *Feed) Freeze() Stored {
	return Stored{new(f.header), f.subscriptions, slices.Clip(f.journal), slices.Clip(f.order), f.Owed()}
}

// Restore adds a part.
func (f *Feed) Restore(part *Stored) error {
	if part.Header != nil {
		f.header = *part.Header
	}
	for _, s := range part.Subscriptions {
		if n := len(f.subscriptions); n > 0 && f.subscriptions[n-1].ID >= s.ID || s.Cursor > f.header.LastID {
			return fmt.Errorf("subscription %q is out of order, or past the last event", s.ID)
		}
		f.subscriptions = append(f.subscriptions, s)
	}
	for _, e := range part.Events {
		if n := len(f.journal); n > 0 && f.journal[n-1].ID+1 != e.ID || e.ID == 0 || e.ID > f.header.LastID {
			return fmt.Errorf("event %d is out of order, or past the last", e.ID)
		}
		f.journal, f.bytes = append(f.journal, e), f.bytes+e.Bytes()
	}
	for _, d := range part.Publications {
		f.remember(d)
	}
	for _, o := range part.Owed {
		for _, e := range o.Events {
			if e.ID == 0 || e.ID > f.header.LastID || len(f.owed[o.Subscription].After(e.ID-1)) > 0 {
				return fmt.Errorf("event %d of subscription %q is out of order, or past the last", e.ID, o.Subscription)
			}
			f.owe(o.Subscription, e)
		}
	}
	return nil
}

// Restored follows the last part.
func (f *Feed) Restored() {
	// After relies on the journal ending with the last event.
	if n := len(f.journal); n > 0 && f.journal[n-1].ID != f.header.LastID {
		f.journal, f.bytes = nil, 0
	}
	f.edit(func(list []Subscription) []Subscription { return list })
}

// Inherit takes the subscriptions of a Feed that is no longer in use, from the
// next event on. This one's lease time is ahead by shift. Nobody has the right to deliver afterwards.
func (f *Feed) Inherit(old *Feed, shift time.Duration) {
	f.header.Deliverer = 0
	for _, s := range old.subscriptions {
		if i, found := f.find(s.ID); !found && !s.Expired {
			s.Progress = Progress{ID: s.ID, Cursor: f.header.LastID}
			if s.Expires != 0 {
				s.Expires = max(s.Expires+shift, 1)
			}
			f.edit(func(list []Subscription) []Subscription { return slices.Insert(list, i, s) })
		}
	}
}

// CopyTo appends the feed to into, record by record. After each it calls added with the
// size of the record's text. That may empty into, or return false to stop.
func (s *Stored) CopyTo(into *Stored, added func(textBytes int) bool) bool {
	into.Header = s.Header
	for _, sub := range s.Subscriptions {
		if into.Subscriptions = append(into.Subscriptions, sub); !added(len(sub.ID) + len(sub.Filter) + len(sub.Callback) + len(sub.Error)) {
			return false
		}
	}
	for _, e := range s.Events {
		if into.Events = append(into.Events, e); !added(len(e.User) + len(e.Resource) + len(e.Data)) {
			return false
		}
	}
	for _, o := range s.Owed {
		for one := range slices.Chunk(o.Events, 1) {
			if into.Owed = append(into.Owed, Owed{Subscription: o.Subscription, Events: one}); !added(len(o.Subscription) + one[0].Bytes()) {
				return false
			}
		}
	}
	for _, d := range s.Publications {
		if into.Publications = append(into.Publications, d); !added(0) {
			return false
		}
	}
	return true
}
