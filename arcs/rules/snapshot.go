package rules

import (
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

// Stored is some of an application's records, in one part of a snapshot. A record names
// a user or a resource by its position among those of the whole application, counted
// from 1. The tags here and below are the stored form.
type Stored struct {
	Users     []storedUser   `cbor:"3,keyasint,omitempty"`
	Resources []string       `cbor:"4,keyasint,omitempty"`
	Leases    []storedLease  `cbor:"5,keyasint,omitempty"`
	Queues    []queue.Header `cbor:"6,keyasint,omitempty"`
	Places    []queue.Place  `cbor:"7,keyasint,omitempty"`
	Rates     []rate         `cbor:"32,keyasint,omitempty"`
}

// Counts returns the sizes of these records.
func (s *Stored) Counts() Counts {
	return Counts{len(s.Users), len(s.Leases), len(s.Resources), len(s.Places)}
}

// Counters are the last numbers that an application has given out.
type Counters struct {
	LastFence   uint64 `cbor:"2,keyasint"`
	LastUser    uint64 `cbor:"3,keyasint"`
	LastArrival uint64 `cbor:"4,keyasint,omitempty"`
	// ExcusedUntil is the time until which no waiter is set away, after an outage.
	ExcusedUntil clock.Time `cbor:"32,keyasint,omitempty"`
}

type storedUser struct {
	Name     string     `cbor:"1,keyasint"`
	Number   uint64     `cbor:"2,keyasint"`
	Initial  clock.Wall `cbor:"3,keyasint"`
	Activity clock.Wall `cbor:"4,keyasint"`
	Begun    bool       `cbor:"5,keyasint,omitempty"`
	Session  idleness   `cbor:"6,keyasint,omitzero"`
	Token    string     `cbor:"7,keyasint,omitempty"`
}

type storedLease struct {
	User       ref         `cbor:"1,keyasint"`
	Resource   ref         `cbor:"2,keyasint"`
	Fence      uint64      `cbor:"3,keyasint"`
	SeatNumber int32       `cbor:"4,keyasint,omitempty"`
	Initial    clock.Wall  `cbor:"5,keyasint"`
	Update     clock.Wall  `cbor:"6,keyasint"`
	Bound      bool        `cbor:"7,keyasint,omitempty"`
	Capacity   int32       `cbor:"8,keyasint,omitempty"`
	Data       string      `cbor:"9,keyasint,omitempty"`
	Seat       *storedSeat `cbor:"10,keyasint,omitempty"`
	Waits      int         `cbor:"11,keyasint,omitempty"`
	ExtraSeats []int32     `cbor:"46,keyasint,omitempty"`
}

type storedSeat struct {
	Gate     string        `cbor:"1,keyasint,omitempty"`
	Capacity int32         `cbor:"2,keyasint,omitempty"`
	Traffic  idleness      `cbor:"3,keyasint,omitzero"`
	Taken    clock.Time    `cbor:"4,keyasint,omitempty"`
	Seen     clock.Time    `cbor:"5,keyasint,omitempty"`
	MaxHold  float64       `cbor:"6,keyasint,omitempty"`
	Nodes    *servingNodes `cbor:"7,keyasint,omitempty"`
	Address  uint64        `cbor:"32,keyasint,omitempty"`
	Pages    *openPages    `cbor:"24,keyasint,omitempty"`
}

func (s *seat) stored() *storedSeat {
	return &storedSeat{s.terms.Gate, s.terms.Capacity, s.traffic, s.taken, s.seen, s.terms.MaxHold, s.nodes, s.address, s.pages}
}

func (s *storedSeat) restored(gs *gates) seat {
	terms := Terms{Gate: s.Gate, Threshold: s.Traffic.Threshold, Capacity: s.Capacity, MaxHold: s.MaxHold}
	return seat{gs.share(terms), s.Traffic, s.Taken, s.Seen, s.Nodes, s.Address, s.Pages}
}

// Frozen is an application's records at one instant. Any goroutine may read it later.
// The lists and sets that the records point to go on changing, so it never reads those.
type Frozen struct {
	Counters
	users  paged.View[user]
	leases paged.View[lease]
	pools  paged.View[pool]
	queues queue.Frozen
	rates  paged.View[rate]
}

// Freeze returns the records as they are now. It copies almost nothing.
func (ls *Leases) Freeze() Frozen {
	queues := ls.queues.Freeze()
	counters := Counters{ls.lastFence, ls.lastUser, queues.LastArrival, queues.ExcusedUntil}
	return Frozen{counters, ls.users.Freeze(), ls.leases.Freeze(), ls.pools.Freeze(), queues, ls.rates.table.Freeze()}
}

// maxNumberBytes is the most that a seat number takes in its stored form.
const maxNumberBytes = 5

// Store appends the records to into, one by one. After each it calls added with the
// size of the record's text. That may empty into, or return false to stop.
func (f Frozen) Store(into *Stored, added func(textBytes int) bool) bool {
	userPosition, poolPosition := make([]ref, f.users.Span()), make([]ref, f.pools.Span())
	var users, pools ref
	for userRef, u := range f.users.All() {
		users++
		userPosition[userRef] = users
		into.Users = append(into.Users, storedUser{u.name, u.number, u.initial, u.activity, u.begun, u.session, u.token()})
		if !added(len(u.name)) {
			return false
		}
	}
	for poolRef, p := range f.pools.All() {
		pools++
		poolPosition[poolRef] = pools
		if into.Resources = append(into.Resources, p.name); !added(len(p.name)) {
			return false
		}
	}
	for _, l := range f.leases.All() {
		b := l.bindingOrPlain()
		stored, textBytes := storedLease{
			User: userPosition[l.user], Resource: poolPosition[l.pool], Fence: l.fence, SeatNumber: l.seatNumber,
			Initial: l.initial, Update: l.update, Bound: l.isBound(), Capacity: l.capacity, Data: b.data, Waits: b.waits,
			ExtraSeats: b.extraSeats(),
		}, len(b.data)+maxNumberBytes*len(b.extraSeats())
		if l.seat != nil {
			stored.Seat = l.seat.stored()
			textBytes += len(stored.Seat.Gate) + storedPageBytes*len(l.seat.openPages().IDs)
		}
		if into.Leases = append(into.Leases, stored); !added(textBytes) {
			return false
		}
	}
	for header := range f.queues.Headers() {
		header.Pool = poolPosition[header.Pool]
		if into.Queues = append(into.Queues, header); !added(0) {
			return false
		}
	}
	for _, place := range f.queues.Places() {
		stored := *place
		stored.Pool = poolPosition[place.Pool]
		if into.Places = append(into.Places, stored); !added(len(stored.Gate) + len(stored.User)) {
			return false
		}
	}
	for _, r := range f.rates.All() {
		const timeBytes = 9
		if into.Rates = append(into.Rates, *r); !added(len(r.Resource) + timeBytes*len(r.Grants)) {
			return false
		}
	}
	return true
}
