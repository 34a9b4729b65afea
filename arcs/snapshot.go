package arcs

import (
	"iter"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// Chunk is one piece of a snapshot, of under a megabyte. The
// tags here and below are its stored form.
type Chunk struct {
	Time Time `cbor:"1,keyasint,omitempty"`
	// Application starts an application, to which all that follows belongs.
	Application *storedApplication `cbor:"2,keyasint,omitempty"`
	Users       []storedUser       `cbor:"3,keyasint,omitempty"`
	Resources   []string           `cbor:"4,keyasint,omitempty"`
	Bindings    []storedBinding    `cbor:"5,keyasint,omitempty"`
	Queues      []storedQueue      `cbor:"6,keyasint,omitempty"`
	Places      []place            `cbor:"7,keyasint,omitempty"`
	Series      []usage.Series     `cbor:"8,keyasint,omitempty"`
	Episodes    []usage.Episode    `cbor:"9,keyasint,omitempty"`
	Feed        events.Stored      `cbor:"10,keyasint,omitzero"`
	Requests    []messages.Request `cbor:"11,keyasint,omitempty"`
	Work        []work.Part        `cbor:"12,keyasint,omitempty"`
	// FenceFloor comes with Time, in the first chunk.
	FenceFloor uint64 `cbor:"13,keyasint,omitempty"`
}

type storedApplication struct {
	Name        string      `cbor:"1,keyasint"`
	LastFence   uint64      `cbor:"2,keyasint"`
	LastUser    uint64      `cbor:"3,keyasint"`
	LastArrival uint64      `cbor:"4,keyasint,omitempty"`
	Usage       usage.Clock `cbor:"5,keyasint,omitzero"`
	LastRequest uint64      `cbor:"6,keyasint,omitempty"`
}

type storedUser struct {
	Name     string   `cbor:"1,keyasint"`
	Number   uint64   `cbor:"2,keyasint"`
	Initial  Wall     `cbor:"3,keyasint"`
	Activity Wall     `cbor:"4,keyasint"`
	Begun    bool     `cbor:"5,keyasint,omitempty"`
	Session  idleness `cbor:"6,keyasint,omitzero"`
	Token    string   `cbor:"7,keyasint,omitempty"`
}

// storedBinding names its user and resource by their place in the snapshot, from 1.
type storedBinding struct {
	User     slot        `cbor:"1,keyasint"`
	Resource slot        `cbor:"2,keyasint"`
	Fence    uint64      `cbor:"3,keyasint"`
	Seat     int32       `cbor:"4,keyasint,omitempty"`
	Initial  Wall        `cbor:"5,keyasint"`
	Update   Wall        `cbor:"6,keyasint"`
	ByAPI    bool        `cbor:"7,keyasint,omitempty"`
	Capacity int32       `cbor:"8,keyasint,omitempty"`
	Data     string      `cbor:"9,keyasint,omitempty"`
	Gate     *storedSeat `cbor:"10,keyasint,omitempty"`
	Waits    int         `cbor:"11,keyasint,omitempty"`
}

const (
	chunkBytes = 256 << 10
	// recordBytes is more than a stored record takes, apart from its text.
	recordBytes = 160
	rowBytes    = 66
)

// Snapshot returns the state as it is now. Any goroutine may read it later.
// Each chunk is only valid until the next.
func (s *State) Snapshot() iter.Seq[*Chunk] {
	now, fenceFloor := s.now, s.fenceFloor
	applications := make([]frozenApplication, len(s.applications))
	for i, a := range s.applications {
		history := a.usage.Freeze()
		applications[i] = frozenApplication{
			storedApplication{a.name, a.lastFence, a.lastUser, a.lastArrival, history.Clock, a.mail.LastID()},
			a.freeze(), history, a.feed.Freeze(), a.mail.Freeze(), a.work.Freeze(),
		}
	}
	return func(yield func(*Chunk) bool) {
		if !yield(&Chunk{Time: now, FenceFloor: fenceFloor}) {
			return
		}
		for i := range applications {
			a := &applications[i]
			w := chunker{chunk: Chunk{Application: &a.header}, yield: yield}
			if !w.write(a.leases) || !w.writeUsage(&a.history) || !w.writeFeed(&a.feed) || !w.writeHandover(a) || !w.flush() {
				return
			}
		}
	}
}

type frozenApplication struct {
	header   storedApplication
	leases   frozen
	history  usage.Frozen
	feed     events.Stored
	requests iter.Seq2[uint64, messages.Request]
	work     iter.Seq[work.Part]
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
		w.chunk.Users = append(w.chunk.Users, storedUser{u.name, u.number, u.initial, u.activity, u.begun, u.session, u.token()})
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
		stored := storedBinding{
			User: userPlace[b.user], Resource: poolPlace[b.pool], Fence: b.fence, Seat: b.seat,
			Initial: b.initial, Update: b.update,
			ByAPI: b.byAPI(), Capacity: b.capacity, Data: b.hold().data, Waits: b.hold().waits,
		}
		if b.gate != nil {
			stored.Gate = new(b.gate.stored())
			w.bytes += len(stored.Gate.Gate)
		}
		if w.chunk.Bindings = append(w.chunk.Bindings, stored); !w.grew(stored.Data) {
			return false
		}
	}
	for _, q := range f.queues.All() {
		stored := q.storedQueue
		stored.Resource = poolPlace[q.Resource]
		if w.chunk.Queues = append(w.chunk.Queues, stored); !w.grew("") {
			return false
		}
	}
	for _, waiter := range f.places.All() {
		stored := *waiter
		stored.Resource = poolPlace[waiter.Resource]
		w.bytes += len(stored.Gate)
		if w.chunk.Places = append(w.chunk.Places, stored); !w.grew(stored.User) {
			return false
		}
	}
	return true
}

func (w *chunker) writeUsage(history *usage.Frozen) bool {
	for _, s := range history.Series {
		w.bytes += rowBytes*(len(s.Fine)+len(s.Hours)+2) + len(s.Gate)
		if w.chunk.Series = append(w.chunk.Series, s); !w.grew(s.Resource) {
			return false
		}
	}
	for _, e := range history.Episodes() {
		w.bytes += len(e.Resource)
		if w.chunk.Episodes = append(w.chunk.Episodes, *e); !w.grew(e.User) {
			return false
		}
	}
	return true
}

func (w *chunker) writeHandover(a *frozenApplication) bool {
	for _, r := range a.requests {
		w.bytes += len(r.From) + len(r.To)
		if w.chunk.Requests = append(w.chunk.Requests, r); !w.grew(r.Text) {
			return false
		}
	}
	for part := range a.work {
		w.bytes += part.Bytes()
		if w.chunk.Work = append(w.chunk.Work, part); !w.grew("") {
			return false
		}
	}
	return true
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
