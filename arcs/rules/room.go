package rules

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

// asker says whom the room is for.
type asker struct {
	// queued says that it has a place, and returning that it is a holder who has become overdue.
	queued, returning bool
}

// roomIn is the admission rule. It says how far a pool can take new holders at a
// moment, for an applicant whose own capacity allows at most limit units. The pool is
// nil if nobody holds the resource or waits for it. The policy is the applicant's gate's.
//
// Both ways in ask here: an admission does for someone who comes, and a review does
// before it makes offers to the queue. To allow fewer holders, lower Limit. To allow fewer
// new leases, or none, call Ration. If a rule changes by itself as time passes, also set
// Until, so that the queue is reviewed then.
//
// A holder who is current never comes here. To leave stored commands as they were, make a new
// rule depend on a new field of the policy.
func (ls *Leases) roomIn(resource string, p *pool, limit int, policy queue.Policy, who asker, at clock.Moment) queue.Room {
	limit = min(limit, ls.Operator().limit(resource, at.Wall))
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
	if policy.Closed(at) {
		// Lease time can fall behind the wall clock, so the queue looks again each second.
		room.Ration(0, at.Time+clock.Time(time.Millisecond)*clock.Time(min(policy.Opens-at.Wall, 1000)))
	}
	// An overdue holder who comes back needs no new lease, so the rules below are not for it.
	if who.returning {
		return room
	}
	if policy.Admit > 0 {
		room.Ration(ls.rates.allowance(resource, policy, at.Time))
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
