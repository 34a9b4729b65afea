package engine

import (
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// drainTime is how long a user's requests may go on after it gives up a seat.
const drainTime = 30 * time.Second

// departure is a seat that is given up as soon as its requests have finished,
// so that the app never works for the next holder and the last at once.
type departure struct {
	leave   arcs.Command
	timeout *time.Timer
}

// departAfterRequests is called with the hold's lock.
func (h *hold) departAfterRequests(why arcs.Reason) {
	if h.dropped || h.departure != nil {
		return
	}
	d := &departure{leave: leaveOf(h.subject(), h.fence, why)}
	d.timeout = time.AfterFunc(drainTime, func() {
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
	_ = e.leaveAndUnlock(d.leave) // A failure is made good later, and nobody here could hear of it.
}

func leaveOf(of subject, fence uint64, why arcs.Reason) arcs.Command {
	return arcs.Command{Op: arcs.Leave, Application: of.application, User: of.user, Resource: of.resource, Fence: fence, Reason: why}
}

// GiveUp gives up a user's seat and place at a resource, or with no resource
// all the user's. Streams end at once, and a seat that has requests in flight
// goes when they have finished.
func (e *Engine) GiveUp(application, user, resource string, why arcs.Reason) error {
	e.mu.Lock()
	_ = e.sync() // If it fails, so does the commit, and the seats known here go later.
	commands := []arcs.Command{{Op: arcs.Unqueue, Application: application, User: user, Resource: resource}}
	for _, held := range slices.Collect(e.state.GateResources(application, user)) {
		if of := (subject{application, user, held}); (resource == "" || held == resource) && !e.departLater(of, why) {
			seat, _ := e.state.GateSeat(leaveOf(of, 0, why))
			commands = append(commands, leaveOf(of, seat.Fence, why))
		}
	}
	if len(commands) == 1 && e.gatesSettled() && !e.state.NeedsUnqueue(application, user) {
		e.mu.Unlock()
		return nil
	}
	return e.leaveAndUnlock(commands...)
}

// gatesSettled reports that no request's place or refusal is on its way through the log.
func (e *Engine) gatesSettled() bool {
	return e.refusal() == nil && len(e.entering)+len(e.owed) == 0 && (e.proposed == nil || e.proposed.owed == 0)
}

// departLater reports whether the seat has requests to wait for.
func (e *Engine) departLater(of subject, why arcs.Reason) bool {
	h := e.hold(of)
	if h == nil {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.working > 0 {
		h.departAfterRequests(why)
	} else {
		h.freshUntil = 0
	}
	return h.working > 0
}

// leaveAndUnlock commits commands that give things up. If the store is failing,
// the seats go when it recovers, unless their users come back first.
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
			e.owe(c)
			if h := e.hold(subjectOf(&c)); h != nil {
				h.lose(c.Reason)
			}
		}
	}
	return err
}

// underWay counts the calls about each seat that are waiting for their commit.
type underWay map[subject]int

func (u underWay) add(of subject, n int) {
	if u[of] += n; u[of] == 0 {
		delete(u, of)
	}
}
