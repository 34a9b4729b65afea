package seats

import (
	"math/rand/v2"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

const (
	// nearFront is the last position at which a waiter may hold a poll open.
	nearFront = 1000
	// usualComeBack is for those near the front. A page that has only just joined is told
	// promptComeBack, since most arrivals leave at the sight of a queue, and seats are kept for
	// them until they are missed.
	usualComeBack  = 5 * time.Second
	promptComeBack = time.Second
	// Further back the time grows with the position, by as much as the queue could take to move up
	// one place. Even a queue that stands still may begin to fill all the seats once in each quickestTurnover.
	// Where nine in ten waiters leave, it moves up placesPerSeat for each seat that it fills.
	// Within the two bounds below, a million waiters send between 2,300 and 4,400 requests a second.
	quickestTurnover = 10 * time.Second
	placesPerSeat    = 10
	leastPerPosition = 2 * time.Millisecond
	mostPerPosition  = 10 * time.Millisecond
	// A newcomer's first time is sooner, for the same reason as near the front.
	newcomersPerPosition = 500 * time.Microsecond
	// In a queue that moves quickly, a waiter comes back at least this many times before its turn.
	returnsBeforeTurn = 3
	// Before the opening, a time that depended on the position would give the lot away. So it
	// grows with the size of the crowd, which then takes no longer than this for each to come back.
	comeBackPerWaiter = 300 * time.Microsecond
	// A waiter is there for a little longer than it was told, to allow for its request's
	// journey. Far back, that also covers the time for which a roll gathers.
	nearLeeway = time.Second
	farLeeway  = 5 * time.Second
	// nearSlack is added to a record near the front, so that a run of requests needs only one.
	nearSlack = 2 * time.Second
)

// Return is when someone who has no seat should ask again.
type Return struct {
	// ComeBack is in whole seconds. A waiter who obeys it stays there.
	ComeBack time.Duration
	// FarBack says that the waiter should hold no connection meanwhile.
	FarBack bool
	// OpensIn is the time until the gate opens, or 0.
	OpensIn time.Duration
}

// returnFor works out when to come back, for a user who has the place or would get one now.
func returnFor(view arcs.View, c *arcs.Command, place rules.Place) Return {
	r := Return{ComeBack: usualComeBack}
	if c.Policy == nil {
		return r
	}
	if at := view.Moment(); c.Policy.Closed(at) {
		r.OpensIn = time.Duration(c.Policy.Opens-at.Wall) * time.Millisecond
	}
	var pause time.Duration
	switch position := place.Position; {
	case position == 0 && !c.Queue:
	case r.OpensIn > 0:
		crowd := view.PoolOf(c.Resource).Occupancy().Waiting
		r.FarBack, pause = crowd > nearFront, time.Duration(crowd)*comeBackPerWaiter
	case position == 0:
		position = view.NewcomerPosition(c.Args())
		r.FarBack, pause = position > nearFront, time.Duration(position)*newcomersPerPosition
	default:
		r.FarBack, pause = position > nearFront, time.Duration(position)*perPosition(c)
		if place.Estimate > 0 {
			pause = min(pause, place.Estimate/returnsBeforeTurn)
		}
	}
	if pause = min(pause, queue.LatestComeBack); r.FarBack && pause > usualComeBack {
		// Those who arrived together must not go on returning together.
		r.ComeBack = max(pause-rand.N(pause/4), usualComeBack).Round(time.Second)
	}
	return r
}

func perPosition(c *arcs.Command) time.Duration {
	// A gate that is closed may open at any size.
	if c.Capacity <= 0 {
		return leastPerPosition
	}
	return min(max(quickestTurnover/placesPerSeat/time.Duration(c.Capacity), leastPerPosition), mostPerPosition)
}

// thereFor is how long a record should count the waiter as there.
func (r Return) thereFor() time.Duration {
	switch {
	case r.FarBack:
		return r.ComeBack + farLeeway
	case r.ComeBack == promptComeBack:
		return r.ComeBack + nearLeeway
	}
	return r.ComeBack + nearLeeway + nearSlack
}

// expect fills in what a command needs in case its user is refused, and returns what to tell the user then.
func expect(tx engine.Tx, c *arcs.Command, prompt bool) Return {
	view := tx.View(c.Application)
	place, waits := view.Place(c.Args())
	r := returnFor(view, c, place)
	if prompt && c.Queue && c.Policy != nil && !waits && !r.FarBack && r.OpensIn == 0 {
		r.ComeBack = promptComeBack
	}
	setThere(c, r, r.thereFor())
	return r
}

func setThere(c *arcs.Command, r Return, span time.Duration) {
	if c.Policy == nil {
		return
	}
	if c.ThereFor = clock.Time(span); r.OpensIn > 0 {
		c.Lot = rand.Uint32()
	}
}

// keepThere sees to it that a waiter is on record as there until it has been told to come back.
// It may tell someone far back to come a little sooner, which saves the record.
func (t *Tracker) keepThere(tx engine.Tx, enter *arcs.Command, o *Outlook) {
	switch left := (o.ThereFor - farLeeway).Truncate(time.Second); {
	case !o.Waits:
	case enter.Policy == nil:
		if o.Stale {
			recordThere(tx, enter, o, 0)
		}
	case !o.FarBack:
		// A record that is still on its way may be one that cuts the time short.
		if o.ThereFor < o.ComeBack+nearLeeway || tx.Recorded(enter.Key()) == arcs.KeepPlace {
			recordThere(tx, enter, o, o.thereFor())
		}
	case left >= max(o.ComeBack/2, usualComeBack):
		o.ComeBack = min(o.ComeBack, left)
	case o.ThereFor > 2*rollInterval:
		t.rolls.add(tx, enter, o.Return)
	default:
		recordThere(tx, enter, o, o.thereFor())
	}
}

// recordThere has a KeepPlace written soon.
func recordThere(tx engine.Tx, enter *arcs.Command, o *Outlook, span time.Duration) {
	if tx.Closed() {
		return
	}
	c := keepPlaceOf(enter, false)
	setThere(&c, o.Return, span)
	tx.Record(c, time.Duration(o.Position)*lingerPerPosition)
}
