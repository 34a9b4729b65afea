// Package events keeps an application's recent events and its subscriptions. It is part of the
// deterministic state, so every node numbers events alike, and a subscription survives whatever
// the leases survive.
//
// [Feed.Add] puts an event in the journal, and [Feed.After] reads from it. A subscription is a
// cursor into the journal, which [Feed.Record] moves on as events are delivered. Filtering and
// delivery happen outside the state, which is why a subscriber cannot slow a grant.
package events

import (
	"slices"
	"time"
)

// The types of event that the lease rules do not have a name for.
const (
	Refused   = "refused"
	Published = "published"
	Asked     = "asked"
	Finished  = "finished"
)

// Event is one change. An empty attribute does not apply. The tags are its stored form.
type Event struct {
	// ID counts from 1 in each application.
	ID uint64 `cbor:"1,keyasint"`
	// Time is in Unix milliseconds.
	Time     int64  `cbor:"2,keyasint"`
	Type     string `cbor:"3,keyasint"`
	User     string `cbor:"4,keyasint,omitempty"`
	Resource string `cbor:"5,keyasint,omitempty"`
	// Seat applies only with a Fence.
	Seat   int    `cbor:"6,keyasint,omitempty"`
	Fence  uint64 `cbor:"7,keyasint,omitempty"`
	Reason string `cbor:"8,keyasint,omitempty"`
	// Data is a JSON object, which only Published, Asked and Finished have.
	Data string `cbor:"9,keyasint,omitempty"`
	// Count is the units that the event is about, if that is more than one.
	Count int32 `cbor:"10,keyasint,omitempty"`
}

// Bytes is about what the event takes in memory.
func (e *Event) Bytes() int { return 128 + len(e.User) + len(e.Resource) + len(e.Data) }

// The journal always has the latest events, for streams that resume. While a subscription is
// behind, it keeps more, up to the bounds of the backlog. Replay depends on these values.
const (
	RecentEvents  = 10_000
	recentBytes   = 4 << 20
	BacklogEvents = 250_000
	backlogBytes  = 64 << 20
)

// Feed is the journal and the subscriptions of one application. The zero Feed is empty and ready.
type Feed struct {
	header Header
	// journal is only added to and cut at the front, so readers can share it.
	journal []Event
	// bytes is the journal's size. cut is the size of the events that have been cut from its front,
	// which stay in memory until its array is replaced.
	bytes, cut int

	subscriptions []Subscription
	// slowest is the lowest Cursor of the subscriptions that read the journal, and nextChange is when
	// the next of any subscription expires.
	slowest    uint64
	nextChange time.Duration
	owed       map[string]Owed
	owedBytes  int
	publications
}

// Header is what a Feed has beside its lists. The tags are its stored form.
type Header struct {
	LastID uint64 `cbor:"1,keyasint,omitempty"`
	// Deliverer is the node that delivers, until the lease time DeliversUntil.
	Deliverer     uint64        `cbor:"2,keyasint,omitempty"`
	DeliversUntil time.Duration `cbor:"3,keyasint,omitempty"`
}

// Add numbers an event and keeps it.
func (f *Feed) Add(e Event) {
	f.header.LastID++
	e.ID = f.header.LastID
	if len(f.journal) == cap(f.journal) || f.cut > max(f.bytes, recentBytes) {
		// A plain append grows a large array by only a quarter, which would copy each event five times
		// before it leaves the journal.
		f.journal, f.cut = slices.Grow(slices.Clip(f.journal), len(f.journal)+1), 0
	}
	f.journal, f.bytes = append(f.journal, e), f.bytes+e.Bytes()
	f.trim()
}

func (f *Feed) trim() {
	for len(f.journal) > RecentEvents || f.bytes > recentBytes {
		first := &f.journal[0]
		if len(f.subscriptions) > 0 && first.ID > f.slowest && len(f.journal) <= BacklogEvents && f.bytes <= backlogBytes {
			return
		}
		f.journal, f.bytes, f.cut = f.journal[1:], f.bytes-first.Bytes(), f.cut+first.Bytes()
	}
}

// Page is a stretch of the journal. Any goroutine may read it, and none may change it.
type Page struct {
	Events []Event
	// Missed counts the events before these that were asked for, but are gone.
	Missed uint64
	// LastID is that of the application's latest event.
	LastID uint64
}

// After returns all the events that follow an ID.
func (f *Feed) After(id uint64) Page {
	page, gone := Page{LastID: f.header.LastID}, f.header.LastID-uint64(len(f.journal))
	if id < gone {
		page.Missed, id = gone-id, gone
	}
	if id < page.LastID {
		page.Events = f.journal[id-gone : len(f.journal) : len(f.journal)]
	}
	return page
}
