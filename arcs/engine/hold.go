package engine

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// shortestRenewal keeps a tiny threshold from spinning a timer.
const shortestRenewal = 5 * time.Millisecond

// Hold is a gate's seat while it has traffic. One record in the log vouches for
// a short window, within which a request touches only this.
type Hold struct {
	Fence uint64
	Seat  int

	engine *Engine
	// freshUntil is the uptime at which the window ends.
	freshUntil atomic.Int64
	// threshold has the bits of renewal.Threshold.
	threshold atomic.Uint64
	inFlight  atomic.Int32

	// The engine's lock guards these.
	renewal arcs.Command
	timer   *time.Timer
	dropped bool
}

// Enter decides a request at a gate, given as an Enter command. With a Hold the
// request may pass, and counts as traffic until Leave. Without one, the result
// or the error says why not.
func (e *Engine) Enter(c *arcs.Command) (*Hold, arcs.Result, error) {
	if h := e.hold(subjectOf(c)); h != nil {
		// In this order, either the request sees the window end or lapse sees the request.
		h.inFlight.Add(1)
		if h.fresh() && h.threshold.Load() == math.Float64bits(c.Threshold) {
			return h, arcs.Result{}, nil
		}
		h.inFlight.Add(-1)
	}
	return e.enterByRules(*c)
}

// Leave ends a request that Enter let pass.
func (h *Hold) Leave() {
	if !h.fresh() {
		h.engine.lapseNow(h)
	}
	h.inFlight.Add(-1)
}

func (h *Hold) fresh() bool { return int64(h.engine.uptime()) < h.freshUntil.Load() }

func (e *Engine) hold(of subject) *Hold {
	stored, _ := e.holds.Load(of)
	h, _ := stored.(*Hold)
	return h
}

func (e *Engine) enterByRules(c arcs.Command) (*Hold, arcs.Result, error) {
	e.mu.Lock()
	if h := e.enterAhead(c); h != nil {
		e.mu.Unlock()
		return h, arcs.Result{}, nil
	}
	// A refusal needs no write, unless it costs an overdue holder the seat.
	if _, held := e.state.GateSeat(c); !held && !e.closed {
		if result := e.state.WouldEnter(c, e.now()); result.Code != arcs.Success {
			e.mu.Unlock()
			return nil, result, nil
		}
	}

	var h *Hold
	began := e.uptime()
	result, err := e.submitAndUnlock(call{command: c, after: func(arcs.Result) {
		if seat, held := e.state.GateSeat(c); held {
			h = e.admit(c, seat, began)
		}
	}})
	if err != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		if h = e.enterAhead(c); h != nil {
			err = nil
		}
	}
	return h, result, err
}

// enterAhead lets a holder pass without waiting for a commit, where that is safe.
func (e *Engine) enterAhead(c arcs.Command) *Hold {
	seat, held := e.state.GateSeat(c)
	if !held || !e.mayRunAhead(seat.Standing) {
		return nil
	}
	// Only a failing store brings an overdue holder here. One whose renewal
	// awaits that store has been working all along.
	_, working := e.owed[subjectOf(&c)]
	if now := e.now(); seat.Deadline < now && !working && e.state.WouldEnter(c, now).Code != arcs.Success {
		return nil
	}
	h := e.admit(c, seat, e.uptime())
	e.owe(h.renewal)
	return h
}

// admit counts a request into its seat's Hold, and opens a window.
func (e *Engine) admit(c arcs.Command, seat arcs.GateSeat, from time.Duration) *Hold {
	h := e.hold(subjectOf(&c))
	if h == nil {
		h = &Hold{Fence: seat.Fence, Seat: seat.Number, engine: e}
		h.timer = time.AfterFunc(time.Hour, func() { e.lapseNow(h) })
		e.holds.Store(subjectOf(&c), h)
	}
	h.renewal = arcs.Command{
		Op: arcs.Renew, Application: c.Application, User: c.User, Resource: c.Resource,
		Threshold: c.Threshold, Capacity: c.Capacity,
	}
	h.threshold.Store(math.Float64bits(c.Threshold))
	h.inFlight.Add(1)
	h.openWindow(from, seat.Window)
	return h
}

func (h *Hold) openWindow(from, window time.Duration) {
	h.freshUntil.Store(int64(from + window))
	h.timer.Reset(max(window, shortestRenewal))
}

func (e *Engine) lapseNow(h *Hold) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lapse(h)
}

// lapse ends a Hold's window. Requests in flight open the next.
func (e *Engine) lapse(h *Hold) {
	if h.dropped {
		return
	}
	h.freshUntil.Store(0)
	seat, held := e.state.GateSeat(h.renewal)
	if !held || e.closed || h.inFlight.Load() == 0 {
		e.drop(h)
		return
	}
	e.owe(h.renewal)
	h.openWindow(e.uptime(), seat.Window)
}

// drop forgets a Hold, so that the seat's next request asks the rules.
func (e *Engine) drop(h *Hold) {
	h.dropped = true
	h.freshUntil.Store(0)
	h.timer.Stop()
	e.holds.Delete(subjectOf(&h.renewal))
}
