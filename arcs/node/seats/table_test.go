package seats

import (
	"hash/maphash"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

func TestSeatsWithOneHashAreToldApart(t *testing.T) {
	named := func(user string) *seat {
		s := &seat{user: user, resource: "seats"}
		s.terms.Store(&sharedTerms{application: "app"})
		return s
	}
	// No two keys are known to collide, so the other seat is put under this one's hash by hand.
	wanted, other := named("ann"), named("ben")
	hash := maphash.Comparable(seed, wanted.key())
	for _, wantedFirst := range []bool{true, false} {
		seats := table{byHash: map[uint64]*seat{}}
		if other.sameHash = nil; wantedFirst {
			seats.byHash[hash] = other
			seats.add(wanted)
		} else {
			seats.add(wanted)
			other.sameHash, seats.byHash[hash] = wanted, other
		}
		if seats.find(wanted.key()) != wanted {
			t.Error("the seat was not found")
		}
		seats.remove(wanted)
		var left []*seat
		seats.each(engine.Tx{}, func(s *seat) { left = append(left, s) })
		if seats.find(wanted.key()) != nil || len(left) != 1 || left[0] != other {
			t.Errorf("%d seats are left, want only the other", len(left))
		}
	}
}
