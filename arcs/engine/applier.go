package engine

import (
	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
)

// maxKeptEvents keeps the buffer that one huge batch needed from being held for good.
const maxKeptEvents = 1 << 16

// applier applies batches that are in the log to the live state, and tells the listeners and the callers.
type applier struct {
	e         *Engine
	snapshots *snapshotter
	// events has those of the present batch, for the Observer.
	events []arcs.Event
}

// applyOwn applies the engine's proposal.
func (a *applier) applyOwn(size int) {
	e, tx := a.e, a.e.Lock()
	defer tx.Unlock()
	p, began := e.proposed, e.Uptime()
	e.activity.optionalBytes = 0
	if err := a.begin(tx, &p.Batch); err != nil {
		p.fail(err)
	}
	a.applyCalls(tx, p.groups)
	e.proposed = nil
	e.queue.expectBack(p.groups, e.Uptime())
	a.finish(&p.Batch, p.checksum, size)
	e.clock.wrote(tx.State(), p.Moment.Skew, p.dated, began)
	e.clock.heard = e.Uptime()
	if p.Moment.Outage || p.Import != nil {
		// Such a batch visits every holder, which for millions takes seconds. That time must not look like another outage.
		e.clock.last.at += e.Uptime() - began
	}
	e.mode.applied(tx, &p.Batch, true)
	tx.endFailure()
	// Only the node that wrote a change reports it, so that the sum over all nodes is right.
	if len(a.events) > 0 {
		e.observer.Changed(a.events)
	}
	if p.Snapshot {
		a.snapshots.start(p.Index, tx.State().Snapshot())
	}
}

// applyForeign applies a batch that another node, or an earlier process, wrote.
func (a *applier) applyForeign(b *record.Batch, data []byte) {
	e, tx := a.e, a.e.Lock()
	defer tx.Unlock()
	_ = a.begin(tx, b) // Only the importer needs to hear of a refusal.
	a.finish(b, record.Checksum(data), len(data))
	e.clock.followed(tx.State(), b.Moment.Skew, e.Uptime())
	e.mode.applied(tx, b, false)
}

// begin applies a batch's time, those of its commands that nobody here waits for, and its
// step of an import. The error is that import's.
func (a *applier) begin(tx Tx, b *record.Batch) error {
	if a.events = a.events[:0]; cap(a.events) > maxKeptEvents {
		a.events = nil
	}
	tx.State().Advance(b.Moment)
	a.passOnEvents(tx)
	if b.Moment.Outage {
		a.e.listeners.notify(tx, Interrupted)
	}
	for i := range b.Commands {
		a.apply(tx, &b.Commands[i])
	}
	return a.e.replica.stageImport(b)
}

func (a *applier) applyCalls(tx Tx, groups []*group) {
	for _, g := range groups {
		for i := range g.calls {
			// The group is finished already if its callers gave up on a silent store. Their commands are in the log even so.
			c := &g.calls[i]
			if c.Before != nil && !g.finished {
				c.Before(tx)
			}
			if c.Command.Op != 0 {
				c.result = a.apply(tx, &c.Command)
			}
			if c.After != nil && !g.finished {
				c.After(tx, &c.Command, c.result)
			}
		}
		g.finish(nil)
	}
}

func (a *applier) apply(tx Tx, c *arcs.Command) arcs.Result {
	result := applyRules(tx.State(), c)
	a.passOnEvents(tx)
	for _, listen := range a.e.listeners.commands {
		listen(tx, c, result)
	}
	return result
}

func (a *applier) passOnEvents(tx Tx) {
	events := tx.State().TakeEvents()
	for i := range events {
		for _, listen := range a.e.listeners.events {
			listen(tx, &events[i])
		}
	}
	a.events = append(a.events, events...)
}

func (a *applier) finish(b *record.Batch, checksum uint32, size int) {
	a.e.replica.moveOn(checksum)
	if a.snapshots.count(b, size); b.Snapshot {
		a.snapshots.logBytes = 0
	}
	a.e.listeners.batchApplied()
}
