package arcs

import (
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// These methods say what a command would do, so that a node can often answer without writing one.

// Authorizes reports whether a command has the token of its user's session, or needs none.
func (v View) Authorizes(c *Command) bool {
	return !operations[c.Op].needsToken || c.Reason == rules.ReasonOperator || v.AcceptsToken(c.User, c.Token)
}

// RefusalIsNews reports whether a refusal of this Enter should be recorded with Refuse.
func (v View) RefusalIsNews(enter *Command) bool {
	return v.a.meter.RefusalIsNews(rules.GateApplicant(enter.Args()), v.Moment().Time)
}

// NeedsUnqueue is false if no Unqueue of the user would change anything.
func (v View) NeedsUnqueue(user string) bool { return v.Waits(user) || v.a.meter.History.Wants(user) }

// HasNews reports whether a call that is waiting should be made again now. For a Bind
// that is only when its place is gone, since an Offered event tells it of a free lease.
func (v View) HasNews(c *Command) bool {
	if _, begun := v.Session(c.User); !begun {
		return true
	}
	switch c.Op {
	case Bind:
		_, waits := v.Place(c.Args())
		return !waits
	case Ask:
		return !v.a.mail.Box.Unanswered(c.Mail.ID)
	case Requests:
		return v.a.mail.Box.Received(c.User) != nil
	}
	return v.a.work.WouldClaimEnd(v.View, c.Args(), c.Work.Job)
}

// Rows estimates the records that the answers to the calls would keep in memory. Some are
// copied while other calls wait, and the rest are frozen.
func (s *State) Rows(calls []Call) (copied, frozen int) {
	grants := 0
	for i := range calls {
		switch c := &calls[i]; {
		case c.Op == Bind || c.Op == Claim:
			grants++
		case c.Op == Requests:
			copied += messages.MaxReceived
		case c.Progress != nil:
			copied += work.PageRecords
		case c.Info:
			moreCopied, allFrozen := s.View(c.Application, clock.Moment{}).ReportSize(c.User, c.Resource, grants)
			copied, frozen = copied+moreCopied, max(frozen, allFrozen)
		}
	}
	return copied, frozen
}
