package engine

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
)

// proposal is a batch that this engine offers to the log, with the callers who wait for it.
type proposal struct {
	record.Batch
	// dated is the uptime at which the batch got its lease time.
	dated    time.Duration
	checksum uint32
	// The batch's own Commands are activity. In the log they are followed by those of the groups,
	// which are listed here, since copying them would cost more than encoding them.
	called []*arcs.Command
	groups []*group
	// doubts has what the batch would end. It is nil until its callers have been told that it failed.
	doubts map[arcs.Key]bool
}

func (p *proposal) fail(err error) {
	for _, g := range p.groups {
		g.finish(err)
	}
}

// noteDoubts follows fail. It fills doubts after the first failure, and reports whether it found any.
func (p *proposal) noteDoubts() bool {
	if p.doubts != nil {
		return false
	}
	p.doubts = map[arcs.Key]bool{}
	for _, g := range p.groups {
		// A panic can follow an array's answer, and its caller then has the memory back.
		if g.err == nil {
			continue
		}
		for i := range g.calls {
			if c := &g.calls[i].Command; c.Op.GivesUp() {
				p.doubts[c.Key()] = true
			}
		}
	}
	return len(p.doubts) > 0
}

// withdraw takes back a proposal that is known not to be in the log. Its activity, and the
// calls that still wait for it, go first in the next.
func (tx Tx) withdraw() {
	if e, p := tx.e, tx.e.proposed; p != nil {
		e.activity.putBack(p)
		e.queue.putBack(p.groups)
		e.proposed = nil
	}
}

// hasWork reports whether a call waits, or activity has gathered for long enough.
func (tx Tx) hasWork() bool {
	e := tx.e
	return len(e.queue.groups) > 0 || len(e.activity.commands) > 0 && (tx.Closed() || e.Uptime() >= e.activity.dueAt)
}
