package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// shareBytes is how much of a batch activity may fill, and how much calls may. A single
// call can be larger, and then waits for a batch with little activity.
const shareBytes = store.MaxRecordBytes * 7 / 16

var errBacklog = fmt.Errorf("%w: calls have waited over %v for the store", ErrBusy, storeTimeout)

// Call is a command that someone waits for, or a reading that must see all earlier commands.
type Call struct {
	// Command has no Op if the call only reads.
	Command arcs.Command
	// Before and After, if set, run just before and just after the command is applied.
	// Neither runs if the caller has already been told that the store failed.
	Before func(Tx)
	After  func(Tx, *arcs.Command, arcs.Result)
	result arcs.Result
}

// group is calls that share a batch, and are answered together.
type group struct {
	calls []Call
	bytes int
	// awaited counts the calls that someone waits for. Each call of an array may have a caller of its own.
	awaited int
	// requests counts the single calls and arrays that are complete with this group's answers.
	requests int
	// began is the uptime at which the first call came.
	began time.Duration
	// step, if set, is all that the group has.
	step *record.ImportStep
	// done is closed when the results are in, or err is set.
	done     chan struct{}
	finished bool
	err      error
}

func (g *group) finish(err error) {
	if !g.finished {
		g.finished, g.err = true, err
		close(g.done)
	}
}

func (g *group) wait() error {
	<-g.done
	return g.err
}

// Pending is a call that has been submitted.
type Pending struct {
	group *group
	index int
	err   error
}

// Wait returns once the call is durable, or the store has failed. That takes a bounded
// time. The caller must not hold the engine's lock.
func (p Pending) Wait() (arcs.Result, error) {
	if p.group == nil {
		return arcs.Result{}, p.err
	}
	if err := p.group.wait(); err != nil {
		return arcs.Result{}, err
	}
	return p.group.calls[p.index].result, nil
}

// Submit queues a call for the next batch. The caller then unlocks, and waits for it.
func (tx Tx) Submit(c Call) Pending {
	if err := tx.Err(); err != nil {
		return Pending{err: err}
	}
	q := &tx.e.queue
	g, isNew := q.add(&c, tx.e.Uptime)
	g.awaited, g.requests = g.awaited+1, g.requests+1
	if isNew || q.expected > 0 && q.readyAt() == 0 {
		tx.e.writer.wakeUp()
	}
	return Pending{group: g, index: len(g.calls) - 1}
}

// Send queues a command that nobody waits for. If the store fails, the command is dropped.
func (tx Tx) Send(c arcs.Command) {
	if tx.Err() == nil {
		tx.e.queue.add(&Call{Command: c}, tx.e.Uptime)
		tx.e.writer.wakeUp()
	}
}

// CheckBacklog returns an error if calls are coming faster than the store takes them.
// Callers should then add only what keeps those who are working current.
func (tx Tx) CheckBacklog() error {
	if groups := tx.e.queue.groups; len(groups) > 1 && tx.e.Uptime()-groups[0].began > storeTimeout {
		return errBacklog
	}
	return nil
}

// CallsUnderWay reports whether any call has been submitted and not yet applied.
func (tx Tx) CallsUnderWay() bool {
	return len(tx.e.queue.groups) > 0 || tx.e.proposed != nil && len(tx.e.proposed.groups) > 0
}

// Array is calls that run in order, in one batch unless they are very large.
type Array struct {
	groups []*group
	length int
}

// NewArray takes over the calls. It gives them groups of their own, so that they need
// not be copied, and can be answered while the rest of their batch is still being applied.
func NewArray(calls []Call) Array {
	a := Array{length: len(calls)}
	var g *group
	for i := range calls {
		bytes := calls[i].Command.StoredBytes()
		if g == nil || g.bytes+bytes > shareBytes {
			g = &group{done: make(chan struct{})}
			a.groups = append(a.groups, g)
		}
		g.calls, g.bytes = calls[i-len(g.calls):i+1:i+1], g.bytes+bytes
		g.awaited++
	}
	if g != nil {
		g.requests = 1
	}
	return a
}

// SubmitArray queues an array. If it returns nil, the caller unlocks, and waits for the array.
func (tx Tx) SubmitArray(a Array) error {
	if err := tx.Err(); err != nil {
		return err
	}
	for _, g := range a.groups {
		g.began = tx.e.Uptime()
	}
	tx.e.queue.groups = append(tx.e.queue.groups, a.groups...)
	tx.e.writer.wakeUp()
	return nil
}

// Wait passes on the result of each call, in order.
func (a Array) Wait(each func(index int, result arcs.Result)) error {
	index := 0
	for _, g := range a.groups {
		if err := g.wait(); err != nil {
			return err
		}
		// Other callers may have joined the last group, behind the array's own calls.
		for i := range min(len(g.calls), a.length-index) {
			each(index, g.calls[i].result)
			index++
		}
	}
	return nil
}

// callQueue has the calls that wait for a batch.
type callQueue struct {
	groups []*group
	// lastSize is the requests of the latest group. The next is likely to get as many single calls.
	lastSize int
	// The next batch waits for expected callers, but only until the uptime expectedBy.
	expected   int
	expectedBy time.Duration
}

func (q *callQueue) add(c *Call, uptime func() time.Duration) (g *group, isNew bool) {
	bytes := c.Command.StoredBytes()
	if isNew = len(q.groups) == 0 || q.groups[len(q.groups)-1].bytes+bytes > shareBytes; isNew {
		q.groups = append(q.groups, &group{began: uptime(), done: make(chan struct{}), calls: make([]Call, 0, q.lastSize)})
	}
	g = q.groups[len(q.groups)-1]
	g.calls, g.bytes = append(g.calls, *c), g.bytes+bytes
	return g, isNew
}

// take moves the first groups into a proposal, as far as they fit in the room that it has left.
func (q *callQueue) take(p *proposal, room int) {
	bytes := 0
	for _, g := range q.groups {
		bytes += g.bytes
		// A step of an import may fill a whole batch, so it goes in one with no activity.
		if len(p.groups) > 0 && bytes > shareBytes || bytes > room || g.step != nil && len(p.Commands) > 0 {
			break
		}
		p.groups, p.Import, q.lastSize = append(p.groups, g), g.step, g.requests
		for i := range g.calls {
			if c := &g.calls[i].Command; c.Op != 0 {
				p.called = append(p.called, c)
			}
		}
	}
	q.groups = slices.Delete(q.groups, 0, len(p.groups))
}

// putBack returns the groups of a proposal that is not in the log, unless their callers have left.
func (q *callQueue) putBack(groups []*group) {
	q.groups = append(slices.DeleteFunc(groups, func(g *group) bool { return g.finished }), q.groups...)
}

// Callers who have just been answered often call again at once. If a batch left with the
// first of them, the rest would need another, and under load a write costs more than the
// calls in it. So the next batch waits for them, for about as long as serving them takes.
const (
	fewestExpected = 8
	waitPerCaller  = 50 * time.Microsecond
	longestWait    = 3 * time.Millisecond
	// A batch that has worthWriting bytes waits no longer, since those to come might not fit in it.
	worthWriting = shareBytes / 2
)

// expectBack follows the answers to a batch.
func (q *callQueue) expectBack(answered []*group, uptime time.Duration) {
	q.expected, q.expectedBy = 0, 0
	n, requests := 0, 0
	for _, groups := range [][]*group{answered, q.groups} {
		for _, g := range groups {
			n, requests = n+g.awaited, requests+g.requests
		}
	}
	// The sender of a lone request has nobody to share a batch with, and its next array may be smaller.
	if n >= fewestExpected && requests > 1 {
		// It does not wait for the last quarter, who may be slow or gone.
		q.expected, q.expectedBy = n*3/4, uptime+min(time.Duration(n)*waitPerCaller, longestWait)
	}
}

// readyAt is the uptime until which the next batch waits for more callers.
func (q *callQueue) readyAt() time.Duration {
	callers, bytes := 0, 0
	for _, g := range q.groups {
		callers, bytes = callers+g.awaited, bytes+g.bytes
		if callers >= q.expected || bytes >= worthWriting {
			return 0
		}
	}
	return q.expectedBy
}
