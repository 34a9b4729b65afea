package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// shortestRenewal keeps a tiny threshold from spinning a timer.
const shortestRenewal = 5 * time.Millisecond

// hold is a gate's seat while it has requests or recent traffic. One record in
// the log vouches for a short window, within which a request touches only this.
//
// There may be a million, and the fields just fill two cache lines.
type hold struct {
	// The names share their bytes with the rules' own.
	user, resource string
	// terms changes only under both locks.
	terms atomic.Pointer[terms]
	// chained belongs to the holdTable.
	chained atomic.Pointer[hold]
	fence   uint64
	seat    int32
	// lapseRank counts from 1 in the engine's lapses, under the engine's lock.
	lapseRank int32

	// mu is taken after the engine's lock.
	mu sync.Mutex
	// These are uptimes: the window's end, the latest traffic, and the latest
	// traffic that the log knows of.
	freshUntil, seen, recorded time.Duration
	// renewalSealing is the earliest of the engine's sealings that can take the latest renewal.
	renewalSealing uint64
	passages       *Passage
	// departure is set while the user waits for its requests, to give the seat up.
	departure *departure
	// working counts the passages that are traffic by being open.
	working int32
	// unvouched says that there was traffic after the window ended.
	unvouched bool
	// provisional says that no request has yet got anywhere on a new seat.
	provisional bool
	// queuedFor says that the user waited in the queue for a provisional seat.
	queuedFor bool
	dropped   bool
}

// terms are what the holds of one gate commonly share. They never change.
type terms struct {
	engine             *Engine
	gate               Gate
	threshold, maxHold float64
	capacity           int32
}

func (e *Engine) termsOf(c *arcs.Command) *terms {
	wanted := terms{e, Gate{c.Application, c.Gate}, c.Threshold, c.MaxHold, c.Capacity}
	latest := e.latestTerms[wanted.gate]
	if latest == nil || *latest != wanted {
		latest = new(wanted)
		e.latestTerms[wanted.gate] = latest
	}
	return latest
}

func (e *Engine) hold(of subject) *hold { return e.holds.find(of) }

// holdFor returns a seat's hold, which it makes if need be.
func (e *Engine) holdFor(c *arcs.Command, seat arcs.GateSeat) *hold {
	h := e.hold(subjectOf(c))
	if h == nil {
		h = &hold{user: seat.User, resource: seat.Resource, fence: seat.Fence, seat: int32(seat.Number)}
		h.terms.Store(e.termsOf(c))
		e.holds.add(h)
	}
	return h
}

func (h *hold) engine() *Engine { return h.terms.Load().engine }

func (h *hold) subject() subject { return subject{h.terms.Load().gate.Application, h.user, h.resource} }

func (h *hold) renewal() arcs.Command {
	t := h.terms.Load()
	return arcs.Command{
		Op: arcs.Renew, Application: t.gate.Application, User: h.user, Resource: h.resource,
		Gate: t.gate.Name, Threshold: t.threshold, Capacity: t.capacity, MaxHold: t.maxHold, Node: t.engine.node(),
	}
}

// vouchesFor reports whether the window covers a request with this command.
func (h *hold) vouchesFor(c *arcs.Command, uptime time.Duration) bool {
	t := h.terms.Load()
	return uptime < h.freshUntil && t.threshold == c.Threshold && t.maxHold == c.MaxHold
}

// renew opens a window ahead of the record that vouches for it.
func (h *hold) renew(seat arcs.GateSeat) {
	e := h.engine()
	e.oweRenewal(h.renewal(), seat)
	h.renewalSealing = e.sealings.Load() + 1
	h.openWindow(e.uptime(), seat)
}

// see notes traffic. A renewal bears its batch's time, so one that still waits
// for a batch records this traffic too.
func (h *hold) see(uptime time.Duration) {
	if h.seen = uptime; h.engine().sealings.Load() < h.renewalSealing {
		h.recorded = uptime
	}
}

func (h *hold) openWindow(from time.Duration, seat arcs.GateSeat) {
	window := min(seat.Window, h.engine().safeFor(seat.Standing))
	h.freshUntil, h.recorded, h.unvouched = from+window, from, false
	if seat.Departing || h.engine().inDoubt(h.subject()) {
		h.freshUntil = 0
	}
	h.engine().lapseAfter(h, max(window, shortestRenewal))
}

// sawTraffic follows any node's record of traffic on the seat.
func (h *hold) sawTraffic(c *arcs.Command) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c.Op != arcs.Renew && h.departure != nil && h.departure.leave.Op == arcs.Drained {
		h.stay()
	}
	// The window must end if that node has another threshold. To end it at once
	// would have the two take turns without rest.
	if h.terms.Load().threshold != c.Threshold {
		h.freshUntil = 0
		h.engine().lapseAfter(h, 10*shortestRenewal)
	}
}

func (h *hold) lapseNow() {
	h.engine().mu.Lock()
	defer h.engine().mu.Unlock()
	h.lapse()
}

// lapse ends the window. Requests in flight open the next.
func (h *hold) lapse() {
	e := h.engine()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.dropped {
		return
	}
	// Most windows end so, and the seat need not be looked up.
	if h.passages == nil && !h.unvouched && !e.closed {
		h.rest()
		return
	}
	seat, held := e.state.GateSeat(h.renewal())
	switch {
	case e.closed:
		h.drop()
		// Nothing renews these requests now, and the other nodes go on.
		if e.shared && h.passages != nil && seat.Deadline != arcs.Never {
			h.cutAfter(e.safeFor(seat.Standing))
		}
	case !held || seat.Fence != h.fence || h.working > 0 && e.safeFor(seat.Standing) <= 0:
		h.drop()
		h.cut(false)
	case h.working > 0 || h.unvouched && e.leaving[h.subject()] == 0:
		h.renew(seat)
	default:
		h.rest()
	}
}

// rest ends a window that no other follows.
func (h *hold) rest() {
	h.freshUntil = 0
	h.recordSeen()
	if h.passages == nil {
		h.drop()
	}
}

// recordSeen tells the log of traffic within the window, so that Info and
// takeovers go by the very last request.
func (h *hold) recordSeen() {
	e, key := h.engine(), h.subject()
	if h.working > 0 {
		h.seen = e.uptime()
	}
	if pending, owed := e.owed[key]; h.seen > h.recorded && (!owed || pending.Op == arcs.Seen) {
		e.oweWithin(arcs.Command{
			Op: arcs.Seen, Application: key.application, User: key.user, Resource: key.resource,
			At: e.now() - arcs.Time(e.uptime()-h.seen),
		}, longestLinger)
		h.recorded = h.seen
	}
}

// drop forgets the hold, so that the seat's next request asks the rules.
func (h *hold) drop() {
	e := h.engine()
	h.dropped, h.freshUntil = true, 0
	h.stay()
	e.lapses.cancel(h)
	e.holds.remove(h)
}

// lose follows the end of the seat. A user who gave it up has its requests
// finish; any other loss ends them.
func (h *hold) lose(why arcs.Reason) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drop()
	gently := (why == arcs.ReasonLogout || why == arcs.ReasonRelease) && h.working == 0
	h.cut(gently)
	if gently && h.passages != nil {
		h.cutAfter(arcs.DrainTime)
	}
}

func (h *hold) cutAfter(delay time.Duration) {
	time.AfterFunc(delay, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.cut(false)
	})
}

func (h *hold) cut(onlyStreams bool) {
	for p := h.passages; p != nil; p = p.next {
		if p.streaming || !onlyStreams {
			p.cut()
		}
	}
}

func (e *Engine) lapseAll() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.eachHold((*hold).lapse)
}

// eachHold is called with the engine's lock.
func (e *Engine) eachHold(do func(*hold)) { e.holds.each(do) }

// StillNeeded reports whether closing the engine would doom open requests: on a
// shared store the other nodes go on, and nothing else would renew their seats.
func (e *Engine) StillNeeded() (needed bool) {
	if e.shared {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.eachHold(func(h *hold) {
			h.mu.Lock()
			defer h.mu.Unlock()
			needed = needed || h.passages != nil
		})
	}
	return needed
}
