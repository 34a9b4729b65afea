package arcs

import "cmp"

func (a *application) begin(c *Command) Result {
	us := a.userByName.find(c.User)
	if us == 0 {
		if err := a.roomForNames(c); err != nil {
			return Result{Err: err}
		}
		victims, ok := a.userVacancy(c.Limits.withDefaults().Users, a.state.now)
		if !ok {
			return Result{Code: Refused}
		}
		for _, victim := range victims {
			a.removeUser(victim, Evicted, ReasonLimit)
		}
		us = a.addUser(c.User)
	}

	u := a.users.At(us)
	if !u.begun {
		u.begun, u.session = true, idleness{}
		a.emitSession(Began, us, "")
	}
	u.setToken(c.Token)
	if c.Given.Has(GivenThreshold) {
		previous := u.session.deadline()
		// A window that a gate vouched for must suit the new threshold.
		since := min(max(u.session.Since, a.state.now), a.state.now+window(c.Threshold))
		u.session = idleness{Since: since, Threshold: c.Threshold}
		a.refileSession(us, previous)
	}
	a.touch(us, a.state.now)
	a.settleUser(us)
	return Result{Code: Success}
}

func (a *application) checkIn(c *Command) Result {
	us := a.userByName.find(c.User)
	if !a.touch(us, a.state.now) {
		return Result{Code: NoSuchUser}
	}
	a.settleUser(us)
	return Result{Code: Success}
}

func (a *application) end(c *Command) Result {
	waited := a.unqueue(c).Code == Success
	if us := a.userByName.find(c.User); us != 0 {
		a.removeUser(us, Released, cmp.Or(c.Reason, ReasonEnd))
	} else if !waited || c.Reason != ReasonOperator {
		return Result{Code: NoSuchUser}
	}
	return Result{Code: Success}
}

// touch records activity in a user's session, and reports whether there is
// one. The caller settles the user.
func (a *application) touch(us slot, through Time) bool {
	if us == 0 || !a.users.At(us).begun {
		return false
	}
	u := a.users.At(us)
	previous := u.session.deadline()
	u.activity = a.state.wall
	u.session.activeThrough(through, a.state.skew)
	a.refileSession(us, previous)
	return true
}

// removeUser ends a user's session and every binding.
func (a *application) removeUser(us slot, how EventType, why Reason) {
	for _, bs := range a.newestFirst(us) {
		a.removeBinding(bs, how, why)
	}
	a.endSession(us, why)
}

// wipeOut ends an overdue session and what it bound. Gates' seats stay, since
// each is idle by its own traffic.
func (a *application) wipeOut(us slot, why Reason) {
	for _, bs := range a.newestFirst(us) {
		if a.bindings.At(bs).gate != nil {
			a.clearAPI(bs)
			a.refileBinding(bs, tolerance)
		} else {
			a.removeBinding(bs, Evicted, why)
		}
	}
	a.endSession(us, why)
}

func (a *application) endSession(us slot, why Reason) {
	u := a.users.At(us)
	if u.begun {
		a.emitSession(Ended, us, why)
		a.endMail(u.name)
		u.begun, u.session = false, idleness{}
		u.setToken("")
		var latest *gateSeat
		for _, bs := range a.newestFirst(us) {
			if seat := a.bindings.At(bs).gate; latest == nil || seat.Traffic.Since > latest.Traffic.Since {
				latest, u.session.Threshold = seat, seat.Traffic.Threshold
			}
		}
	}
	a.settleUser(us)
}
