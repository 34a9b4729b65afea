// Package queue keeps the order of those who wait for an application's pools.
// It knows nothing of holders: the lease rules tell it how much Room a pool has.
//
// A user who is refused joins a queue with Add, and keeps the place by being
// heard from, with Hear. When someone asks for a lease, RoomAfter says what is
// left once those ahead have had theirs. When a pool may have gained room, the
// rules call Changed. The pool then comes up in DueReview, and Review offers
// each free lease to one waiter. A waiter who does not come for an offer is
// skipped until it is heard from again.
package queue

import (
	"math"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// Replay depends on these values.
const (
	// Patience is how long a place outlasts its user's last request. It is over a
	// minute because browsers slow a hidden tab's timers to one a minute.
	Patience = clock.Time(90 * time.Second)
	// offerTime is how long a free lease is kept for someone who waits.
	offerTime = clock.Time(15 * time.Second)
	// MaxLanes bounds the different capacities in one queue, since an admission looks at each.
	MaxLanes = 16
	// A review takes time for each offer that stands. So one with more than manyOffers
	// puts the next off by restPerOffer for each, which bounds their share of the time.
	manyOffers   = 64
	restPerOffer = clock.Time(20 * time.Microsecond)
	// A record of a waiter's request also covers the time just after it, so that most
	// requests need no write. It covers a second more for each placesPerSecond in the queue.
	placesPerSecond = 100
	longestCover    = clock.Time(30 * time.Second)
)

// Place is one user waiting for one pool. The tags are its stored form.
type Place struct {
	User string    `cbor:"1,keyasint"`
	Pool paged.Ref `cbor:"2,keyasint"`
	// Gate is empty for a Bind that waits.
	Gate string `cbor:"3,keyasint,omitempty"`
	// Arrival numbers the places of an application in the order in which they were taken.
	Arrival  uint64 `cbor:"4,keyasint"`
	Priority int32  `cbor:"5,keyasint,omitempty"`
	// Capacity is the one that the user will be judged by.
	Capacity int32      `cbor:"6,keyasint,omitempty"`
	Joined   clock.Time `cbor:"7,keyasint,omitempty"`
	// Heard is the time up to which the user's requests are on record. It may lie ahead.
	Heard clock.Time `cbor:"8,keyasint,omitempty"`
	// ComeBy is when an offer to the user runs out, or 0 if there is none.
	ComeBy clock.Time `cbor:"9,keyasint,omitempty"`
	// Skipped says that the user let an offer run out, and so holds nobody up.
	Skipped bool `cbor:"10,keyasint,omitempty"`
}

// Rank orders a queue: by priority, highest first, and then by arrival.
type Rank = ranked.Entry

// NewcomerRank is the rank that someone with this priority would get by joining now.
func NewcomerRank(priority int32) Rank { return Rank{Key: -int64(priority), Tie: math.MaxUint64} }

// front is ahead of every place.
var front = Rank{Key: math.MinInt64}

func (p *Place) rank(ref paged.Ref) Rank {
	return Rank{Key: -int64(p.Priority), Tie: p.Arrival, Ref: ref}
}

func (p *Place) heardEntry(ref paged.Ref) ranked.Entry {
	return ranked.Entry{Key: int64(p.Heard), Tie: p.Arrival, Ref: ref}
}

// Room is how far a pool can admit newcomers at one moment.
type Room struct {
	// Taken counts the leases that are not available, and Limit is the most that there may be.
	Taken, Limit int
	// Until is the last instant before the passing of time alone could change the room.
	Until clock.Time
}

// Free reports whether one more holder fits.
func (r Room) Free() bool { return r.Taken < r.Limit }
