package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// proposal is a batch that this engine offers to the log.
type proposal struct {
	batch
	// stamped is the uptime at which the batch got its lease time.
	stamped  time.Duration
	checksum uint32
	// The first owed commands belong to no call, and the rest to the groups.
	owed   int
	groups []*group
	// ends has the sessions and seats that the batch would end, once its callers have been told that it failed.
	ends map[subject]bool
}

func (p *proposal) fail(err error) {
	for _, g := range p.groups {
		g.finish(err)
	}
}

// run is the commit goroutine.
func (e *Engine) run(ctx context.Context) {
	defer close(e.stopped)
	defer e.background.Wait()
	defer e.stop()
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()

	for {
		err := e.step(ctx)
		e.mu.Lock()
		if err != nil {
			e.fail(err)
		}
		closing, more, pause := e.closed, e.hasWork(), e.notBefore()-e.uptime()
		e.mu.Unlock()

		switch {
		case closing && (err != nil || !more && e.flushed):
			return
		case err != nil:
			<-poll.C
		case closing:
		case pause > 0:
			e.awaitTurn(min(pause, pollInterval))
		case !more:
			select {
			case <-e.wake:
			case <-e.news.arrived:
			case <-poll.C:
			}
		}
		// Callers that are ready to run get to join this batch, not the next.
		runtime.Gosched()
	}
}

// step reads what the log has gained, and writes one batch if one is needed.
func (e *Engine) step(ctx context.Context) (err error) {
	if e.halted != nil {
		return e.halted
	}
	defer e.haltOnPanic(&err)
	wallLead, slept := e.wallLead(), e.mayHaveSlept()
	if slept {
		e.news.missed.Store(true)
	}
	if !e.loaded {
		if err := e.load(ctx); err != nil {
			return err
		}
	}
	if e.shared {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, e.patience())
		defer cancel()
	}
	if err := e.follow(ctx); err != nil {
		return err
	}

	if slept {
		e.lapseAll()
	}
	e.knownWallLead.Store(wallLead)

	p := e.propose()
	switch {
	case p == nil:
		return nil
	case e.proposed == nil:
		return e.serveReads(ctx, p)
	}
	return e.commit(ctx, p)
}

func (e *Engine) commit(ctx context.Context, p *proposal) error {
	e.silence.Reset(storeTimeout)
	data, err := encode(&e.encoder, &p.batch)
	if err == nil {
		p.checksum = checksumOf(data)
		err = e.store.Append(ctx, p.Index, data)
	}
	took := e.uptime() - p.stamped
	if err == nil || errors.Is(err, store.ErrConflict) {
		e.latency = took
	}
	switch {
	case e.shared && errors.Is(err, store.ErrConflict):
		err = e.follow(ctx)
		if e.next == p.Index {
			// Nobody else wrote at that index, so the batch before it must have changed.
			e.news.missed.Store(true)
		}
		return err
	case err != nil:
		return fmt.Errorf("writing batch %d: %w", p.Index, err)
	}
	e.options.Observer.Committed(took)
	e.applyProposed(len(data))
	if e.shared {
		e.news.confirmed = p.stamped
		e.turn.wrote(p.Index, e.uptime(), took)
	}
	return nil
}

// serveReads answers calls that write nothing, once all that came before them is in.
func (e *Engine) serveReads(ctx context.Context, p *proposal) (err error) {
	if e.shared {
		err = e.catchUp(ctx)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil {
		p.fail(ErrUnavailable)
		return err
	}
	e.applyCalls(p.groups)
	return nil
}

// propose seals the next batch, and makes it e.proposed if it needs writing.
// It returns nil if there is nothing to do.
func (e *Engine) propose() *proposal {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.uptime()
	if now < e.notBefore() && !e.closed {
		return nil
	}
	p := &proposal{batch: batch{Index: e.next, Writer: e.writer, Previous: e.lastChecksum, Commands: e.commands[:0]}, stamped: now}
	p.Moment.Time, p.Moment.Outage = e.clock.read(now)
	p.Moment.Wall = e.wall()
	if e.shared {
		p.Moment.Skew = skewFor(e.latency)
	}
	// A last tick lets the idleness of this process's final moments count.
	tick := e.clock.tickDue(now) || e.closed && e.clock.ticking && !e.shared || e.state.Due(p.Moment.Time) || e.failure != nil
	if e.flushed = e.closed; (!tick || e.standby) && !e.hasWork() {
		return nil
	}
	e.standby = false
	if bytes := e.takeOwed(p); len(e.owed) == 0 {
		e.takeGroups(p, maxImportedBytes-bytes)
	}
	if e.shared && len(p.Commands) > p.owed {
		p.Moment.FenceFloor = e.fences.read(now, p.Moment.Wall)
	}
	e.commands = p.Commands
	if len(p.Commands) > 0 || p.Import != nil || tick {
		// A snapshot could not hold half an import.
		p.Snapshot = e.snapshotDue() && (p.Import == nil || p.Import.Last)
		e.proposed = p
	}
	return p
}

func (e *Engine) takeOwed(p *proposal) (bytes int) {
	e.sealings.Add(1)
	for key, c := range e.owed {
		bytes += storedBytes(&c)
		if bytes > partBytes {
			break
		}
		p.Commands = append(p.Commands, c)
		delete(e.owed, key)
	}
	p.owed = len(p.Commands)
	return bytes
}

func (e *Engine) takeGroups(p *proposal, room int) {
	bytes := 0
	for _, g := range e.queue {
		bytes += g.bytes
		if len(p.groups) > 0 && bytes > partBytes || bytes > room || g.part != nil && p.owed > 0 {
			break
		}
		p.groups, p.Import, e.lastGroupSize = append(p.groups, g), g.part, len(g.calls)
		for i := range g.calls {
			if c := &g.calls[i].command; c.Op != 0 {
				e.addCeiling(c)
				p.Commands = append(p.Commands, *c)
			}
		}
	}
	e.queue = slices.Delete(e.queue, 0, len(p.groups))
}

// withdraw takes back a proposal that is not in the log. The calls that still
// wait for it go first in the next.
func (e *Engine) withdraw() {
	if p := e.proposed; p != nil {
		e.oweAgain(p)
		e.queue = append(slices.DeleteFunc(p.groups, func(g *group) bool { return g.finished }), e.queue...)
		e.proposed = nil
	}
}

// oweAgain is harmless if the batch turns out to be in the log.
func (e *Engine) oweAgain(p *proposal) {
	for _, c := range p.Commands[:p.owed] {
		if _, again := e.owed[subjectOf(&c)]; !again {
			e.owed[subjectOf(&c)] = c
		}
	}
}
