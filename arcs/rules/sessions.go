package rules

import (
	"cmp"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// Begin starts a user's session, or changes the threshold of the one that it has.
func (ls *Leases) Begin(args *Args) Decision {
	userRef, now := ls.userByName.find(args.User), ls.now.Time
	if ls.View(ls.now).Banned(args.User) {
		return Decision{Code: Refused}
	}
	if userRef == 0 {
		if err := ls.checkNames(args.User, args.Resource); err != nil {
			return Decision{Err: err}
		}
		if !ls.makeRoomForUser(args.Limits.withDefaults().Users) {
			return Decision{Code: Refused}
		}
		userRef = ls.addUser(args.User)
	}

	u := ls.users.At(userRef)
	if !u.begun {
		u.begun, u.session = true, idleness{}
		ls.hooks.Changed(Event{Type: Began, User: u.name})
	}
	u.setToken(args.Token)
	if args.Given.Has(GivenThreshold) {
		previous := u.session.deadline()
		// A gate's window may have dated the session's activity ahead. That must not
		// reach further than a window of the new threshold would.
		since := min(max(u.session.Since, now), now+window(args.Threshold))
		u.session = idleness{Since: since, Threshold: args.Threshold}
		ls.sessionChanged(u, previous)
	}
	ls.touchSession(userRef, now)
	ls.userChanged(userRef)
	return Decision{Code: Success}
}

// CheckIn records activity in a user's session.
func (ls *Leases) CheckIn(args *Args) Decision {
	userRef := ls.userByName.find(args.User)
	if !ls.touchSession(userRef, ls.now.Time) {
		return Decision{Code: NoSuchUser}
	}
	ls.userChanged(userRef)
	return Decision{Code: Success}
}

// Confirm is the API's CheckIn. If it names a resource, it also says whether the user still has that lease.
func (ls *Leases) Confirm(args *Args) Decision {
	if decision := ls.CheckIn(args); decision.Code != Success || args.Resource == "" {
		return decision
	}
	return SuccessIf(ls.View(ls.now).Holds(args.User, args.Resource, args.Fence))
}

// End ends a user's session, leases and places.
func (ls *Leases) End(args *Args) Decision {
	waited := ls.Unqueue(args).Code == Success
	if userRef := ls.userByName.find(args.User); userRef != 0 {
		ls.removeUser(userRef, Released, cmp.Or(args.Reason, ReasonEnd))
	} else if !waited || args.Reason != ReasonOperator {
		return Decision{Code: NoSuchUser}
	}
	return Decision{Code: Success}
}

// makeRoomForUser evicts overdue users until one more fits within the limit. If too
// few are overdue, it evicts none and returns false.
func (ls *Leases) makeRoomForUser(limit int) bool {
	victims, enough := ls.deadlines.usersToEvict(limit, ls.now.Time)
	for _, victim := range victims {
		ls.removeUser(victim, Evicted, ReasonLimit)
	}
	return enough
}

func (ls *Leases) addUser(name string) ref {
	ls.lastUser++
	// The name may be a slice of a large request, which a clone lets the collector free.
	userRef := ls.insertUser(user{name: strings.Clone(name), number: ls.lastUser, initial: ls.now.Wall})
	ls.deadlines.addUser(userRef)
	return userRef
}

// userChanged must follow any change to a user. It updates the user's deadline, or
// forgets a user who is left with neither a session nor a lease.
func (ls *Leases) userChanged(userRef ref) {
	u := ls.users.At(userRef)
	if u.begun || len(u.leases()) > 0 {
		ls.deadlines.updateUser(userRef, usualSlack)
		return
	}
	ls.hooks.UserForgotten(u.name)
	ls.deadlines.removeUser(userRef)
	ls.deleteUser(userRef)
}

// touchSession records activity up to a time, and reports whether the user has a
// session at all. The caller then calls userChanged.
func (ls *Leases) touchSession(userRef ref, through clock.Time) bool {
	if userRef == 0 || !ls.users.At(userRef).begun {
		return false
	}
	u := ls.users.At(userRef)
	previous := u.session.deadline()
	u.activity = ls.now.Wall
	u.session.activeThrough(through, ls.now.Skew)
	ls.sessionChanged(u, previous)
	return true
}

// sessionChanged follows a change to a session's deadline.
func (ls *Leases) sessionChanged(u *user, previous clock.Time) {
	// An overdue session that comes back takes room again, and a shorter threshold
	// frees room sooner. Ordinary activity does neither, so the pools need not hear of it.
	if previous < ls.now.Time || u.session.deadline() < previous {
		for _, leaseRef := range u.leases() {
			ls.poolChanged(ls.leases.At(leaseRef).pool)
		}
	}
	ls.deadlines.updateSession(u, previous)
}

// removeUser ends a user's session and all its leases.
func (ls *Leases) removeUser(userRef ref, how EventType, why Reason) {
	for _, leaseRef := range ls.newestFirst(userRef) {
		ls.removeLease(leaseRef, how, why)
	}
	ls.endSession(userRef, why)
}

// evictSession ends an overdue session and its bindings. The user's seats stay, since
// each is current or overdue by its own traffic.
func (ls *Leases) evictSession(userRef ref, why Reason) {
	for _, leaseRef := range ls.newestFirst(userRef) {
		if l := ls.leases.At(leaseRef); l.seat != nil {
			ls.clearBinding(leaseRef)
			ls.deadlines.updateLease(leaseRef, usualSlack)
			ls.poolChanged(l.pool)
		} else {
			ls.removeLease(leaseRef, Evicted, why)
		}
	}
	ls.endSession(userRef, why)
}

// endSession is for a user who has no bindings left.
func (ls *Leases) endSession(userRef ref, why Reason) {
	if u := ls.users.At(userRef); u.begun {
		ls.hooks.Changed(Event{Type: Ended, User: u.name, Reason: why})
		u.begun, u.session = false, idleness{}
		u.setToken("")
		// For a user with no session, Info shows the threshold of the seat that was used last.
		var latest *seat
		for _, leaseRef := range ls.newestFirst(userRef) {
			if s := ls.leases.At(leaseRef).seat; latest == nil || s.traffic.Since > latest.traffic.Since {
				latest, u.session.Threshold = s, s.traffic.Threshold
			}
		}
	}
	ls.userChanged(userRef)
}
