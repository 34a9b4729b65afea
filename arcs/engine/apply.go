package engine

import "github.com/caddy-arcs/caddy-arcs/arcs"

// applyRules is a variable so that tests can make the rules panic.
var applyRules = (*arcs.State).Apply

// applyProposed applies this engine's own batch, which is now in the log.
func (e *Engine) applyProposed(size int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.proposed
	e.refusalBytes = 0
	began := e.uptime()
	if err := e.beginBatch(&p.batch, p.owed); err != nil {
		p.fail(err)
	}
	e.applyCalls(p.groups)
	e.proposed = nil
	e.expectCallers(p.groups)
	e.finishBatch(&p.batch, p.checksum, size)
	e.clock.wrote(e.state, p.Moment.Skew, p.stamped, began)
	e.clock.heard = e.uptime()
	if p.Moment.Outage || p.Import != nil {
		// Excusing millions takes seconds, which must not pass for another outage.
		e.clock.last.at += e.uptime() - began
	}
	e.endFailure()
	// Each change is reported by the node that wrote it, so that sums are right.
	if len(e.events) > 0 {
		e.options.Observer.Changed(e.events)
	}
	if p.Snapshot {
		e.startSnapshot()
	}
}

// applyForeign applies a batch of an earlier process, or of another node.
func (e *Engine) applyForeign(b *batch, data []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	_ = e.beginBatch(b, len(b.Commands)) // Its writer heard of an import that was refused.
	e.finishBatch(b, checksumOf(data), len(data))
	e.clock.followed(e.state, b.Moment.Skew, e.uptime())
	e.turn.passed(b, e.uptime(), e.proposed != nil || e.hasWork())
}

// beginBatch applies a batch as far as its first n commands. Its error is an import's.
func (e *Engine) beginBatch(b *batch, n int) error {
	if e.events = e.events[:0]; cap(e.events) > maxKeptEvents {
		e.events = nil
	}
	e.state.Advance(b.Moment)
	e.followEvents()
	if b.Moment.Outage {
		e.eachHold((*hold).lapse)
	}
	for i := range n {
		e.apply(&b.Commands[i])
	}
	return e.stage(b)
}

func (e *Engine) applyCalls(groups []*group) {
	for _, g := range groups {
		e.applyGroup(g)
	}
}

func (e *Engine) applyGroup(g *group) {
	for i := range g.calls {
		c := &g.calls[i]
		// Callers that gave up on a silent store have left; their commands stand.
		if c.before != nil && !g.finished {
			c.before()
		}
		if c.command.Op != 0 {
			c.result = e.apply(&c.command)
		}
		if c.command.Op == arcs.Bind && !c.command.Queue && c.result.Code == arcs.Refused {
			e.options.Observer.Refused(c.command.Application, e.state.Group(c.command.Application, c.command.Resource))
		}
		if c.after != nil && !g.finished {
			c.after(c.result)
		}
	}
	g.finish(nil)
}

func (e *Engine) apply(c *arcs.Command) arcs.Result {
	result := applyRules(e.state, *c)
	e.followEvents()
	switch {
	case c.Op == arcs.Begin:
		// The windows that gates vouched for did not allow for this session.
		for resource := range e.state.GateResources(c.Application, c.User) {
			if h := e.hold(subject{c.Application, c.User, resource}); h != nil {
				h.lapse()
			}
		}
	case e.shared && (c.Op == arcs.Enter || c.Op == arcs.Takeover || c.Op == arcs.Renew):
		if h := e.hold(subjectOf(c)); h != nil {
			h.sawTraffic(c)
		}
	case (c.Op == arcs.Leave || c.Op == arcs.Depart || c.Op == arcs.Drained) && result.Code == arcs.Success:
		// There is no event if Bind still holds the slot.
		if h := e.hold(subjectOf(c)); h != nil {
			if _, held := e.state.GateSeat(*c); !held {
				h.lose(c.Reason)
			}
		}
	}
	return result
}

func (e *Engine) followEvents() {
	events := e.state.TakeEvents()
	if !e.loaded {
		return
	}
	for i := range events {
		event := &events[i]
		of := subject{event.Application, event.User, event.Resource}
		switch event.Type {
		case arcs.Bound:
			e.losses.forget(of)
		case arcs.Offered:
			e.wakeWaiter(of)
		case arcs.Departing:
			e.drain(of, event.Reason)
		case arcs.Released, arcs.Evicted:
			e.noteLoss(of, event)
			if !event.Gated {
				continue
			}
			if h := e.hold(of); h != nil {
				h.lose(event.Reason)
			}
		}
	}
	e.events = append(e.events, events...)
}

func (e *Engine) finishBatch(b *batch, checksum uint32, size int) {
	e.next, e.lastChecksum = e.next+1, checksum
	e.fences.saw(e.state.FenceFloor(), e.uptime())
	if b.Moment.Outage {
		// It visits every holder, so a few of them take as long to replay as a snapshot.
		size += int(e.snapshots.lastBytes.Load() / 8)
	}
	if e.snapshots.logBytes += size; b.Snapshot && e.loaded {
		e.snapshots.logBytes = 0
	}
	if e.applied != nil {
		close(e.applied)
		e.applied = nil
	}
}
