package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// answerWait is how long a logout or a save waits for other nodes to say that they
// have no requests on the seat, so that it is usually free when the user is answered.
const answerWait = 500 * time.Millisecond

// departure is a seat that is given up as soon as its requests have finished,
// so that the app never works for the next holder and the last at once.
type departure struct {
	leave   arcs.Command
	timeout *time.Timer
}

// departAfterRequests is called with the hold's lock.
func (h *hold) departAfterRequests(leave arcs.Command) {
	if h.dropped || h.departure != nil {
		return
	}
	d := &departure{leave: leave}
	d.timeout = time.AfterFunc(arcs.DrainTime, func() {
		h.mu.Lock()
		if h.departure == d {
			h.cut(false)
		}
		h.mu.Unlock()
		h.depart(d)
	})
	h.departure = d
	h.cut(true)
}

// stay calls a departure off. It is called with the hold's lock.
func (h *hold) stay() {
	if h.departure != nil {
		h.departure.timeout.Stop()
		h.departure = nil
	}
}

func (h *hold) depart(d *departure) {
	e := h.engine()
	e.mu.Lock()
	h.mu.Lock()
	// A request that is on its way through the log has come back for the seat.
	stands := h.departure == d && e.entering[subjectOf(&d.leave)] == 0
	if h.departure == d {
		h.stay()
	}
	if stands {
		h.freshUntil = 0
	}
	h.mu.Unlock()
	if !stands {
		e.mu.Unlock()
		return
	}
	_ = e.leaveAndUnlock(d.leave) // Nobody here could hear of a failure.
}

// leaveOf gives up a seat on which this node has no requests.
func (e *Engine) leaveOf(of subject, fence uint64, why arcs.Reason) arcs.Command {
	c := arcs.Command{Op: arcs.Leave, Application: of.application, User: of.user, Resource: of.resource, Fence: fence, Reason: why}
	if e.shared {
		c.Op, c.Node = arcs.Depart, e.writer
	}
	return c
}

// drain answers a departure that any node began, once this one has no requests on the seat.
func (e *Engine) drain(of subject, why arcs.Reason) {
	drained := e.leaveOf(of, 0, why)
	seat, _ := e.state.GateSeat(drained)
	drained.Op, drained.Fence = arcs.Drained, seat.Fence
	// A request that is on its way through the log will call the departure off.
	if !e.departLater(drained) && seat.Departing && seat.KnowsNode && e.entering[of] == 0 && e.refusal() == nil {
		e.enqueue(call{command: drained})
	}
}

// GiveUp gives up a user's seat and place at a resource, or with no resource
// all the user's. Streams end at once, and a seat that has requests in flight
// goes when they have finished.
func (e *Engine) GiveUp(application, user, resource string, why arcs.Reason) error {
	e.mu.Lock()
	_ = e.sync() // If it fails, so does the commit.
	commands := []arcs.Command{{Op: arcs.Unqueue, Application: application, User: user, Resource: resource}}
	for _, held := range slices.Collect(e.state.GateResources(application, user)) {
		if resource == "" || held == resource {
			commands = append(commands, e.beginDeparture(subject{application, user, held}, 0, why)...)
		}
	}
	if len(commands) == 1 && e.gatesSettled() && !e.state.NeedsUnqueue(application, user) {
		e.mu.Unlock()
		return nil
	}
	return e.leaveAndUnlock(commands...)
}

// beginDeparture returns the command, if any, that must be committed now to give a seat up.
func (e *Engine) beginDeparture(of subject, fence uint64, why arcs.Reason) []arcs.Command {
	leave := e.leaveOf(of, fence, why)
	seat, held := e.state.GateSeat(leave)
	leave.Fence = cmp.Or(fence, seat.Fence)
	switch {
	case !held || seat.Departing:
		return nil
	case !e.shared && e.departLater(leave):
		return nil
	case e.shared && (e.endWindow(of) || e.entering[of] > 0):
		// The other nodes must hear of it now. This one answers when its requests have ended.
		leave.Node = 0
	}
	return []arcs.Command{leave}
}

// gatesSettled reports that no request's place or refusal is on its way through the log.
func (e *Engine) gatesSettled() bool {
	return e.refusal() == nil && len(e.entering)+len(e.owed) == 0 && (e.proposed == nil || e.proposed.owed == 0)
}

// endWindow ends a seat's streams and has its next request ask the rules. It reports
// whether the seat has requests to wait for.
func (e *Engine) endWindow(of subject) bool {
	h := e.hold(of)
	if h == nil {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.freshUntil = 0
	h.cut(true)
	return h.working > 0
}

// departLater reports whether the seat has requests to wait for, after which it commits the command.
func (e *Engine) departLater(leave arcs.Command) bool {
	h := e.hold(subjectOf(&leave))
	if h == nil {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.freshUntil = 0
	h.cut(true)
	if h.working > 0 {
		h.departAfterRequests(leave)
	}
	return h.working > 0
}

// leaveAndUnlock commits commands that give things up. If a store of this node alone
// is failing, the seats go when it recovers, unless their users come back first. In a
// cluster they might come back on another node, so the seats stay until they are idle.
func (e *Engine) leaveAndUnlock(commands ...arcs.Command) error {
	for i := range commands {
		e.leaving.add(subjectOf(&commands[i]), 1)
	}
	last := len(commands) - 1
	if e.refusal() == nil {
		for _, c := range commands[:last] {
			e.enqueue(call{command: c})
		}
	}
	_, err := e.submitAndUnlock(call{command: commands[last]})

	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range commands {
		e.leaving.add(subjectOf(&c), -1)
		if err != nil && c.Op == arcs.Leave {
			e.postponed[subjectOf(&c)] = c
			// With no hold, the user's next request asks the rules, which calls this off.
			if h := e.hold(subjectOf(&c)); h != nil {
				h.lose(c.Reason)
			}
		}
	}
	if err == nil && e.shared {
		e.awaitAnswers(commands)
	}
	return err
}

// awaitAnswers gives up the lock while it waits.
func (e *Engine) awaitAnswers(commands []arcs.Command) {
	unanswered := func(c arcs.Command) bool {
		seat, _ := e.state.GateSeat(c)
		return c.Op == arcs.Depart && c.Node != 0 && seat.Departing
	}
	for timeout, late := time.After(answerWait), false; !late && slices.ContainsFunc(commands, unanswered); {
		applied := e.nextBatch()
		e.mu.Unlock()
		select {
		case <-applied:
		case <-timeout:
			late = true
		}
		e.mu.Lock()
	}
}

// leavePostponed follows the end of a failure.
func (e *Engine) leavePostponed() {
	e.mu.Lock()
	commands := slices.Collect(maps.Values(e.postponed))
	if clear(e.postponed); len(commands) == 0 {
		e.mu.Unlock()
		return
	}
	_ = e.leaveAndUnlock(commands...) // A failure postpones them again.
}

// underWay counts the calls about each seat that are waiting for their commit.
type underWay map[subject]int

func (u underWay) add(of subject, n int) {
	if u[of] += n; u[of] == 0 {
		delete(u, of)
	}
}
