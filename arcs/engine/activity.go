package engine

import (
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

const (
	// Nobody waits for activity to be written, so it gathers for a time between these two.
	shortestLinger = 2 * time.Millisecond
	longestLinger  = 100 * time.Millisecond
	// maxOptionalBytes keeps optional activity from filling the batches ahead of calls.
	maxOptionalBytes = shareBytes / 2
)

// activity has the commands that were acknowledged before they were written. They go first
// in the next batch, so that no later call can evict their holders.
type activity struct {
	// commands has only the latest for each key.
	commands map[arcs.Key]arcs.Command
	// dueAt is the uptime at which they need a batch of their own, and timer then wakes the writer.
	dueAt time.Duration
	timer *time.Timer
	// takes counts the times that commands were taken for a batch. It is also read without the lock.
	takes atomic.Uint64
	// optionalBytes is the size of the optional commands since this node's last batch.
	optionalBytes int
}

// Receipt stands for one call of Record.
type Receipt uint64

// Record has a command written within about the given time, with nobody waiting for it. It
// replaces any earlier one for the same key. After a failure the command may be written
// late or twice, so it must never be one that gives anything up.
func (tx Tx) Record(c arcs.Command, linger time.Duration) Receipt {
	a := &tx.e.activity
	linger = min(max(linger, shortestLinger), longestLinger)
	if due := tx.e.Uptime() + linger; len(a.commands) == 0 || due < a.dueAt {
		a.dueAt = due
		a.timer.Reset(linger)
	}
	a.commands[c.Key()] = c
	return Receipt(a.takes.Load() + 1)
}

// RecordIfRoom is Record for a command that may be dropped when there is a flood of them.
func (tx Tx) RecordIfRoom(c arcs.Command) {
	// A very large call needs a batch with little activity, and all other calls wait behind it.
	if groups := tx.e.queue.groups; len(groups) > 0 && groups[0].bytes > shareBytes {
		return
	}
	a := &tx.e.activity
	if _, replaces := a.commands[c.Key()]; !replaces {
		a.optionalBytes += c.StoredBytes()
	}
	if a.optionalBytes <= maxOptionalBytes {
		tx.Record(c, 0)
	}
}

// StillWaits reports whether a recorded command has certainly not been put in a batch yet, so
// that it will be dated later than now. It needs no lock.
func (e *Engine) StillWaits(r Receipt) bool { return e.activity.takes.Load() < uint64(r) }

// Recorded returns the operation of the command that waits to be written for a key, or 0.
func (tx Tx) Recorded(of arcs.Key) arcs.Op { return tx.e.activity.commands[of].Op }

// ActivityUnderWay reports whether any recorded command has not been applied yet.
func (tx Tx) ActivityUnderWay() bool {
	return len(tx.e.activity.commands) > 0 || tx.e.proposed != nil && len(tx.e.proposed.Commands) > 0
}

// take moves commands into a proposal, up to their share of it, and returns their size.
func (a *activity) take(p *proposal) (bytes int) {
	a.takes.Add(1)
	for key, c := range a.commands {
		if bytes += c.StoredBytes(); bytes > shareBytes {
			break
		}
		p.Commands = append(p.Commands, c)
		delete(a.commands, key)
	}
	return bytes
}

// putBack takes a proposal's commands again. That does no harm if the batch turns out to be in the log.
func (a *activity) putBack(p *proposal) {
	for _, c := range p.Commands {
		if _, replaced := a.commands[c.Key()]; !replaced {
			a.commands[c.Key()] = c
		}
	}
}
