package queue

import "github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"

// Addresses counts what each address has in each pool. It follows from the seats and
// places, so it is not stored. The address 0 is never counted.
type Addresses map[poolAddress]share

type poolAddress struct {
	pool    paged.Ref
	address uint64
}

// share leaves out the places that are Surplus.
type share struct{ seats, places int32 }

// CountSeat adds to the seats that were taken from an address.
func (a Addresses) CountSeat(pool paged.Ref, address uint64, change int32) {
	a.add(poolAddress{pool, address}, share{seats: change})
}

// HasSeat reports whether any of a pool's seats was taken from the address.
func (a Addresses) HasSeat(pool paged.Ref, address uint64) bool {
	return a[poolAddress{pool, address}].seats > 0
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
	if sum := (share{a[key].seats + change.seats, a[key].places + change.places}); sum == (share{}) {
		delete(a, key)
	} else {
		a[key] = sum
	}
}
