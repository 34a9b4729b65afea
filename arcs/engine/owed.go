package engine

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// Owed activity gathers before it is written, since nobody waits for it.
const (
	shortestLinger = 2 * time.Millisecond
	longestLinger  = 100 * time.Millisecond
)

// checkInAhead takes a CheckIn without waiting for its commit, where that is safe.
func (e *Engine) checkInAhead(c arcs.Command) bool {
	session, begun := e.state.Session(c.Application, c.User)
	if !begun || !e.state.Authorizes(c) || !e.mayRunAhead(session) {
		return false
	}
	e.owe(c)
	return true
}

// mayRunAhead reports whether a holder's activity may be acknowledged before it
// is durable. No batch under way may be able to evict the holder. And if a crash
// loses the activity, the restart must make up for it with a full threshold,
// unless the store is failing, when there is no better choice.
func (e *Engine) mayRunAhead(s arcs.Standing) bool {
	switch p := e.proposed; {
	case e.closed || p != nil && len(p.groups) > 0 && s.Deadline < p.Moment.Time:
		return false
	case e.shared && e.failure != nil:
		return e.safeFor(s) > 0
	case e.shared:
		// Another node's batch may come first, so the commit needs time in hand.
		return !s.Graced && s.Halfway >= e.clock.ceiling.by(e.uptime())
	}
	return e.failure != nil || !s.Graced && s.Deadline >= e.now()
}

// owe puts activity first in the next batch.
func (e *Engine) owe(c arcs.Command) { e.oweWithin(c, 0) }

// oweRenewal waits for an eighth of the seat's window, which is 0.5% of its threshold.
func (e *Engine) oweRenewal(c arcs.Command, seat arcs.GateSeat) { e.oweWithin(c, seat.Window/8) }

// oweWithin lets other activity gather for about the given time.
func (e *Engine) oweWithin(c arcs.Command, linger time.Duration) {
	linger = min(max(linger, shortestLinger), longestLinger)
	if by := e.uptime() + linger; len(e.owed) == 0 || by < e.owedBy {
		e.owedBy = by
		e.linger.Reset(linger)
	}
	e.owed[subjectOf(&c)] = c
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

// oweAgain is harmless if the batch turns out to be in the log.
func (e *Engine) oweAgain(p *proposal) {
	for _, c := range p.Commands[:p.owed] {
		if _, again := e.owed[subjectOf(&c)]; !again {
			e.owed[subjectOf(&c)] = c
		}
	}
}
