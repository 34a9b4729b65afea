package queue

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// Queues are those of one application. A pool has a queue while someone waits for it.
type Queues struct {
	places      paged.Table[Place]
	queues      paged.Table[Queue]
	lastArrival uint64
	byPool      map[paged.Ref]paged.Ref
	// byUser has each user's places, oldest first.
	byUser map[string][]paged.Ref
	byGate map[string]*gate
	// byHeard orders the places for expiry, and byReview the queues for review.
	byHeard, byReview ranked.Set
}

// gate lets the places that were taken at one gate share its name.
type gate struct {
	name   string
	places int
}

// New returns an application's queues, all empty.
func New() *Queues {
	return &Queues{byPool: map[paged.Ref]paged.Ref{}, byUser: map[string][]paged.Ref{}, byGate: map[string]*gate{}}
}

// Len counts the places in all queues.
func (qs *Queues) Len() int { return qs.places.Len() }

// AtGate counts the places that were taken at one gate.
func (qs *Queues) AtGate(name string) int {
	if g := qs.byGate[name]; g != nil {
		return g.places
	}
	return 0
}

// Of returns a pool's queue, or nil.
func (qs *Queues) Of(pool paged.Ref) *Queue {
	if ref := qs.byPool[pool]; ref != 0 {
		return qs.queues.At(ref)
	}
	return nil
}

// At returns a place for reading.
func (qs *Queues) At(place paged.Ref) *Place { return qs.places.At(place) }

// Rank returns where a place is in its queue's order.
func (qs *Queues) Rank(place paged.Ref) Rank { return qs.At(place).rank(place) }

// OfUser returns a user's places, oldest first. It is valid until the next change.
func (qs *Queues) OfUser(user string) []paged.Ref { return qs.byUser[user] }

// Find returns a user's place in a pool's queue, or 0.
func (qs *Queues) Find(user string, pool paged.Ref) paged.Ref {
	for _, place := range qs.byUser[user] {
		if qs.At(place).Pool == pool {
			return place
		}
	}
	return 0
}

// Add gives a user a place behind all others of its priority.
func (qs *Queues) Add(p Place, now clock.Time) paged.Ref {
	qs.lastArrival++
	if qs.Of(p.Pool) == nil {
		qs.insertQueue(Header{Pool: p.Pool, Number: qs.lastArrival, ReviewAt: clock.Never})
	}
	p.User, p.Arrival, p.Joined, p.Heard = strings.Clone(p.User), qs.lastArrival, now, now
	place := qs.insertPlace(p)
	qs.Changed(p.Pool, now)
	return place
}

// Hear records a request from someone who has a place, with the priority and capacity that it came with.
func (qs *Queues) Hear(place paged.Ref, priority, capacity int32, now clock.Time) {
	p := qs.At(place)
	cover := min(clock.Time(time.Second)*clock.Time(1+qs.Of(p.Pool).Len()/placesPerSecond), longestCover)
	qs.byHeard.Remove(p.heardEntry(place))
	p.Heard = max(p.Heard, now+cover)
	qs.byHeard.Add(p.heardEntry(place))
	if p.Differs(priority, capacity) {
		qs.change(place, func() { p.Skipped, p.Priority, p.Capacity = false, priority, capacity })
		qs.Changed(p.Pool, now)
	}
}

// Differs reports whether hearing from the user would change its standing in the queue.
func (p *Place) Differs(priority, capacity int32) bool {
	return p.Skipped || p.Priority != priority || p.Capacity != capacity
}

// Missized returns the places at a gate that have another capacity than the given one.
func (qs *Queues) Missized(gate string, capacity int32) (places []paged.Ref) {
	for place, p := range qs.places.All() {
		if p.Gate == gate && p.Capacity != capacity {
			places = append(places, place)
		}
	}
	return places
}

// Resize gives all who wait at a gate a new capacity.
func (qs *Queues) Resize(gate string, capacity int32, now clock.Time) {
	for _, place := range qs.Missized(gate, capacity) {
		p := qs.At(place)
		qs.change(place, func() { p.Capacity = capacity })
		qs.Changed(p.Pool, now)
	}
}

// Remove ends a place, and its queue if it was the last.
func (qs *Queues) Remove(place paged.Ref, now clock.Time) {
	p := qs.At(place)
	pool, q := p.Pool, qs.Of(p.Pool)
	q.remove(p, place)
	qs.byHeard.Remove(p.heardEntry(place))
	qs.byGate[p.Gate].places--
	if others := slices.DeleteFunc(qs.byUser[p.User], func(other paged.Ref) bool { return other == place }); len(others) > 0 {
		qs.byUser[p.User] = others
	} else {
		delete(qs.byUser, p.User)
	}
	qs.places.Remove(place)
	if q.Len() == 0 {
		qs.removeQueue(pool)
	}
	qs.Changed(pool, now)
}

// Expired returns a place whose user has been silent for longer than Patience, or 0.
func (qs *Queues) Expired(now clock.Time) paged.Ref {
	if first, ok := qs.byHeard.At(0); ok && clock.Time(first.Key) < now-Patience {
		return first.Ref
	}
	return 0
}

func (qs *Queues) insertQueue(h Header) {
	qs.byPool[h.Pool] = qs.queues.Add(Queue{Header: h})
	qs.byReview.Add(h.reviewEntry())
}

func (qs *Queues) removeQueue(pool paged.Ref) {
	qs.byReview.Remove(qs.Of(pool).reviewEntry())
	qs.queues.Remove(qs.byPool[pool])
	delete(qs.byPool, pool)
}

func (qs *Queues) insertPlace(stored Place) paged.Ref {
	g := qs.byGate[stored.Gate]
	if g == nil {
		g = &gate{name: strings.Clone(stored.Gate)}
		qs.byGate[g.name] = g
	}
	g.places++
	stored.Gate = g.name
	place := qs.places.Add(stored)
	p := qs.At(place)
	qs.byUser[p.User] = append(qs.byUser[p.User], place)
	slices.SortFunc(qs.byUser[p.User], func(x, y paged.Ref) int { return cmp.Compare(qs.At(x).Arrival, qs.At(y).Arrival) })
	qs.byHeard.Add(p.heardEntry(place))
	qs.Of(p.Pool).insert(p, place)
	return place
}

// change takes a place out of its queue while it is edited, since the edit may move it.
func (qs *Queues) change(place paged.Ref, edit func()) {
	p := qs.At(place)
	q := qs.Of(p.Pool)
	q.remove(p, place)
	edit()
	q.insert(p, place)
}
