package arcs

import "time"

// expiry is how long a gate's binding may be overdue before it is dropped.
const expiry = Time(24 * time.Hour)

// maxExpiredInBatch keeps a mass expiry from stalling calls.
const maxExpiredInBatch = 1000

// admitAtGate decides an Enter, and changes nothing.
func (a *application) admitAtGate(c *Command, now Time) (admission, Result) {
	if _, bs := a.find(c.User, c.Resource); bs != 0 {
		// The request itself makes a session current, and with it what it bound.
		if b := a.bindings.At(bs); b.byAPI || b.traffic.deadline() >= now {
			return admission{}, a.held(bs)
		}
	}
	return a.admit(c, int(c.Capacity), now)
}

func (a *application) enter(c *Command) Result {
	room, result := a.admitAtGate(c, a.state.now)
	_, bs := a.find(c.User, c.Resource)
	if result.Code != Success {
		if bs != 0 {
			a.evictBinding(bs, ReasonIdle)
		}
		return result
	}
	a.makeRoom(c, room)
	if bs == 0 {
		us := a.userByName[c.User]
		if us == 0 {
			us = a.addUser(c.User)
		}
		bs = a.grant(us, c.Resource)
	}
	a.recordTraffic(bs, c)
	return a.held(bs)
}

func (a *application) renew(c *Command) Result {
	_, bs := a.find(c.User, c.Resource)
	if bs == 0 || !a.bindings.At(bs).byGate {
		return Result{Code: Refused}
	}
	a.recordTraffic(bs, c)
	return a.held(bs)
}

// trafficWindow is how far ahead a request vouches for its seat and its session.
func (u *user) trafficWindow(gateThreshold float64) Time {
	if u.begun {
		return min(window(gateThreshold), window(u.session.Threshold))
	}
	return window(gateThreshold)
}

func (a *application) recordTraffic(bs slot, c *Command) {
	b := a.bindings.At(bs)
	u := a.users.At(b.user)
	through := a.state.now + u.trafficWindow(c.Threshold)

	a.clearGate(bs)
	a.setGate(bs, c.Capacity, idleness{Since: through, Threshold: c.Threshold})
	a.gateBindings.Add(b.trafficEntry(bs))
	a.noteDeadline(b.traffic)
	b.update = a.state.wall
	a.refileBinding(bs, tolerance)

	if !a.touch(b.user, through) {
		u.activity, u.session.Threshold = a.state.wall, c.Threshold
	}
	a.settleUser(b.user)
}

func (a *application) setGate(bs slot, capacity int32, traffic idleness) {
	b := a.bindings.At(bs)
	b.byGate, b.gateCapacity, b.traffic = true, capacity, traffic
	u := a.users.At(b.user)
	u.swapWithBoundary(bs)
	u.gated++
}

func (a *application) clearGate(bs slot) {
	b := a.bindings.At(bs)
	if !b.byGate {
		return
	}
	a.gateBindings.Remove(b.trafficEntry(bs))
	b.byGate, b.gateCapacity, b.traffic = false, 0, idleness{}
	u := a.users.At(b.user)
	u.gated--
	u.swapWithBoundary(bs)
}

// swapWithBoundary moves a binding to just after those that gates hold.
func (u *user) swapWithBoundary(bs slot) {
	u.bindings[u.position(bs)] = u.bindings[u.gated]
	u.bindings[u.gated] = bs
}

// expired returns a gate's binding that has been overdue for too long.
func (a *application) expired(now Time) (slot, bool) {
	first, ok := a.gateBindings.At(0)
	return first.Slot, ok && Time(first.Key) < now-expiry
}

func (a *application) dropExpired() {
	for range maxExpiredInBatch {
		bs, ok := a.expired(a.state.now)
		if !ok {
			return
		}
		if b := a.bindings.At(bs); b.byAPI {
			a.clearGate(bs)
			a.refileBinding(bs, tolerance)
			a.settleUser(b.user)
		} else {
			a.evictBinding(bs, ReasonExpired)
		}
	}
}
