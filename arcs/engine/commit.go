package engine

import (
	"context"
	"fmt"
	"runtime"
	"time"
)

// proposal is a batch that this engine offers to the log.
type proposal struct {
	batch
	// stamped is the uptime at which the batch got its lease time.
	stamped time.Duration
	// The first owed commands belong to no call, and the rest to the group.
	owed  int
	group *group
}

// run is the commit goroutine.
func (e *Engine) run(ctx context.Context) {
	defer close(e.stopped)
	defer e.snapshots.running.Wait()
	defer e.stop()
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()

	for {
		more, err := e.commitNext(ctx)
		e.mu.Lock()
		e.noteHealth(err)
		closing := e.closed
		e.mu.Unlock()

		switch {
		case closing && (err != nil || !more && e.flushed):
			return
		case err != nil:
			<-poll.C
		case !more && !closing:
			select {
			case <-e.wake:
			case <-poll.C:
			}
		}
		// Callers that are ready to run get to join this batch, not the next.
		runtime.Gosched()
	}
}

// commitNext writes one batch if one is needed, and reports whether more waits.
func (e *Engine) commitNext(ctx context.Context) (more bool, err error) {
	if e.proposed != nil {
		if err := e.catchUp(ctx); err != nil {
			return false, err
		}
	}

	e.mu.Lock()
	p := e.propose()
	more = len(e.queue) > 0 || len(e.owed) > 0
	e.mu.Unlock()
	if p == nil {
		return more, nil
	}

	e.silence.Reset(storeTimeout)
	data, err := encode(&e.encoder, &p.batch)
	if err == nil {
		err = e.store.Append(ctx, p.Index, data)
	}
	if err != nil {
		return false, fmt.Errorf("writing batch %d: %w", p.Index, err)
	}
	e.options.Observer.Committed(e.uptime() - p.stamped)
	e.applyProposed(len(data))
	e.snapshotIfDue(ctx)
	return more, nil
}

// propose seals the next batch, or returns nil if there is nothing to write.
func (e *Engine) propose() *proposal {
	p := &proposal{batch: batch{Index: e.next, Writer: e.writer, Commands: e.commands[:0]}, stamped: e.uptime()}
	p.Moment.Time, p.Moment.Outage = e.clock.read(p.stamped)
	p.Moment.Wall = e.wall()

	bytes := 0
	for key, c := range e.owed {
		if bytes += storedBytes(&c); bytes > partBytes {
			break
		}
		p.Commands = append(p.Commands, c)
		delete(e.owed, key)
	}
	p.owed = len(p.Commands)
	if len(e.owed) == 0 && len(e.queue) > 0 {
		p.group, e.queue[0] = e.queue[0], nil
		e.queue, e.lastGroupSize = e.queue[1:], len(p.group.calls)
		p.Import = p.group.part
		for i := range p.group.calls {
			if c := &p.group.calls[i].command; c.Op != 0 {
				p.Commands = append(p.Commands, *c)
			}
		}
	}
	e.commands, e.flushed = p.Commands, e.closed

	// A last tick lets the idleness of this process's final moments count.
	tick := (e.closed || e.clock.tickDue(p.stamped)) && e.clock.ticking || e.state.Due(p.Moment.Time)
	if len(p.Commands) == 0 && p.Import == nil && !tick && e.failure == nil {
		e.applyCalls(p.group)
		return nil
	}
	e.proposed = p
	return p
}
