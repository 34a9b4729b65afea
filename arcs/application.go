package arcs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/numbers"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// slot refers to a user, a binding or a pool. Slots differ between nodes, so
// no result depends on one.
type slot = paged.Slot

// application is one namespace of users and resources.
type application struct {
	state *State
	name  string
	// lastFence and lastUser number the grants and the users.
	lastFence, lastUser uint64

	users    paged.Table[user]
	bindings paged.Table[binding]
	pools    paged.Table[pool]

	userByName nameIndex
	poolByName nameIndex
	bindingOf  map[holding]slot
	dataBytes  int
	// gates has every gate that has been met, which a config keeps to a few.
	gates      []*gate
	gateByName map[string]*gate
	deadlines
	waiting
	meter
	feed events.Feed
	mail messages.Box
	work work.Ledger
	// chunkLike counts the pools that could be chunks, by the hash of their job's ID.
	chunkLike map[uint32]int32
}

type holding struct{ user, pool slot }

// binding is one slot of a resource, held through Bind, a gate, or both.
type binding struct {
	holding
	fence           uint64
	initial, update Wall
	// api is nil unless Bind holds the binding.
	api *apiHold
	// gate is nil unless a gate holds the binding.
	gate *gateSeat
	due  Time
	seat int32
	// capacity is Bind's.
	capacity int32
}

// apiHold is Bind's side of a binding. Frozen views share it, so it is replaced
// and never changed.
type apiHold struct {
	data string
	// waits counts the calls that were given the binding, as long as all of them
	// waited, and so may yet be undone. Otherwise it is 0.
	waits int
}

// plainHold is what most bindings have.
var plainHold = new(apiHold)

func (b *binding) byAPI() bool { return b.api != nil }

func (b *binding) hold() apiHold { return *cmp.Or(b.api, plainHold) }

// pool is a resource while someone holds it or waits for it.
type pool struct {
	name    string
	holders ranked.Set
	// The holders filed before exactBefore are filed under their very deadlines.
	exactBefore Time
	// imposed has the bindings with a negative capacity, smallest limit first.
	imposed *ranked.Set
	// displaceable is nil until the pool has a use for it.
	displaceable *displaceable
	seats        numbers.Set
	queue        slot
}

func newApplication(s *State, name string) *application {
	a := &application{
		state:      s,
		name:       name,
		bindingOf:  map[holding]slot{},
		chunkLike:  map[uint32]int32{},
		gateByName: map[string]*gate{},
		waiting:    waiting{placesOf: map[string][]slot{}},
	}
	a.userByName = newNameIndex(func(us slot) string { return a.users.At(us).name })
	a.poolByName = newNameIndex(func(ps slot) string { return a.pools.At(ps).name })
	return a
}

// find returns the user and its binding of the resource; each is 0 if missing.
func (a *application) find(userName, resource string) (us, bs slot) {
	us = a.userByName.find(userName)
	return us, a.bindingIn(us, a.poolByName.find(resource))
}

func (a *application) addUser(name string) slot {
	a.lastUser++
	// A clone, because the name may be a slice of a large request.
	us := a.insertUser(user{name: strings.Clone(name), number: a.lastUser, initial: a.state.wall})
	a.fileUser(us)
	return us
}

func (a *application) insertUser(u user) slot {
	us := a.users.Add(u)
	a.userByName.add(u.name, us)
	return us
}

// settleUser follows any change to a user: it files the user's deadline, or
// forgets a user that has neither a session nor a binding.
func (a *application) settleUser(us slot) {
	u := a.users.At(us)
	if u.begun || len(u.bindings()) > 0 {
		a.refileUser(us, tolerance)
		return
	}
	a.endMail(u.name)
	a.unfileUser(us)
	a.userByName.remove(u.name)
	a.users.Remove(us)
}

func (a *application) addPool(name string) slot {
	ps := a.pools.Add(pool{name: name})
	a.poolByName.add(name, ps)
	a.countChunkLike(name, 1)
	a.stirChunk(name)
	return ps
}

// openPool returns a resource's pool, which it makes if need be.
func (a *application) openPool(resource string) slot {
	if ps := a.poolByName.find(resource); ps != 0 {
		return ps
	}
	return a.addPool(strings.Clone(resource))
}

// settlePool forgets a pool that nobody holds or waits for.
func (a *application) settlePool(ps slot) {
	if p := a.pools.At(ps); p.holders.Len() == 0 && p.queue == 0 {
		a.vacateChunk(p.name)
		a.countChunkLike(p.name, -1)
		a.poolByName.remove(p.name)
		a.pools.Remove(ps)
	}
}

// grant makes a binding that neither Bind nor a gate holds yet.
func (a *application) grant(us slot, c *Command, capacity int) slot {
	ps := a.openPool(c.Resource)
	a.lastFence++
	bs := a.insertBinding(binding{
		holding: holding{us, ps},
		fence:   a.lastFence,
		initial: a.state.wall,
		seat:    a.pools.At(ps).seats.LowestFree(),
	})
	a.fileBinding(bs)
	event := a.emitBinding(Bound, bs, "")
	event.Waited, event.FromQueue = a.leaveQueueServed(c.User, ps)
	a.meterGrant(c, capacity, event)
	return bs
}

func (a *application) insertBinding(b binding) slot {
	bs := a.bindings.Add(b)
	a.pools.At(b.pool).seats.Take(b.seat)
	a.listBinding(a.users.At(b.user), bs)
	return bs
}

// removeBinding frees a slot, however it is held. The caller settles the user.
func (a *application) removeBinding(bs slot, how EventType, why Reason) {
	a.emitBinding(how, bs, why)
	a.letGo(bs, why)
	a.clearAPI(bs)
	a.clearGate(bs)
	a.unfileBinding(bs)

	b := a.bindings.At(bs)
	a.unlistBinding(a.users.At(b.user), bs)
	a.pools.At(b.pool).seats.Free(b.seat)
	a.settlePool(b.pool)
	a.bindings.Remove(bs)
}

// newestFirst copies a user's bindings, in an order that every node shares.
func (a *application) newestFirst(us slot) []slot {
	bindings := slices.Clone(a.users.At(us).bindings())
	slices.SortFunc(bindings, func(x, y slot) int {
		return cmp.Compare(a.bindings.At(y).fence, a.bindings.At(x).fence)
	})
	return bindings
}

func (a *application) held(bs slot) Result {
	b := a.bindings.At(bs)
	return Result{Code: Success, Fence: b.fence, Seat: int(b.seat)}
}

func (a *application) emitSession(what EventType, us slot, why Reason) {
	a.emit(Event{
		Type: what, Application: a.name, User: a.users.At(us).name, Reason: why,
	})
}

func (a *application) emitBinding(what EventType, bs slot, why Reason) *Event {
	b := a.bindings.At(bs)
	event := Event{
		Type: what, Application: a.name, User: a.users.At(b.user).name,
		Resource: a.pools.At(b.pool).name, Seat: int(b.seat), Fence: b.fence, Reason: why,
	}
	if b.gate != nil {
		event.Gated, event.Group = true, b.gate.at.name
	} else if what != Bound {
		event.Group = a.group(event.Resource)
	}
	return a.emit(event)
}
