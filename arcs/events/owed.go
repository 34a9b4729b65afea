package events

import (
	"cmp"
	"slices"
)

// MaxOwedBytes bounds the events that are kept for Addressed subscriptions. At half of it, jobs
// stop giving out chunks. Replay depends on this value.
const MaxOwedBytes = 128 << 20

// Owed is the events that an Addressed subscription has yet to get. Like the
// journal, it is only added to and cut at the front. The tags are its stored form.
type Owed struct {
	Subscription string  `cbor:"1,keyasint"`
	Events       []Event `cbor:"2,keyasint"`
	bytes        int
}

// After returns those that follow an ID.
func (o Owed) After(id uint64) []Event {
	i, _ := slices.BinarySearchFunc(o.Events, id+1, func(e Event, id uint64) int { return cmp.Compare(e.ID, id) })
	return o.Events[i:]
}

// Address adds an event, and keeps it until the given subscription has had it or has ended.
func (f *Feed) Address(subscription string, e Event) {
	f.Add(e)
	if i, found := f.find(subscription); found && f.subscriptions[i].Addressed {
		e.ID = f.header.LastID
		f.owe(subscription, e)
	}
}

func (f *Feed) owe(subscription string, e Event) {
	if f.owed == nil {
		f.owed = map[string]Owed{}
	}
	o := f.owed[subscription]
	f.owed[subscription] = Owed{subscription, append(o.Events, e), o.bytes + e.Bytes()}
	f.owedBytes += e.Bytes()
}

// settle drops the owed events that have been delivered, or whose subscription has ended.
func (f *Feed) settle() {
	for id, o := range f.owed {
		var rest []Event
		if i, found := f.find(id); found && f.subscriptions[i].Addressed {
			rest = o.After(f.subscriptions[i].Cursor)
		}
		for _, e := range o.Events[:len(o.Events)-len(rest)] {
			o.bytes, f.owedBytes = o.bytes-e.Bytes(), f.owedBytes-e.Bytes()
		}
		f.owed[id] = Owed{id, rest, o.bytes}
		if len(rest) == 0 {
			delete(f.owed, id)
		}
	}
}

// Owed returns the events that each subscription has yet to get, in the order of the
// subscriptions' IDs. Any goroutine may read the result, and none may change it.
func (f *Feed) Owed() (list []Owed) {
	for i := range f.subscriptions {
		if o, found := f.owed[f.subscriptions[i].ID]; found {
			list = append(list, o)
		}
	}
	return list
}

// Behind reports whether work that leads to more events for a subscription should wait.
func (f *Feed) Behind(subscription string) bool { return f.crowds(subscription, MaxOwedBytes/2) }

// Full reports whether a subscription may be owed no more.
func (f *Feed) Full(subscription string) bool { return f.crowds(subscription, MaxOwedBytes) }

// crowds reports whether a subscription is owed as much as is still free. Stopping it there keeps
// one whose receiver is dead from using up the room of the others.
func (f *Feed) crowds(subscription string, most int) bool {
	own := f.owed[subscription].bytes
	return own > 0 && own >= most-f.owedBytes
}
