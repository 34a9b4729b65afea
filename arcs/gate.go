package arcs

import (
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// expiry is how long a gate's binding may be overdue before it is dropped.
const expiry = Time(24 * time.Hour)

// gate is what one gate of the config has handed out.
type gate struct {
	name string
	// seats is by the exact deadline of each one's traffic.
	seats  ranked.Set
	places int
	// latest is shared with the next seat, if that has the same terms.
	latest *seatTerms
}

// gateSeat is a gate's side of a binding. Frozen views share it, so it is
// replaced and never changed.
type gateSeat struct {
	*seatTerms
	Traffic idleness
	// Taken is when the gate first held the slot, and Seen its latest request.
	Taken, Seen Time
	// Service is nil outside a cluster.
	Service *service
}

// seatTerms are what the seats of one gate commonly share. They never change.
type seatTerms struct {
	at       *gate
	Capacity int32
	MaxHold  float64
}

// storedSeat's tags are its stored form.
type storedSeat struct {
	Gate     string   `cbor:"1,keyasint,omitempty"`
	Capacity int32    `cbor:"2,keyasint,omitempty"`
	Traffic  idleness `cbor:"3,keyasint,omitzero"`
	Taken    Time     `cbor:"4,keyasint,omitempty"`
	Seen     Time     `cbor:"5,keyasint,omitempty"`
	MaxHold  float64  `cbor:"6,keyasint,omitempty"`
	Service  *service `cbor:"7,keyasint,omitempty"`
}

func (s *gateSeat) stored() storedSeat {
	return storedSeat{Gate: s.at.name, Capacity: s.Capacity, Traffic: s.Traffic, Taken: s.Taken, Seen: s.Seen, MaxHold: s.MaxHold, Service: s.Service}
}

func (a *application) gate(name string) *gate {
	g := a.gateByName[name]
	if g == nil {
		g = &gate{name: strings.Clone(name)}
		a.gates, a.gateByName[g.name] = append(a.gates, g), g
	}
	return g
}

// admitAtGate decides an Enter, and changes nothing.
func (a *application) admitAtGate(c *Command, now Time) (admission, Result) {
	_, bs := a.find(c.User, c.Resource)
	if !a.isGrant(bs, c.Fence) {
		return admission{}, Result{Code: Refused}
	}
	if bs != 0 {
		// The request itself makes a session current, and with it what it bound.
		if b := a.bindings.At(bs); b.byAPI() || b.gate.Traffic.deadline() >= now {
			return admission{}, a.held(bs)
		}
	}
	return a.admit(c, int(c.Capacity), now)
}

// isGrant reports whether a gate holds the binding under the fence, if there is one.
func (a *application) isGrant(bs slot, fence uint64) bool {
	return fence == 0 || bs != 0 && a.bindings.At(bs).fence == fence && a.bindings.At(bs).gate != nil
}

func (a *application) enter(c *Command) Result {
	room, result := a.admitAtGate(c, a.state.now)
	_, bs := a.find(c.User, c.Resource)
	if result.Code != Success {
		if !a.isGrant(bs, c.Fence) {
			return result
		}
		a.meterRefusal(c, int(c.Capacity))
		// Only a refusal by the resource itself leads to its queue.
		if result.Err != nil {
			return result
		}
		if bs != 0 {
			a.evictBinding(bs, ReasonIdle)
		}
		return Result{Code: Refused, Err: a.wait(c).Err}
	}

	walkedIn := a.placeOf(c.User, a.poolByName.find(c.Resource)) == 0 && (bs == 0 || a.bindings.At(bs).gate == nil)
	a.makeRoom(c, room)
	if bs == 0 {
		us := a.userByName.find(c.User)
		if us == 0 {
			us = a.addUser(c.User)
		}
		bs = a.grant(us, c, int(c.Capacity))
	}
	a.recordTraffic(bs, c)
	result = a.held(bs)
	result.WalkedIn = walkedIn
	return result
}

// gateBinding finds the binding of a command about a seat that a gate holds.
func (a *application) gateBinding(c *Command) (slot, bool) {
	_, bs := a.find(c.User, c.Resource)
	return bs, bs != 0 && a.bindings.At(bs).gate != nil && a.isGrant(bs, c.Fence)
}

func (a *application) renew(c *Command) Result {
	bs, held := a.gateBinding(c)
	if !held {
		return Result{Code: Refused}
	}
	a.recordTraffic(bs, c)
	return a.held(bs)
}

func (a *application) leave(c *Command) Result {
	bs, held := a.gateBinding(c)
	if !held {
		return Result{Code: Refused}
	}
	a.dropSeat(bs, Released, c.Reason)
	return Result{Code: Success}
}

func (a *application) seen(c *Command) Result {
	bs, held := a.gateBinding(c)
	if !held {
		return Result{Code: Refused}
	}
	b := a.bindings.At(bs)
	if seat, at := b.gate.stored(), min(c.At, a.state.now); at > seat.Seen {
		seat.Seen = at
		a.replaceGate(bs, seat)
		u, wall := a.users.At(b.user), a.state.wall-Wall(time.Duration(a.state.now-at).Milliseconds())
		b.update, u.activity = max(b.update, wall), max(u.activity, wall)
	}
	return Result{Code: Success}
}

// trafficWindow is how far ahead a request vouches for its seat and its session.
func (u *user) trafficWindow(gateThreshold float64) Time {
	if u.begun {
		return min(window(gateThreshold), window(u.session.Threshold))
	}
	return window(gateThreshold)
}

func (a *application) recordTraffic(bs slot, c *Command) {
	b, now := a.bindings.At(bs), a.state.now
	u := a.users.At(b.user)
	through := now + u.trafficWindow(c.Threshold)
	seat := storedSeat{
		Gate: c.Gate, Capacity: c.Capacity, MaxHold: c.MaxHold, Taken: now, Seen: now,
		Traffic: idleness{Since: through, Threshold: c.Threshold},
	}
	seat.Traffic.activeThrough(through, a.state.skew)
	if b.gate != nil {
		seat.Taken, seat.Service = b.gate.Taken, b.gate.Service
	}
	seat.Service = seat.Service.withTraffic(c, now, through)
	// A plain renewal frees nothing, and so need not trouble the queue.
	if was := b.gate; was == nil || was.MaxHold != seat.MaxHold || was.Traffic.deadline() < now || was.Traffic.deadline() > seat.Traffic.deadline() {
		a.disturb(b.pool)
	}
	// A reload may have changed the capacity.
	if b.gate != nil && b.gate.Capacity != c.Capacity {
		defer a.track(c, int(c.Capacity))
	}
	a.replaceGate(bs, seat)
	b.update = a.state.wall
	a.refileBinding(bs, tolerance)

	if !a.touch(b.user, through) {
		u.activity, u.session.Threshold = a.state.wall, c.Threshold
	}
	a.settleUser(b.user)
}

func (a *application) replaceGate(bs slot, seat storedSeat) {
	a.clearGate(bs)
	a.setGate(bs, seat)
	a.fileGateSeat(bs)
}

func (a *application) setGate(bs slot, seat storedSeat) {
	b, g := a.bindings.At(bs), a.gate(seat.Gate)
	if terms := (seatTerms{g, seat.Capacity, seat.MaxHold}); g.latest == nil || *g.latest != terms {
		g.latest = new(terms)
	}
	b.gate = &gateSeat{g.latest, seat.Traffic, seat.Taken, seat.Seen, seat.Service}
	u := a.users.At(b.user)
	u.swapWithBoundary(bs)
	u.gated++
}

func (a *application) fileGateSeat(bs slot) {
	b := a.bindings.At(bs)
	b.gate.at.seats.Add(b.trafficEntry(bs))
	if b.gate.Service.departing() {
		a.departures.Add(b.departureEntry(bs))
	}
	a.noteDeadline(b.gate.Traffic)
	a.fileDisplaceable(bs)
}

func (a *application) clearGate(bs slot) {
	b := a.bindings.At(bs)
	if b.gate == nil {
		return
	}
	a.unfileDisplaceable(bs)
	b.gate.at.seats.Remove(b.trafficEntry(bs))
	if b.gate.Service.departing() {
		a.departures.Remove(b.departureEntry(bs))
	}
	b.gate = nil
	u := a.users.At(b.user)
	u.gated--
	u.swapWithBoundary(bs)
}

// swapWithBoundary moves a binding to just after those that gates hold.
func (u *user) swapWithBoundary(bs slot) {
	u.bindings()[u.position(bs)] = u.bindings()[u.gated]
	u.bindings()[u.gated] = bs
}

// dropSeat ends a gate's side of a binding, and the binding unless Bind holds it.
func (a *application) dropSeat(bs slot, how EventType, why Reason) {
	b := a.bindings.At(bs)
	us := b.user
	if b.byAPI() {
		a.clearGate(bs)
		a.refileBinding(bs, tolerance)
		a.disturb(b.pool)
	} else {
		a.removeBinding(bs, how, why)
	}
	a.settleUser(us)
}

// expired returns the gate's binding that is longest past its expiry, or 0.
func (a *application) expired(now Time) slot {
	earliest := ranked.Entry{Key: int64(now - expiry)}
	for _, g := range a.gates {
		if first, ok := g.seats.At(0); ok && ranked.Compare(first, earliest) < 0 {
			earliest = first
		}
	}
	return earliest.Slot
}

func (a *application) dropExpired() {
	a.eachDue(a.expired, func(bs slot) { a.dropSeat(bs, Evicted, ReasonExpired) })
}
