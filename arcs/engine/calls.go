package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

const (
	// A batch has owed activity and then one group, each up to this size. Only a
	// group of one call is larger, and it waits for a batch with little owed.
	partBytes = store.MaxRecordBytes * 7 / 16
	// Owed activity gathers before it is written, since nobody waits for it.
	shortestLinger = 2 * time.Millisecond
	longestLinger  = 100 * time.Millisecond
)

// call is one caller's part of a group. Its functions run with the lock held.
type call struct {
	// command has no Op if the call only reads.
	command arcs.Command
	before  func()
	after   func(arcs.Result)
	result  arcs.Result
}

// group is calls that share a batch, and are answered together.
type group struct {
	calls []call
	bytes int
	// callers counts those that came with one call.
	callers int
	// began is the uptime at which the first call came.
	began time.Duration
	// part, if set, is all that the group has.
	part *importPart
	// done is closed when the results are in, or err is set.
	done     chan struct{}
	finished bool
	err      error
}

func (g *group) finish(err error) {
	if g != nil && !g.finished {
		g.finished, g.err = true, err
		close(g.done)
	}
}

// storedBytes is more than a command takes in a batch.
func storedBytes(c *arcs.Command) int {
	return 192 + len(c.Token) + c.Feed.Bytes() + c.Mail.Bytes() + c.Work.Bytes() + len(c.Gate) + len(c.Application) + len(c.User) + len(c.Resource) + len(c.Data)
}

// Do runs one of the API's commands, and returns once its effect is durable.
// The wait is bounded, so the context is not consulted.
func (e *Engine) Do(_ context.Context, c arcs.Command) (arcs.Result, error) {
	e.mu.Lock()
	if c.Op == arcs.CheckIn && !e.shared && e.checkInAhead(c) {
		e.mu.Unlock()
		return arcs.Result{Code: arcs.Success}, nil
	} else if c.Op != arcs.CheckIn && e.backlogged() {
		e.mu.Unlock()
		return arcs.Result{}, errBacklog
	}
	return e.submitAndUnlock(call{command: c})
}

// spareCalls keeps the collector out of arrays, whose calls are most of what they allocate.
var spareCalls = sync.Pool{New: func() any { return new([]call) }}

// Run makes calls in order, in one commit unless they are very large. An Info
// reads after every earlier call, with an empty user or resource matching all,
// and then counts as its user's activity.
func (e *Engine) Run(_ context.Context, calls []arcs.Call) ([]arcs.Answer, error) {
	spare := spareCalls.Get().(*[]call)
	answers, queued := make([]arcs.Answer, len(calls)), slices.Grow(*spare, len(calls))
	for i := range calls {
		queued = append(queued, e.callFor(&calls[i], &answers[i]))
	}
	groups := divide(queued)

	e.mu.Lock()
	if len(calls) == 1 && queued[0].before != nil && e.readWhileFailing(&queued[0]) {
		e.mu.Unlock()
		return answers, nil
	} else if err := e.refusal(); err != nil {
		e.mu.Unlock()
		return nil, err
	} else if e.backlogged() {
		e.mu.Unlock()
		return nil, errBacklog
	}
	for _, g := range groups {
		g.began, e.queue = e.uptime(), append(e.queue, g)
	}
	e.mu.Unlock()
	e.nudge()

	rest := answers
	for _, g := range groups {
		if <-g.done; g.err != nil {
			return nil, g.err
		}
		// Only the last group can have been joined by other callers.
		n := min(len(g.calls), len(rest))
		for i := range n {
			rest[i].Result = g.calls[i].result
		}
		rest = rest[n:]
	}
	// After a failure, a batch whose fate is unknown may still need them.
	clear(queued)
	*spare = queued[:0]
	spareCalls.Put(spare)
	return answers, nil
}

// divide puts calls in as few groups of their own as fit. That copies nothing,
// and lets each array be answered while the rest of its batch is applied.
func divide(calls []call) (groups []*group) {
	var g *group
	for i := range calls {
		bytes := storedBytes(&calls[i].command)
		if g == nil || g.bytes+bytes > partBytes {
			g = &group{done: make(chan struct{})}
			groups = append(groups, g)
		}
		g.calls, g.bytes = calls[i-len(g.calls):i+1:i+1], g.bytes+bytes
	}
	return groups
}

func (e *Engine) callFor(c *arcs.Call, answer *arcs.Answer) call {
	if c.Progress != nil {
		return call{before: func() { answer.Progress = e.state.View(c.Application, arcs.Moment{}).Progress(*c.Progress) }}
	} else if !c.Info {
		return call{command: c.Command}
	}
	info := call{before: func() { answer.Report = e.state.Report(c.Application, c.User, c.Resource, e.wall()) }}
	if c.User != "" {
		info.command = arcs.Command{Op: arcs.CheckIn, Application: c.Application, User: c.User, Token: c.Token}
	}
	return info
}

// readWhileFailing answers an Info or a Progress from memory, where no other process writes to the store.
func (e *Engine) readWhileFailing(info *call) bool {
	if e.failure == nil || e.closed || e.shared || e.halted != nil {
		return false
	}
	c := info.command
	if _, begun := e.state.Session(c.Application, c.User); begun && e.state.Authorizes(c) && !e.checkInAhead(c) {
		return false
	}
	info.before()
	return true
}

// submitAndUnlock queues a call and waits for its batch.
func (e *Engine) submitAndUnlock(c call) (arcs.Result, error) {
	if err := e.refusal(); err != nil {
		e.mu.Unlock()
		return arcs.Result{}, err
	}
	g, place := e.enqueue(c)
	e.noteCaller(g)
	e.mu.Unlock()

	<-g.done
	if g.err != nil {
		return arcs.Result{}, g.err
	}
	return g.calls[place].result, nil
}

func (e *Engine) enqueue(c call) (g *group, place int) {
	bytes := storedBytes(&c.command)
	if len(e.queue) == 0 || e.queue[len(e.queue)-1].bytes+bytes > partBytes {
		e.queue = append(e.queue, &group{began: e.uptime(), done: make(chan struct{}), calls: make([]call, 0, e.lastGroupSize)})
		e.nudge()
	}
	g = e.queue[len(e.queue)-1]
	g.calls = append(g.calls, c)
	g.bytes += bytes
	return g, len(g.calls) - 1
}

func (e *Engine) refusal() error {
	switch {
	case e.closed:
		return ErrClosed
	case e.failure != nil:
		return ErrUnavailable
	}
	return nil
}

// checkInAhead takes a CheckIn without waiting for its commit, where that is safe.
func (e *Engine) checkInAhead(c arcs.Command) bool {
	session, begun := e.state.Session(c.Application, c.User)
	if !begun || !e.state.Authorizes(c) || !e.mayRunAhead(subjectOf(&c), session) {
		return false
	}
	e.owe(c)
	return true
}

// mayRunAhead reports whether a holder's activity may be acknowledged before it
// is durable. No batch under way may be able to evict the holder. And if a crash
// loses the activity, the restart must make up for it with a full threshold,
// unless the store is failing, when there is no better choice.
func (e *Engine) mayRunAhead(of subject, s arcs.Standing) bool {
	switch p := e.proposed; {
	case e.closed || p != nil && len(p.groups) > 0 && s.Deadline < p.Moment.Time:
		return false
	case e.inDoubt(of) || e.mayHaveSlept():
		return false
	case e.shared && e.failure != nil:
		return e.safeFor(s) > 0
	case e.shared:
		// Another node's batch may come first, so the commit needs time in hand.
		return !s.Graced && s.Halfway >= e.clock.ceiling.by(e.uptime())
	}
	return e.failure != nil || !s.Graced && s.Deadline >= e.now()
}

// owe puts activity first in the next batch.
func (e *Engine) owe(c arcs.Command) { e.oweWithin(c, 0) }

// oweRenewal waits for an eighth of the seat's window, which is 0.5% of its threshold.
func (e *Engine) oweRenewal(c arcs.Command, seat arcs.GateSeat) { e.oweWithin(c, seat.Window/8) }

// oweWithin lets other activity gather for about the given time.
func (e *Engine) oweWithin(c arcs.Command, linger time.Duration) {
	if c.Op == arcs.Refuse && e.shedsRefusal(&c) {
		return
	}
	linger = min(max(linger, shortestLinger), longestLinger)
	if by := e.uptime() + linger; len(e.owed) == 0 || by < e.owedBy {
		e.owedBy = by
		e.linger.Reset(linger)
	}
	e.owed[subjectOf(&c)] = c
}

// hasWork reports whether a call waits, or owed activity has gathered long enough.
func (e *Engine) hasWork() bool {
	return len(e.queue) > 0 || len(e.owed) > 0 && (e.closed || e.uptime() >= e.owedBy)
}

// now is the lease time that a batch would have.
func (e *Engine) now() arcs.Time {
	now, _ := e.clock.read(e.uptime())
	return now
}
