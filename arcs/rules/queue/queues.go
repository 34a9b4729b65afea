package queue

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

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
	byUser      userIndex
	byGate      map[string]*gate
	// byDue has the places whose waiters will be away next, and byExpiry has all the others.
	byDue, byExpiry ranked.Set
	// excusedUntil is the time until which nobody is set away, after an outage.
	excusedUntil clock.Time
	// byReview orders the queues for review.
	byReview ranked.Set
	// Addresses counts the places by itself. The rules add the seats.
	Addresses Addresses
}

// gate lets the places that were taken at one gate share its name.
type gate struct {
	name string
	// there counts those of the places whose waiters are not away.
	places, there int
	// spare has the places that may be dropped at a limit, in the order in which they would be.
	spare ranked.Set
}

// New returns an application's queues, all empty.
func New() *Queues {
	return &Queues{
		byPool: map[paged.Ref]paged.Ref{}, byUser: userIndex{seed: maphash.MakeSeed(), first: map[uint32]paged.Ref{}},
		byGate: map[string]*gate{}, Addresses: Addresses{},
	}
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

// There counts the waiters in all queues who are not away.
func (qs *Queues) There() (count int) {
	for _, g := range qs.byGate {
		count += g.there
	}
	return count
}

// ThereAtGate counts the waiters at one gate who are not away.
func (qs *Queues) ThereAtGate(name string) int {
	if g := qs.byGate[name]; g != nil {
		return g.there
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

// OfUser returns a user's places, oldest first.
func (qs *Queues) OfUser(user string) (places []paged.Ref) {
	for place := range qs.byUser.candidates(user) {
		if qs.At(place).User == user {
			places = append(places, place)
		}
	}
	slices.SortFunc(places, func(x, y paged.Ref) int { return cmp.Compare(qs.At(x).Arrival, qs.At(y).Arrival) })
	return places
}

// Find returns a user's place in a pool's queue, or 0.
func (qs *Queues) Find(user string, pool paged.Ref) paged.Ref {
	for place := range qs.byUser.candidates(user) {
		if p := qs.At(place); p.Pool == pool && p.User == user {
			return place
		}
	}
	return 0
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
		qs.Of(p.Pool).pace = pace{}
		qs.Changed(p.Pool, now)
	}
}

// Remove ends a place, and its queue if it was the last.
func (qs *Queues) Remove(place paged.Ref, now clock.Time) {
	p := qs.At(place)
	pool, q := p.Pool, qs.Of(p.Pool)
	q.remove(p, place)
	qs.unfile(p, place)
	qs.byGate[p.Gate].places--
	qs.byUser.remove(p.User, place)
	qs.Addresses.countPlace(p, -1)
	qs.places.Remove(place)
	if q.empty() {
		qs.removeQueue(pool)
	}
	qs.Changed(pool, now)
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
	qs.byUser.add(p.User, place)
	qs.Addresses.countPlace(p, 1)
	qs.file(p, place)
	qs.Of(p.Pool).insert(p, place)
	return place
}

// timer returns the order in which a place waits for its next change, and its entry there.
func (qs *Queues) timer(p *Place, place paged.Ref) (*ranked.Set, ranked.Entry) {
	if p.Keep > 0 && !p.Away {
		return &qs.byDue, ranked.Entry{Key: int64(p.Heard), Tie: p.Arrival, Ref: place}
	}
	return &qs.byExpiry, ranked.Entry{Key: int64(p.Heard + cmp.Or(p.Keep, Patience)), Tie: p.Arrival, Ref: place}
}

func (qs *Queues) file(p *Place, place paged.Ref) {
	order, entry := qs.timer(p, place)
	if order.Add(entry); !p.Away {
		qs.byGate[p.Gate].there++
	}
	if p.isSpare() {
		qs.byGate[p.Gate].spare.Add(p.spareEntry(place))
	}
}

func (qs *Queues) unfile(p *Place, place paged.Ref) {
	order, entry := qs.timer(p, place)
	if order.Remove(entry); !p.Away {
		qs.byGate[p.Gate].there--
	}
	if p.isSpare() {
		qs.byGate[p.Gate].spare.Remove(p.spareEntry(place))
	}
}

// change takes a place out of its queue while it is edited, since the edit may move it.
func (qs *Queues) change(place paged.Ref, edit func()) {
	p := qs.At(place)
	q := qs.Of(p.Pool)
	q.remove(p, place)
	edit()
	q.insert(p, place)
}
