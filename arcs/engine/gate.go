package engine

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// lingerPerPosition lets the renewals of a long queue gather.
const lingerPerPosition = 100 * time.Microsecond

// Outlook is where a user stands at a gate.
type Outlook struct {
	// Holding says that the user has the seat, and Free that its next request
	// would get one.
	Holding, Free bool
	Fence         uint64
	Seat          int
	// Place has no Position unless the user waits.
	arcs.Place
	// Limit wraps arcs.ErrLimit if a stated bound denies a seat or a place.
	Limit error
	// Lost is why the user's last seat here was taken away, if that is known.
	Lost arcs.Reason
}

// Enter decides a request at a gate, given as an Enter command. If the outlook
// is Holding, the request may pass, and is traffic until the passage leaves.
func (e *Engine) Enter(c *arcs.Command, p *Passage) (Outlook, error) {
	if h := e.hold(subjectOf(c)); h != nil && !e.mayHaveSlept() {
		h.mu.Lock()
		vouched := h.vouchesFor(c, e.uptime())
		if vouched {
			p.attach(h, true)
		}
		h.mu.Unlock()
		if vouched {
			return p.outlook(), nil
		}
	}
	o, err := e.enterByRules(*c, p)
	if err == nil && !o.Holding && c.Fence == 0 {
		e.options.Observer.Refused(c.Application, c.Gate)
	}
	return o, err
}

func (p *Passage) outlook() Outlook { return Outlook{Holding: true, Fence: p.Fence, Seat: p.Seat} }

func (e *Engine) enterByRules(c arcs.Command, p *Passage) (Outlook, error) {
	e.mu.Lock()
	e.resize(&c)
	c.Node = e.node()
	delete(e.postponed, subjectOf(&c))
	for synced := !e.shared; ; synced = true {
		if e.enterAhead(&c, p) {
			e.mu.Unlock()
			return p.outlook(), nil
		}
		// A refusal needs no write, unless it takes a place or costs an overdue
		// holder the seat.
		if _, held := e.state.GateSeat(c); held || e.refusal() != nil {
			break
		}
		o := e.look(&c, true)
		if o.Free || o.needsPlace(&c) {
			break
		}
		if synced {
			if o.Position == 0 && c.Fence == 0 && e.state.RefusalIsNews(c, e.now()) {
				c.Op = arcs.Refuse
				e.owe(c)
			}
			e.mu.Unlock()
			return o, nil
		}
		// Another node may just have given this user the seat, or freed it.
		_ = e.sync() // A failure shows in e.refusal.
	}
	return e.enterByLogAndUnlock(c, p)
}

func (e *Engine) enterByLogAndUnlock(c arcs.Command, p *Passage) (o Outlook, err error) {
	began, decided := e.uptime(), false
	_, hadSeat := e.state.GateSeat(c)
	e.entering.add(subjectOf(&c), 1)
	_, err = e.submitAndUnlock(call{command: c, after: func(result arcs.Result) {
		e.entering.add(subjectOf(&c), -1)
		decided = true
		if result.Code != arcs.Success {
			o = e.refused(&c, result.Err)
			return
		}
		seat, _ := e.state.GateSeat(c)
		// If the seat has a hold, another request was granted it meanwhile.
		granted := result.WalkedIn || !hadSeat && e.hold(subjectOf(&c)) == nil
		h := e.holdFor(&c, seat)
		h.mu.Lock()
		defer h.mu.Unlock()
		h.terms.Store(e.termsOf(&c))
		if granted {
			h.provisional, h.queuedFor = true, !result.WalkedIn
		}
		h.openWindow(began, seat)
		p.attach(h, true)
		o = p.outlook()
	}})
	if !decided {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.entering.add(subjectOf(&c), -1)
		if e.enterAhead(&c, p) {
			return p.outlook(), nil
		}
	}
	return o, err
}

// enterAhead lets a holder pass without waiting for a commit, where that is safe.
func (e *Engine) enterAhead(c *arcs.Command, p *Passage) bool {
	seat, held := e.state.GateSeat(*c)
	if !held || e.leaving[subjectOf(c)] > 0 || c.Fence != 0 && c.Fence != seat.Fence || !e.mayRunAhead(subjectOf(c), seat.Standing) {
		return false
	}
	// The log must know of this node before a departure on another can wait for it.
	if seat.Departing || e.shared && !seat.KnowsNode && e.failure == nil {
		return false
	}
	// Only a failing store brings an overdue holder here. One whose renewal
	// awaits that store has been working all along.
	if now := e.now(); seat.Deadline < now && e.owed[subjectOf(c)].Op != arcs.Renew && e.state.WouldEnter(*c, now).Code != arcs.Success {
		return false
	}
	h := e.holdFor(c, seat)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.terms.Store(e.termsOf(c))
	h.renew(seat)
	p.attach(h, true)
	return true
}

// Follow decides a passive request, which needs the seat but neither takes it,
// renews it nor joins the queue.
func (e *Engine) Follow(c *arcs.Command, p *Passage) (Outlook, error) {
	if h := e.hold(subjectOf(c)); h != nil && !e.mayHaveSlept() && h.follow(p, true) {
		return p.outlook(), nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	seat, held := e.state.GateSeat(*c)
	// Past its deadline, the seat may be gone in a batch that is not here yet.
	if (!held || e.safeFor(seat.Standing) <= 0 || e.mayHaveSlept()) && e.sync() == nil {
		seat, held = e.state.GateSeat(*c)
	}
	if held && e.serves(seat) && e.holdFor(c, seat).follow(p, false) {
		return p.outlook(), nil
	}
	if held && e.mayHaveSlept() {
		return Outlook{}, ErrUnavailable
	}
	return e.refused(c, nil), e.refusal()
}

func (h *hold) follow(p *Passage, onlyInWindow bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.dropped || onlyInWindow && h.engine().uptime() >= h.freshUntil {
		return false
	}
	p.attach(h, false)
	return true
}

// serves reports whether this node can answer for a seat.
func (e *Engine) serves(seat arcs.GateSeat) bool {
	return !e.closed && (e.failure == nil || e.safeFor(seat.Standing) > 0 && !e.mayHaveSlept())
}

// Look says where a user stands, and keeps its place in the queue.
func (e *Engine) Look(c *arcs.Command) (Outlook, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	_ = e.sync() // A failure shows in e.refusal.
	seat, _ := e.state.GateSeat(*c)
	if o := e.look(c, true); o.Holding && e.serves(seat) || e.refusal() == nil {
		return o, nil
	}
	return Outlook{}, e.refusal()
}

// look works out what an Enter would do. Only keepPlace makes it write anything.
func (e *Engine) look(c *arcs.Command, keepPlace bool) Outlook {
	e.resize(c)
	result := e.state.WouldEnter(*c, e.now())
	if result.Code == arcs.Success {
		if seat, held := e.state.GateSeat(*c); held {
			return Outlook{Holding: true, Fence: seat.Fence, Seat: seat.Number}
		}
	}
	o := e.refused(c, result.Err)
	o.Free = result.Code == arcs.Success
	if o.needsPlace(c) {
		o.Limit = e.state.MayQueue(*c)
	}
	if keepPlace && o.Stale && !e.closed {
		e.oweWithin(waitOf(c, false), time.Duration(o.Position)*lingerPerPosition)
	}
	return o
}

func (e *Engine) refused(c *arcs.Command, limit error) Outlook {
	place, _ := e.state.Place(*c, e.now())
	return Outlook{Place: place, Limit: limit, Lost: e.losses.reason(subjectOf(c))}
}

func (o *Outlook) needsPlace(c *arcs.Command) bool {
	return c.Queue && !o.Holding && !o.Free && o.Position == 0 && o.Limit == nil
}

func waitOf(c *arcs.Command, join bool) arcs.Command {
	return arcs.Command{
		Op: arcs.Wait, Application: c.Application, User: c.User, Resource: c.Resource,
		Gate: c.Gate, Threshold: c.Threshold, Capacity: c.Capacity, Priority: c.Priority, Queue: join, Limits: c.Limits,
	}
}

// takeoverCandidates is how many holders' latest requests a takeover weighs
// exactly. The others count as of their latest renewal.
const takeoverCandidates = 256

// Takeover takes a seat, if need be from the resource's longest-idle holder.
func (e *Engine) Takeover(enter *arcs.Command) (o Outlook, err error) {
	c := *enter
	c.Op, c.Queue, c.Node = arcs.Takeover, false, e.node()
	e.mu.Lock()
	e.resize(&c)
	for _, holder := range e.state.Holders(c.Application, c.Resource, takeoverCandidates) {
		if h := e.hold(subject{c.Application, holder, c.Resource}); h != nil {
			h.mu.Lock()
			h.recordSeen()
			h.mu.Unlock()
		}
	}
	_, err = e.submitAndUnlock(call{command: c, after: func(result arcs.Result) {
		if o = (Outlook{Holding: true, Fence: result.Fence, Seat: result.Seat}); result.Code != arcs.Success {
			o = e.refused(&c, result.Err)
		}
	}})
	return o, err
}

// Holders returns up to most of a resource's holders.
func (e *Engine) Holders(application, resource string, most int) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.state.Holders(application, resource, most)
}
