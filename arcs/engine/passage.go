package engine

import "github.com/caddy-arcs/caddy-arcs/arcs"

// Passage is one request on a seat, from Enter or Follow until Leave.
type Passage struct {
	// Request, if set beforehand, is cut when the seat is lost.
	Request interface{ Cut() }
	// Fence and Seat describe the seat once the request has passed.
	Fence uint64
	Seat  int

	hold *hold
	// The hold's lock guards the rest.
	previous, next *Passage
	attached       bool
	// working says that the request is traffic by being open.
	working   bool
	streaming bool
}

// attach is called with the hold's lock.
func (p *Passage) attach(h *hold, working bool) {
	p.hold, p.Fence, p.Seat = h, h.fence, int(h.seat)
	p.attached, p.working, p.next = true, working, h.passages
	if p.next != nil {
		p.next.previous = p
	}
	h.passages = p
	if working {
		h.working++
		h.stay()
	}
}

func (p *Passage) detach() {
	if p.previous != nil {
		p.previous.next = p.next
	} else {
		p.hold.passages = p.next
	}
	if p.next != nil {
		p.next.previous = p.previous
	}
	p.attached, p.previous, p.next = false, nil, nil
}

func (p *Passage) cut() {
	if p.Request != nil {
		go p.Request.Cut()
	}
}

// Leave ends the request. It does nothing if the request did not pass, or has left.
func (p *Passage) Leave() {
	p.change(func(h *hold) {
		h.provisional = h.provisional && !p.working
		p.detach()
	})
}

// Retreat ends a request that a later gate refused, and gives back a seat that
// was taken only for such requests. A seat that the user queued for is kept, or
// they could never get through two full gates.
func (p *Passage) Retreat() { p.undo(false) }

// TurnAway ends a request that the app refused, and gives back a seat that was
// taken only for refused requests, whether or not the user queued for it.
func (p *Passage) TurnAway() { p.undo(true) }

func (p *Passage) undo(evenIfQueued bool) {
	p.change(func(h *hold) {
		if p.detach(); h.provisional && (evenIfQueued || !h.queuedFor) && p.working && h.working == 1 {
			h.departAfterRequests(h.engine().leaveOf(h.subject(), h.fence, arcs.ReasonUndone))
		}
	})
}

// Stream says that the request has become a stream, which is traffic only when Heard.
func (p *Passage) Stream() {
	p.change(func(h *hold) {
		h.provisional, p.streaming = false, true
		if h.dropped || h.departure != nil {
			p.cut()
		}
	})
}

// GiveUp gives up the seat once the user's other requests have finished.
func (p *Passage) GiveUp() {
	var left *hold
	p.change(func(h *hold) {
		if e := h.engine(); !e.shared {
			h.departAfterRequests(e.leaveOf(h.subject(), h.fence, arcs.ReasonRelease))
		} else if !h.dropped {
			left = h
		}
	})
	if left == nil {
		return
	}
	e := left.engine()
	e.mu.Lock()
	if commands := e.beginDeparture(left.subject(), left.fence, arcs.ReasonRelease); commands != nil {
		_ = e.leaveAndUnlock(commands...) // Nobody here could hear of a failure.
	} else {
		e.mu.Unlock()
	}
}

// change ends the time in which the request is traffic by being open.
func (p *Passage) change(how func(*hold)) {
	h := p.hold
	if h == nil {
		return
	}
	h.mu.Lock()
	if !p.attached {
		h.mu.Unlock()
		return
	}
	how(h)
	uptime := h.engine().uptime()
	stale := uptime >= h.freshUntil
	if p.working {
		p.working, h.unvouched = false, h.unvouched || stale
		h.see(uptime)
		h.working--
	}
	departure := h.departure
	departing := departure != nil && h.working == 0
	lapsed := stale && (h.unvouched || h.passages == nil)
	h.mu.Unlock()

	if departing {
		h.depart(departure)
	}
	if lapsed {
		h.lapseNow()
	}
}

// Heard counts data that the client sent on a stream. A holder who was overdue
// is judged as at any request, but takes no other seat and no place.
func (p *Passage) Heard() {
	h := p.hold
	h.mu.Lock()
	if uptime := h.engine().uptime(); uptime < h.freshUntil || h.dropped || h.departure != nil {
		h.see(uptime)
		h.mu.Unlock()
		return
	}
	c := h.renewal()
	h.mu.Unlock()

	c.Op, c.Fence = arcs.Enter, h.fence
	var moment Passage
	// If the store is failing, the next data tries again.
	_, _ = h.engine().Enter(&c, &moment)
	moment.Leave()
}
