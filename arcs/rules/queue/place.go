// Package queue keeps the order of those who wait for an application's pools.
// It knows nothing of holders: the lease rules tell it how much Room a pool has.
//
// A user who is refused joins a queue with Add, and keeps the place by being
// heard from, with Hear. When someone asks for a lease, RoomAfter says what is
// left once those ahead have had theirs. When a pool may have gained room, the
// rules call Changed. The pool then comes up in DueReview, and Review offers
// each free lease to one waiter. A waiter who does not come for an offer is
// skipped until it is heard from again. A waiter who wants several units holds up
// those behind it until enough are free, as large.go explains. Under a rate, a waiter
// who is not due back soon is Awaited, and those behind it may use the rate meanwhile.
//
// A waiter at a gate is there for as long as its latest request said. After that
// it is Late, and SetAway takes it out of the order. It keeps its place, and is
// back at the same rank when it is next heard from.
package queue

import (
	"cmp"
	"math"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// Replay depends on these values.
const (
	// Patience is how long a place with no Keep outlasts its user's last request.
	Patience = clock.Time(90 * time.Second)
	// offerTime is how long a free lease is kept for someone who waits.
	offerTime = clock.Time(15 * time.Second)
	// timeToReconnect is how long after an outage nobody is set away.
	timeToReconnect = clock.Time(10 * time.Second)
	// LatestComeBack is the longest for which a waiter may be told to stay away.
	LatestComeBack = 10 * time.Minute
	// DueSoon is the longest for which a waiter with an open poll may be on record as there.
	// Anyone who is there for longer was told to come back later, and will not hear of an offer.
	DueSoon = 30 * time.Second
	// A review may come late, so it may pass on the turns of the last passCatchUp.
	passCatchUp = clock.Time(2 * time.Second)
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
	// Count is the units that the user wants, if that is more than one.
	Count int32 `cbor:"46,keyasint,omitempty"`
	// Gate is empty for a Bind that waits.
	Gate string `cbor:"3,keyasint,omitempty"`
	// Arrival numbers the places of an application in the order in which they were taken.
	Arrival  uint64 `cbor:"4,keyasint"`
	Priority int32  `cbor:"5,keyasint,omitempty"`
	// Capacity is the one that the user will be judged by.
	Capacity int32      `cbor:"6,keyasint,omitempty"`
	Joined   clock.Time `cbor:"7,keyasint,omitempty"`
	// Heard is the time until which the waiter counts as having asked. It may be in the future.
	// If the place has a Keep, its waiter is there until then.
	Heard clock.Time `cbor:"8,keyasint,omitempty"`
	// ComeBy is when an offer to the user runs out, or 0 if there is none.
	ComeBy clock.Time `cbor:"9,keyasint,omitempty"`
	// Skipped says that the user let an offer run out, and so holds nobody up.
	Skipped bool `cbor:"10,keyasint,omitempty"`
	// Awaited says that the user is not due back soon. A seat is kept for it, but not a turn of the rate.
	Awaited bool `cbor:"37,keyasint,omitempty"`
	// Away says that the user has not come back in time, and so is not in the order.
	Away bool `cbor:"32,keyasint,omitempty"`
	// Surplus says that the user's address had its share already, so the place is behind all others.
	Surplus bool `cbor:"33,keyasint,omitempty"`
	// Lot orders those who came before the opening, ahead of those who have none.
	Lot uint32 `cbor:"34,keyasint,omitempty"`
	// Keep is how long the place lasts while its waiter is away. With 0 the waiter is never away.
	Keep    clock.Time `cbor:"35,keyasint,omitempty"`
	Address uint64     `cbor:"36,keyasint,omitempty"`
}

// Rank orders a queue: by priority, highest first, then with the Surplus places last,
// then by lot, and then by arrival.
type Rank = ranked.Entry

// A rank's Key has the priority in its high bits, then the bit for Surplus, and then the lot.
const (
	priorityShift = 31
	surplusBit    = 1 << 30
	noLot         = lots + 1
	lastRank      = math.MaxUint64
)

// Front is ahead of every place.
var Front = Rank{Key: math.MinInt64}

// firstRankOf is ahead of every place of a priority, and behind all of a higher one.
func firstRankOf(priority int32) Rank { return Rank{Key: -int64(priority) << priorityShift} }

func (p *Place) rank(ref paged.Ref) Rank {
	key := firstRankOf(p.Priority).Key + int64(cmp.Or(p.Lot, noLot))
	if p.Surplus {
		key += surplusBit
	}
	return Rank{Key: key, Tie: p.Arrival, Ref: ref}
}

// Room is how far a pool can admit newcomers at one moment.
type Room struct {
	// Taken counts the units that are not available, and Limit is the most that there may be.
	Taken, Limit int
	// Rationed says that only so many Grants may be made now, however much is free.
	Rationed bool
	Grants   int
	// Until is the last instant before the passing of time alone could change the room.
	Until clock.Time
}

// Free reports whether one more unit fits.
func (r Room) Free() bool { return r.Fits(1) }

// Fits reports whether a grant of so many units fits.
func (r Room) Fits(units int) bool { return r.Taken <= r.Limit-units && r.mostGrants() > 0 }

// Within returns the room for someone whose own capacity is the limit.
func (r Room) Within(limit int) Room {
	r.Limit = min(r.Limit, limit)
	return r
}

// Ration allows at most so many grants, until a time at which the rule must be asked again.
// Unlike a lower Limit, it cannot be got round by evicting or displacing someone.
func (r *Room) Ration(grants int, until clock.Time) {
	r.Rationed, r.Grants, r.Until = true, min(r.mostGrants(), grants), min(r.Until, until)
}

func (r Room) mostGrants() int {
	if r.Rationed {
		return r.Grants
	}
	return math.MaxInt
}

// grant uses up the room for so many waiters.
func (r *Room) grant(waiters int) { r.Taken, r.Grants = r.Taken+waiters, r.Grants-waiters }

// grantUnits uses up the room for one waiter.
func (r *Room) grantUnits(units int) { r.Taken, r.Grants = r.Taken+units, r.Grants-1 }
