package rules

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// Enter decides a request at a gate. It takes a seat, or keeps the one that the user has.
func (ls *Leases) Enter(args *Args) Decision { return ls.enter(GateApplicant(args)) }

// Takeover is an Enter that displaces the longest idle seat if the pool is full.
func (ls *Leases) Takeover(args *Args) Decision {
	applicant := GateApplicant(args)
	applicant.Takeover = true
	return ls.enter(applicant)
}

func (ls *Leases) enter(applicant Applicant) Decision {
	a := ls.admissionOf(applicant, ls.now)
	if a.missesFence() {
		return Decision{Code: Refused}
	}
	walkedIn := ls.queues.Find(a.User, a.pool) == 0 && (a.own == 0 || ls.leases.At(a.own).seat == nil)
	if !a.isHolder() {
		if decision := a.decide(); decision.Code != Success {
			return ls.refuseAtGate(applicant, a.own, decision)
		}
		a.makeRoom()
	}
	leaseRef := a.own
	if leaseRef == 0 {
		// The user is looked up again, since an eviction may have removed it.
		userRef := ls.userByName.find(a.User)
		if userRef == 0 {
			userRef = ls.addUser(a.User)
		}
		leaseRef = ls.grant(userRef, applicant)
	}
	ls.recordTraffic(leaseRef, a.Args, true)
	decision := ls.leases.At(leaseRef).granted()
	decision.WalkedIn = walkedIn
	return decision
}

// missesFence reports whether a request asks for one particular seat, which the user no longer has.
func (a *admission) missesFence() bool {
	return a.Fence != 0 && (a.own == 0 || !a.ls.leases.At(a.own).isSeat(a.Fence))
}

// isHolder reports whether a request at a gate passes without being admitted. A binding
// always does, since the request itself makes its session current.
func (a *admission) isHolder() bool {
	if a.own == 0 {
		return false
	}
	l := a.ls.leases.At(a.own)
	return l.isBound() || l.seat.traffic.deadline() >= a.at.Time
}

// refuseAtGate ends the applicant's overdue seat, if it has one, and gives it a place if it queues.
func (ls *Leases) refuseAtGate(applicant Applicant, overdueSeat ref, refusal Decision) Decision {
	ls.hooks.Refused(applicant)
	// Waiting for the pool would not help someone whom a limit has stopped.
	if refusal.Err != nil {
		return refusal
	}
	if overdueSeat != 0 {
		ls.evict(overdueSeat, ReasonIdle)
	}
	return Decision{Code: Refused, Err: ls.keepPlace(applicant).Err}
}

// isSeat reports whether a gate holds the lease, and under this fence unless that is 0.
func (l *lease) isSeat(fence uint64) bool { return l.seat != nil && (fence == 0 || fence == l.fence) }

// findSeat returns the seat that a command is about, or 0.
func (r *records) findSeat(args *Args) ref {
	if _, leaseRef := r.find(args.User, args.Resource); leaseRef != 0 && r.leases.At(leaseRef).isSeat(args.Fence) {
		return leaseRef
	}
	return 0
}

// Renew records traffic on a seat. It never takes one.
func (ls *Leases) Renew(args *Args) Decision {
	leaseRef := ls.findSeat(args)
	if leaseRef == 0 {
		return Decision{Code: Refused}
	}
	ls.recordTraffic(leaseRef, args, false)
	return ls.leases.At(leaseRef).granted()
}

// Leave gives up a seat. If Bind holds the lease too, the lease stays.
func (ls *Leases) Leave(args *Args) Decision {
	leaseRef := ls.findSeat(args)
	if leaseRef != 0 {
		ls.dropSeat(leaseRef, Released, args.Reason)
	}
	return SuccessIf(leaseRef != 0)
}

// Seen records exactly when a seat's last request was, for Info and for takeovers. It
// moves no deadline.
func (ls *Leases) Seen(args *Args) Decision {
	leaseRef := ls.findSeat(args)
	if leaseRef == 0 {
		return Decision{Code: Refused}
	}
	l := ls.leases.At(leaseRef)
	if next, at := *l.seat, min(args.At, ls.now.Time); at > next.seen {
		next.seen = at
		ls.gates.setSeat(leaseRef, next)
		u, wall := ls.users.At(l.user), ls.now.Wall-clock.Wall(time.Duration(ls.now.Time-at).Milliseconds())
		l.update, u.activity = max(l.update, wall), max(u.activity, wall)
	}
	return Decision{Code: Success}
}

// recordTraffic gives a lease a seat on the command's terms, active from now to the end of a window.
func (ls *Leases) recordTraffic(leaseRef ref, args *Args, newRequest bool) {
	l, now := ls.leases.At(leaseRef), ls.now.Time
	u, was := ls.users.At(l.user), l.seat
	through := now + u.trafficWindow(args.Threshold)
	next := seat{terms: ls.gates.share(args.Terms), traffic: idleness{Since: through, Threshold: args.Threshold}, taken: now, seen: now, address: args.Address}
	next.traffic.activeThrough(through, ls.now.Skew)
	if was != nil {
		next.taken, next.nodes, next.address = was.taken, was.nodes, was.address
		next.pages = was.pages
	}
	next.nodes = next.nodes.withTraffic(args.Node, newRequest, now, through)
	ls.gates.setSeat(leaseRef, next)
	l.update = ls.now.Wall
	ls.deadlines.note(next.traffic)
	ls.deadlines.updateLease(leaseRef, usualSlack)
	// Most traffic only extends a current seat. That changes nobody's room, so the pool need not hear of it.
	if was == nil || was.terms.MaxHold != args.MaxHold || was.traffic.deadline() < now || was.traffic.deadline() > next.traffic.deadline() {
		ls.poolChanged(l.pool)
	}

	if !ls.touchSession(l.user, through) {
		u.activity, u.session.Threshold = ls.now.Wall, args.Threshold
	}
	ls.userChanged(l.user)
	if was != nil && was.terms.Capacity != args.Capacity {
		ls.hooks.CapacityChanged(GateApplicant(args))
	}
}

// dropSeat ends a seat, and with it the lease, unless Bind holds that too.
func (ls *Leases) dropSeat(leaseRef ref, how EventType, why Reason) {
	l := ls.leases.At(leaseRef)
	userRef := l.user
	if l.isBound() {
		ls.gates.clearSeat(leaseRef)
		ls.deadlines.updateLease(leaseRef, usualSlack)
		ls.poolChanged(l.pool)
	} else {
		ls.removeLease(leaseRef, how, why)
	}
	ls.userChanged(userRef)
}
