// Package alerts notices when someone has waited too long for a pool, and when that queue has
// cleared. It is part of the deterministic state and tells of both through the journal, so each
// is reported once, however many nodes there are and however often they restart.
package alerts

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// The types of the events.
const (
	LongWait     = "long_wait"
	QueueCleared = "queue_cleared"
)

// Replay depends on these values.
const (
	// MaxQueues bounds the queues that are watched at once.
	MaxQueues = 200
	// maxPriorities bounds the work of finding the longest wait in one queue.
	maxPriorities = 8
	checkInterval = clock.Time(time.Second)
)

// Details is the Data of a LongWait event.
type Details struct {
	Seconds int `json:"seconds"`
	Waiting int `json:"waiting"`
}

// Watch is one application's. The zero Watch is off. The tags here and below are the stored form.
type Watch struct {
	// After is the wait that is too long, or 0 if none is.
	After     time.Duration `cbor:"1,keyasint,omitempty"`
	NextCheck clock.Time    `cbor:"2,keyasint,omitempty"`
	Queues    []watched     `cbor:"3,keyasint,omitempty"`
}

type watched struct {
	Resource string `cbor:"1,keyasint"`
	Reported bool   `cbor:"2,keyasint,omitempty"`
}

// Configure sets the wait that is too long, and watches the queues that there already are.
func (w *Watch) Configure(after time.Duration, view rules.View) {
	if after == 0 {
		*w = Watch{}
		return
	}
	w.After = after
	var queues []string
	for resource := range view.ResourcesInUse() {
		if view.PoolOf(resource).Occupancy().Waiting > 0 {
			queues = append(queues, resource)
		}
	}
	slices.Sort(queues)
	for _, resource := range queues {
		w.Queued(resource)
	}
}

// Queued follows someone's joining a queue.
func (w *Watch) Queued(resource string) {
	if w.After > 0 && len(w.Queues) < MaxQueues && !slices.ContainsFunc(w.Queues, func(q watched) bool { return q.Resource == resource }) {
		w.Queues = append(w.Queues, watched{Resource: resource})
	}
}

// Due reports whether Check would look at any queue.
func (w *Watch) Due(at clock.Time) bool { return len(w.Queues) > 0 && at >= w.NextCheck }

// Check adds an event for each queue that has become too slow or has cleared.
func (w *Watch) Check(view rules.View, feed *events.Feed) {
	now := view.Moment()
	if !w.Due(now.Time) {
		return
	}
	w.NextCheck = now.Time + checkInterval
	var remaining []watched
	for _, q := range w.Queues {
		pool := view.PoolOf(q.Resource)
		waiting := pool.Occupancy().Waiting
		switch {
		case waiting == 0 && q.Reported:
			feed.Add(events.Event{Time: int64(now.Wall), Type: QueueCleared, Resource: q.Resource})
		case waiting > 0 && !q.Reported && anyoneWaitsSince(pool, waiting, now.Wall.Time().Add(-w.After)):
			q.Reported = true
			details := fmt.Sprintf(`{"seconds":%d,"waiting":%d}`, int(w.After.Seconds()), waiting)
			feed.Add(events.Event{Time: int64(now.Wall), Type: LongWait, Resource: q.Resource, Data: details})
		}
		if waiting > 0 {
			remaining = append(remaining, q)
		}
	}
	w.Queues = remaining
}

// anyoneWaitsSince looks only at the first waiter of each priority, who has waited longest among those.
// It starts with the lowest priority, whose waiters are the likeliest to be passed over.
func anyoneWaitsSince(pool rules.PoolView, waiting int, since time.Time) bool {
	at := func(position int) rules.Member { return pool.Members(rules.Waiting, position, 1)[0] }
	for tried, end := 0, waiting; end > 0 && tried < maxPriorities; tried++ {
		priority := at(end - 1).Priority
		end = sort.Search(end, func(position int) bool { return at(position).Priority <= priority })
		if !at(end).Since.After(since) {
			return true
		}
	}
	return !at(0).Since.After(since)
}

// Copy returns the watch as it is now, for a snapshot.
func (w *Watch) Copy() Watch { return Watch{w.After, w.NextCheck, slices.Clone(w.Queues)} }
