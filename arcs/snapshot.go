package arcs

import (
	"errors"
	"fmt"
	"iter"
)

// Chunk is one piece of a snapshot, of at most a few hundred kilobytes. The
// tags here and below are its stored form.
type Chunk struct {
	Time Time `cbor:"1,keyasint,omitempty"`
	// Application starts an application, to which all that follows belongs.
	Application *storedApplication `cbor:"2,keyasint,omitempty"`
	Users       []storedUser       `cbor:"3,keyasint,omitempty"`
	Resources   []string           `cbor:"4,keyasint,omitempty"`
	Bindings    []storedBinding    `cbor:"5,keyasint,omitempty"`
}

type storedApplication struct {
	Name      string `cbor:"1,keyasint"`
	LastFence uint64 `cbor:"2,keyasint"`
	LastUser  uint64 `cbor:"3,keyasint"`
}

type storedUser struct {
	Name     string   `cbor:"1,keyasint"`
	Number   uint64   `cbor:"2,keyasint"`
	Initial  Wall     `cbor:"3,keyasint"`
	Activity Wall     `cbor:"4,keyasint"`
	Begun    bool     `cbor:"5,keyasint,omitempty"`
	Session  idleness `cbor:"6,keyasint,omitzero"`
}

// storedBinding names its user and resource by their place in the snapshot, from 1.
type storedBinding struct {
	User         slot     `cbor:"1,keyasint"`
	Resource     slot     `cbor:"2,keyasint"`
	Fence        uint64   `cbor:"3,keyasint"`
	Seat         int32    `cbor:"4,keyasint,omitempty"`
	Initial      Wall     `cbor:"5,keyasint"`
	Update       Wall     `cbor:"6,keyasint"`
	ByAPI        bool     `cbor:"7,keyasint,omitempty"`
	Capacity     int32    `cbor:"8,keyasint,omitempty"`
	Data         string   `cbor:"9,keyasint,omitempty"`
	ByGate       bool     `cbor:"10,keyasint,omitempty"`
	GateCapacity int32    `cbor:"11,keyasint,omitempty"`
	Traffic      idleness `cbor:"12,keyasint,omitzero"`
}

const (
	chunkBytes = 256 << 10
	// recordBytes is more than a stored record takes, apart from its text.
	recordBytes = 128
)

// Snapshot returns the state as it is now. Any goroutine may read it later.
// Each chunk is only valid until the next.
func (s *State) Snapshot() iter.Seq[*Chunk] {
	now := s.now
	headers := make([]storedApplication, len(s.applications))
	views := make([]frozen, len(s.applications))
	for i, a := range s.applications {
		headers[i], views[i] = storedApplication{a.name, a.lastFence, a.lastUser}, a.freeze()
	}
	return func(yield func(*Chunk) bool) {
		if !yield(&Chunk{Time: now}) {
			return
		}
		for i, view := range views {
			w := chunker{chunk: Chunk{Application: &headers[i]}, yield: yield}
			if !w.write(view) {
				return
			}
		}
	}
}

// chunker cuts one application into chunks. Its methods report whether to go on.
type chunker struct {
	chunk Chunk
	bytes int
	yield func(*Chunk) bool
}

func (w *chunker) write(f frozen) bool {
	userPlace, poolPlace := make([]slot, f.users.Slots()), make([]slot, f.pools.Slots())
	var users, pools slot
	for us, u := range f.users.All() {
		users++
		userPlace[us] = users
		w.chunk.Users = append(w.chunk.Users, storedUser{u.name, u.number, u.initial, u.activity, u.begun, u.session})
		if !w.grew(u.name) {
			return false
		}
	}
	for ps, p := range f.pools.All() {
		pools++
		poolPlace[ps] = pools
		w.chunk.Resources = append(w.chunk.Resources, p.name)
		if !w.grew(p.name) {
			return false
		}
	}
	for _, b := range f.bindings.All() {
		w.chunk.Bindings = append(w.chunk.Bindings, storedBinding{
			User: userPlace[b.user], Resource: poolPlace[b.pool], Fence: b.fence, Seat: b.seat,
			Initial: b.initial, Update: b.update,
			ByAPI: b.byAPI, Capacity: b.capacity, Data: b.data,
			ByGate: b.byGate, GateCapacity: b.gateCapacity, Traffic: b.traffic,
		})
		if !w.grew(b.data) {
			return false
		}
	}
	return w.flush()
}

func (w *chunker) grew(text string) bool {
	w.bytes += recordBytes + len(text)
	return w.bytes < chunkBytes || w.flush()
}

func (w *chunker) flush() bool {
	more := w.yield(&w.chunk)
	w.chunk = Chunk{Users: w.chunk.Users[:0], Resources: w.chunk.Resources[:0], Bindings: w.chunk.Bindings[:0]}
	w.bytes = 0
	return more
}

// Restorer builds a State from a snapshot's chunks, in order.
type Restorer struct {
	state   *State
	current *application
}

// NewRestorer starts from an empty state.
func NewRestorer() *Restorer { return &Restorer{state: NewState()} }

// Add takes the next chunk, or says how it contradicts the earlier ones.
func (r *Restorer) Add(c *Chunk) error {
	r.state.now = max(r.state.now, c.Time)
	if h := c.Application; h != nil {
		if r.state.byName[h.Name] != nil {
			return fmt.Errorf("application %q comes twice", h.Name)
		}
		r.current = r.state.application(h.Name)
		r.current.lastFence, r.current.lastUser = h.LastFence, h.LastUser
	}
	a := r.current
	if a == nil && len(c.Users)+len(c.Resources)+len(c.Bindings) > 0 {
		return errors.New("records come before any application")
	}
	for _, u := range c.Users {
		if a.userByName[u.Name] != 0 {
			return fmt.Errorf("user %q comes twice", u.Name)
		}
		if u.Number > a.lastUser {
			return fmt.Errorf("user %d is past the last user, %d", u.Number, a.lastUser)
		}
		a.insertUser(user{name: u.Name, number: u.Number, initial: u.Initial, activity: u.Activity, begun: u.Begun, session: u.Session})
	}
	for _, name := range c.Resources {
		if a.poolByName[name] != 0 {
			return fmt.Errorf("resource %q comes twice", name)
		}
		a.addPool(name)
	}
	for i := range c.Bindings {
		if err := a.restoreBinding(&c.Bindings[i]); err != nil {
			return err
		}
	}
	return nil
}

// restoreBinding relies on a new table giving out its slots in order.
func (a *application) restoreBinding(b *storedBinding) error {
	if b.User == 0 || int(b.User) > a.users.Len() || b.Resource == 0 || int(b.Resource) > a.pools.Len() {
		return fmt.Errorf("grant %d names no user or no resource", b.Fence)
	}
	if b.Fence > a.lastFence {
		return fmt.Errorf("grant %d is past the last fence, %d", b.Fence, a.lastFence)
	}
	if !b.ByAPI && !b.ByGate {
		return fmt.Errorf("grant %d is held by neither Bind nor a gate", b.Fence)
	}
	h := holding{b.User, b.Resource}
	if a.bindingOf[h] != 0 || !a.pools.At(h.pool).seats.isFree(b.Seat) {
		return fmt.Errorf("grant %d repeats a binding or a seat", b.Fence)
	}
	bs := a.insertBinding(binding{holding: h, fence: b.Fence, seat: b.Seat, initial: b.Initial, update: b.Update})
	if b.ByAPI {
		a.setAPI(bs, b.Capacity, b.Data)
	}
	if b.ByGate {
		a.setGate(bs, b.GateCapacity, b.Traffic)
	}
	return nil
}

// State returns what the chunks stood for.
func (r *Restorer) State() *State {
	for _, a := range r.state.applications {
		a.refileAll()
	}
	return r.state
}
