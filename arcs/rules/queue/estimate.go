package queue

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

const (
	fewestForEstimate = 3
	// The pace is that of the last paceSpan, but of no fewer waiters than usualForEstimate
	// if that many have been served, and of no more than mostForEstimate.
	paceSpan         = clock.Time(5 * time.Minute)
	usualForEstimate = 20
	mostForEstimate  = 2000
	longestEstimate  = 24 * time.Hour
)

// pace is how quickly a queue has been moving. It is only used for estimates, so it is not stored.
type pace struct {
	// served has the latest times at which someone left with a lease.
	served []clock.Time
	// freed counts the leases that have ended and that no waiter has taken yet.
	freed int
}

// NoteFreed records that one of the pool's leases has ended.
func (q *Queue) NoteFreed() {
	if q != nil {
		q.pace.freed++
	}
}

// NoteServed records that a waiter has been granted a lease.
//
// An opening or a larger capacity lets many in at once, which says nothing of how the queue
// will move afterwards. So a grant counts only if it follows another lease's end, or if the
// policy spreads the grants out.
func (q *Queue) NoteServed(now clock.Time) {
	p := &q.pace
	if p.freed == 0 && q.Policy.Admit == 0 {
		return
	}
	p.freed, p.served = max(p.freed-1, 0), append(p.served, now)
	for len(p.served) > mostForEstimate || len(p.served) > usualForEstimate && p.served[0] < now-paceSpan {
		p.served = p.served[1:]
	}
}

// Estimate is the likely wait from a position at the queue's recent pace, or 0 if
// too few have been served. It grows while the queue stands still.
func (q *Queue) Estimate(position int, now clock.Time) time.Duration {
	served := q.pace.served
	if len(served) < fewestForEstimate || now <= served[0] {
		return 0
	}
	each := float64(now-served[0]) / float64(len(served)-1)
	if q.Policy.Admit > 0 {
		each = max(each, float64(q.Policy.Span)/float64(q.Policy.Admit))
	}
	return time.Duration(min(each*float64(position), float64(longestEstimate)))
}
