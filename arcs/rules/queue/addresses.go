package queue

import "github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"

// Addresses counts what each address has in each pool: its seats, and those of its places
// that are not Surplus. It follows from the seats and places, so it is not stored.
type Addresses map[poolAddress]int32

type poolAddress struct {
	pool    paged.Ref
	address uint64
}

// Count adds to what an address has. The address 0 is never counted.
func (a Addresses) Count(pool paged.Ref, address uint64, change int32) {
	if address == 0 {
		return
	}
	key := poolAddress{pool, address}
	if a[key] += change; a[key] == 0 {
		delete(a, key)
	}
}

// hasItsShare reports whether a further place from the address would be Surplus.
func (a Addresses) hasItsShare(pool paged.Ref, address uint64, policy Policy) bool {
	return policy.PerAddress > 0 && a[poolAddress{pool, address}] >= policy.PerAddress
}

func (a Addresses) countPlace(p *Place, change int32) {
	if !p.Surplus {
		a.Count(p.Pool, p.Address, change)
	}
}
