package queue

import (
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

// Addresses counts what each address has in each pool. It follows from the seats and
// places, so it is not stored. The address 0 is never counted.
type Addresses map[poolAddress]share

type poolAddress struct {
	pool    paged.Ref
	address uint64
}

// share leaves out the places that are Surplus.
type share struct {
	seats, places int32
	// deadline is the latest that any seat has had since the address last had none. It can
	// differ between nodes, so no command may depend on it.
	deadline clock.Time
}

// CountSeat adds to the seats that were taken from an address, and notes that seat's deadline.
func (a Addresses) CountSeat(pool paged.Ref, address uint64, change int32, deadline clock.Time) {
	a.add(poolAddress{pool, address}, share{seats: change, deadline: deadline})
}

// HasCurrentSeat reports whether a seat that was taken from the address is in use.
func (a Addresses) HasCurrentSeat(pool paged.Ref, address uint64, now clock.Time) bool {
	has := a[poolAddress{pool, address}]
	return has.seats > 0 && has.deadline >= now
}

// hasItsShare reports whether a further place from the address would be Surplus.
func (a Addresses) hasItsShare(pool paged.Ref, address uint64, policy Policy) bool {
	has := a[poolAddress{pool, address}]
	return policy.PerAddress > 0 && has.seats+has.places >= policy.PerAddress
}

func (a Addresses) countPlace(p *Place, change int32) {
	if !p.Surplus {
		a.add(poolAddress{p.Pool, p.Address}, share{places: change})
	}
}

func (a Addresses) add(key poolAddress, change share) {
	if key.address == 0 {
		return
	}
	had := a[key]
	sum := share{seats: had.seats + change.seats, places: had.places + change.places}
	if sum.seats > 0 {
		sum.deadline = max(had.deadline, change.deadline)
	}
	if sum == (share{}) {
		delete(a, key)
	} else {
		a[key] = sum
	}
}
