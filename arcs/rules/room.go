package rules

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

// asker says whom the room is for.
type asker struct {
	// policy is its gate's, as far as that applies to it.
	policy queue.Policy
	// queued says that it has a place, and passesPause that the pool has a pause which is not for it.
	queued, passesPause bool
}

// asker returns the applicant as roomIn sees it.
//
// An overdue holder who comes back to its seat is nobody new, so a rate, a share and a pause leave
// it alone. The opening does not, or anyone who had looked in that day would pass the countdown.
func (a *admission) asker(policy queue.Policy, queued bool) asker {
	if !a.AtGate || a.own == 0 {
		return asker{policy: policy, queued: queued}
	}
	_, paused := a.ls.View(a.at).Control(controls.Pause, a.Resource)
	return asker{policy: queue.Policy{Opens: policy.Opens}, queued: queued, passesPause: paused}
}

// roomIn is the admission rule. It says how far a pool can take new holders at a
// moment, for an applicant whose own capacity allows at most limit units. The pool is
// nil if nobody holds the resource or waits for it.
//
// Both ways in ask here: an admission does for someone who comes, and a review does
// before it makes offers to the queue. To allow fewer holders, lower Limit. To allow fewer
// new leases, or none, call Ration. If a rule changes by itself as time passes, also set
// Until, so that the queue is reviewed then.
//
// A holder who is current never comes here. To leave stored commands as they were, make a new
// rule depend on a new field of the policy.
func (ls *Leases) roomIn(resource string, p *pool, limit int, who asker, at clock.Moment) queue.Room {
	if !who.passesPause {
		limit = min(limit, ls.Operator().limit(resource, at.Wall))
	}
	room := queue.Room{Limit: limit, Until: clock.Never}
	if p != nil {
		// Overdue holders take no room, since they are evicted when it is needed.
		room.Taken = ls.deadlines.countCurrent(p, at.Time)
		room.Limit = ls.imposedByCurrent(p, limit, at.Time)
		// A seat that is past its max_hold gives way, but only to someone who has queued.
		if who.queued {
			room.Taken -= p.countPastMaxHold(at.Time)
		}
	}
	if who.policy.Closed(at) {
		// Lease time can fall behind the wall clock, so the queue looks again each second.
		room.Ration(0, at.Time+clock.Time(time.Millisecond)*clock.Time(min(who.policy.Opens-at.Wall, 1000))-1)
	}
	if who.policy.Admit > 0 {
		room.Ration(ls.rates.allowance(resource, who.policy, at.Time))
	}
	return room
}

// imposedByCurrent returns the smallest capacity that a current holder imposes, or
// limit if none is smaller than that.
func (r *records) imposedByCurrent(p *pool, limit int, now clock.Time) int {
	for e := range p.imposed.All() {
		if int(e.Key) >= limit {
			break
		}
		if r.leaseDeadline(r.leases.At(e.Ref)) >= now {
			return int(e.Key)
		}
	}
	return limit
}
