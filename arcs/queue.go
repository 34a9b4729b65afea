package arcs

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// queue orders those who wait for one resource: by priority, then by arrival.
type queue struct {
	storedQueue
	everyone ranked.Set
	// lanes has those who are not skipped, by their capacity, smallest first.
	lanes []*lane
	// offered has those for whom a free seat is being kept.
	offered ranked.Set
	// served has the latest times at which someone left with a seat. It only
	// feeds estimates, and so is not stored.
	served []Time
}

// storedQueue's tags are its stored form.
type storedQueue struct {
	Resource slot `cbor:"1,keyasint"`
	// Number is the arrival of the place that began the queue.
	Number   uint64 `cbor:"2,keyasint"`
	ReviewAt Time   `cbor:"3,keyasint"`
	// RestUntil holds back the next review after a long one.
	RestUntil Time `cbor:"4,keyasint,omitempty"`
}

type lane struct {
	capacity int
	ranked.Set
}

func (a *application) queueOf(ps slot) *queue { return a.queues.At(a.pools.At(ps).queue) }

func (a *application) insertQueue(stored storedQueue) {
	qs := a.queues.Add(queue{storedQueue: stored})
	a.pools.At(stored.Resource).queue = qs
	a.byReview.Add(a.queues.At(qs).reviewEntry())
}

func (a *application) removeQueue(ps slot) {
	a.byReview.Remove(a.queueOf(ps).reviewEntry())
	p := a.pools.At(ps)
	a.queues.Remove(p.queue)
	p.queue = 0
}

func (q *queue) findLane(capacity int) (int, bool) {
	return slices.BinarySearchFunc(q.lanes, capacity, func(l *lane, capacity int) int { return cmp.Compare(l.capacity, capacity) })
}

// lanesAdmitted returns the lanes whose capacity has room beside those taken.
func (q *queue) lanesAdmitted(taken int) []*lane {
	i, found := q.findLane(taken)
	if found {
		i++
	}
	return q.lanes[i:]
}

func (q *queue) file(w *place, ws slot) {
	q.everyone.Add(w.entry(ws))
	if w.ComeBy != 0 {
		q.offered.Add(w.entry(ws))
	}
	if !w.Skipped {
		i, found := q.findLane(int(w.Capacity))
		if !found {
			q.lanes = slices.Insert(q.lanes, i, &lane{capacity: int(w.Capacity)})
		}
		q.lanes[i].Add(w.entry(ws))
	}
}

func (q *queue) unfile(w *place, ws slot) {
	q.everyone.Remove(w.entry(ws))
	if w.ComeBy != 0 {
		q.offered.Remove(w.entry(ws))
	}
	if !w.Skipped {
		i, _ := q.findLane(int(w.Capacity))
		q.lanes[i].Remove(w.entry(ws))
		if q.lanes[i].Len() == 0 {
			q.lanes = slices.Delete(q.lanes, i, i+1)
		}
	}
}

// beforeAll is ahead of every place.
var beforeAll = ranked.Entry{Key: math.MinInt64}

// turnOf returns the caller's place in the order, or the one that it would get.
func (a *application) turnOf(c *Command, ps slot) (turn ranked.Entry, queued bool) {
	if ws := a.placeOf(c.User, ps); ws != 0 {
		return a.places.At(ws).entry(ws), true
	}
	return ranked.Entry{Key: -int64(c.Priority), Tie: math.MaxUint64}, false
}

func countBefore(lanes []*lane, turn ranked.Entry) (count int) {
	for _, l := range lanes {
		count += l.CountBefore(turn)
	}
	return count
}

func (a *application) anyoneAhead(p *pool, turn ranked.Entry) bool {
	return p.queue != 0 && countBefore(a.queues.At(p.queue).lanes, turn) > 0
}

// leavesRoom reports whether fewer than limit slots are taken once those ahead
// have had theirs, each as far as its own capacity admits it. It takes them a
// stretch at a time: up to the smallest capacity that still has room, all get in.
func (a *application) leavesRoom(p *pool, taken, limit int, turn ranked.Entry) bool {
	if p.queue == 0 {
		return taken < limit
	}
	q := a.queues.At(p.queue)
	for from := beforeAll; taken < limit; {
		lanes := q.lanesAdmitted(taken)
		if len(lanes) == 0 {
			return true
		}
		stretch, passed := min(lanes[0].capacity, limit)-taken, countBefore(lanes, from)
		if countBefore(lanes, turn)-passed < stretch {
			return true
		}
		taken += stretch
		if taken < limit {
			var more bool
			from, more = q.everyone.At(sort.Search(q.everyone.Len(), func(position int) bool {
				e, _ := q.everyone.At(position)
				return countBefore(lanes, e)-passed >= stretch
			}))
			if !more {
				return true
			}
		}
	}
	return false
}

const (
	fewestForEstimate = 3
	mostForEstimate   = 20
)

func (q *queue) noteServed(now Time) {
	q.served = append(q.served, now)
	if len(q.served) > mostForEstimate {
		q.served = q.served[1:]
	}
}

// estimate counts the time since the last was served too, so it grows while the
// queue stands still.
func (q *queue) estimate(position int, now Time) time.Duration {
	if len(q.served) < fewestForEstimate || now <= q.served[0] {
		return 0
	}
	pace := float64(now-q.served[0]) / float64(len(q.served)-1)
	return time.Duration(min(pace*float64(position), float64(expiry)))
}
