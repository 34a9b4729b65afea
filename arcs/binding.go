package arcs

import (
	"cmp"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

func (a *application) bind(c *Command) Result {
	us, bs := a.find(c.User, c.Resource)
	if !a.touch(us, a.state.now) {
		return Result{Code: NoSuchUser}
	}
	a.refileUser(us, tolerance)

	var room admission
	limit := a.capacityOf(c)
	if bs == 0 {
		var result Result
		room, result = a.admit(c, limit, a.state.now)
		if result.Code != Success {
			if result.Err == nil {
				a.meterRefusal(c, limit)
			}
			if result.Err == nil && c.Queue {
				result.Err = a.waitToBind(c, limit)
			}
			return result
		}
	}
	if err := a.checkData(c, bs, room.holders); err != nil {
		return Result{Err: err}
	}
	if bs == 0 {
		a.makeRoom(c, room)
		bs = a.grant(us, c, limit)
	} else if c.Given.Has(GivenCapacity) {
		defer a.track(c, limit)
	}

	b := a.bindings.At(bs)
	capacity, hold := b.capacity, b.hold()
	if granted := !b.byAPI() && b.gate == nil; c.Queue && (granted || hold.waits > 0) {
		hold.waits++
	} else {
		hold.waits = 0
	}
	if !b.byAPI() {
		capacity = 1
	}
	if c.Given.Has(GivenCapacity) {
		capacity = c.Capacity
	}
	if c.Given.Has(GivenData) {
		hold.data = strings.Clone(c.Data)
	}
	a.clearAPI(bs)
	a.setAPI(bs, capacity, hold)
	b.update = a.state.wall
	a.refileBinding(bs, tolerance)
	a.settleUser(us)
	return a.held(bs)
}

func (a *application) release(c *Command) Result {
	us, bs := a.find(c.User, c.Resource)
	forced := c.Reason == ReasonOperator
	switch {
	case forced && a.unqueue(c).Code == Success:
		return Result{Code: Success}
	case us == 0:
		return Result{Code: NoSuchUser}
	case !forced:
		a.touch(us, a.state.now)
	}
	code := Refused
	if bs != 0 && (c.Fence == 0 || c.Fence == a.bindings.At(bs).fence) && (c.Reason != ReasonUndone || a.undoWait(bs)) {
		a.removeBinding(bs, Released, c.Reason)
		code = Success
	}
	a.settleUser(us)
	return Result{Code: code}
}

// undoWait takes back one waiting call's share in a binding, and reports whether
// no caller at all can have heard of it.
func (a *application) undoWait(bs slot) bool {
	b := a.bindings.At(bs)
	hold := b.hold()
	if hold.waits > 1 {
		b.api = &apiHold{hold.data, hold.waits - 1}
	}
	return hold.waits == 1 && b.gate == nil
}

// capacityOf is the limit that a Bind sets itself, before any imposed one.
func (a *application) capacityOf(c *Command) int {
	switch {
	case !c.Given.Has(GivenCeiling):
		return a.ownCapacity(c)
	case c.Given.Has(GivenCapacity):
		return min(a.ownCapacity(c), int(c.Ceiling))
	}
	return int(c.Ceiling)
}

func (a *application) ownCapacity(c *Command) int {
	switch {
	case c.Given.Has(GivenCapacity) && c.Capacity == 0:
		return Unlimited
	case c.Given.Has(GivenCapacity):
		return int(min(max(int64(c.Capacity), -int64(c.Capacity)), Unlimited))
	}
	// The call takes the imposed capacity. Of several, the widest leaves the
	// choice to whichever still stand once overdue holders have gone.
	if ps := a.poolByName.find(c.Resource); ps != 0 {
		imposed := a.pools.At(ps).imposed
		if widest, ok := imposed.At(imposed.Len() - 1); ok {
			return int(widest.Key)
		}
	}
	return 1
}

// checkData judges the total as it will be once the victims have been evicted.
func (a *application) checkData(c *Command, bs slot, victims []slot) error {
	growth := len(c.Data)
	if bs != 0 {
		growth -= len(a.bindings.At(bs).hold().data)
	}
	room := a.room(c)
	if room.Check(growth) != nil {
		room.Used -= a.dataFreedBy(victims)
	}
	return room.Check(growth)
}

func (a *application) room(c *Command) limit.Room {
	return limit.Room{Used: a.dataBytes + a.mail.Bytes() + a.work.Bytes(), Most: cmp.Or(c.Limits.DataBytes, DefaultMaxDataBytes)}
}

// dataFreedBy counts the Data of the sessions that go with the victims.
func (a *application) dataFreedBy(victims []slot) (bytes int) {
	for _, victim := range victims {
		if b := a.bindings.At(victim); b.byAPI() {
			for _, bs := range a.users.At(b.user).bindings() {
				bytes += len(a.bindings.At(bs).hold().data)
			}
		}
	}
	return bytes
}

// imposes is the limit that the binding sets for everyone.
func (b *binding) imposes() int {
	if b.capacity >= 0 {
		return Unlimited
	}
	return int(min(-int64(b.capacity), Unlimited))
}

func (b *binding) imposedEntry(bs slot) ranked.Entry {
	return ranked.Entry{Key: int64(b.imposes()), Tie: b.fence, Slot: bs}
}

func (a *application) setAPI(bs slot, capacity int32, hold apiHold) {
	b := a.bindings.At(bs)
	a.unfileDisplaceable(bs)
	b.capacity, b.api = capacity, plainHold
	if hold != *plainHold {
		b.api = new(hold)
	}
	a.dataBytes += len(hold.data)
	if capacity < 0 {
		p := a.pools.At(b.pool)
		if p.imposed == nil {
			p.imposed = new(ranked.Set)
		}
		p.imposed.Add(b.imposedEntry(bs))
	}
}

func (a *application) clearAPI(bs slot) {
	b := a.bindings.At(bs)
	a.dataBytes -= len(b.hold().data)
	if b.capacity < 0 {
		a.pools.At(b.pool).imposed.Remove(b.imposedEntry(bs))
	}
	if b.byAPI() {
		b.capacity, b.api = 0, nil
		a.fileDisplaceable(bs)
	}
	a.disturb(b.pool)
}
