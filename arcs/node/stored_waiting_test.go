package node_test

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// useWaitingRoom leaves a seat under a rate, and a queue before its opening. Their lots
// put the waiters in another order than that of their arrival.
func (a author) useWaitingRoom() {
	const hour, farFuture = clock.Time(time.Hour), 4e12
	policy := rules.Policy{KeepPlace: hour, PerAddress: 1, Admit: 2, Span: hour}
	visitor := func(user string, address uint64, lot uint32, thereFor clock.Time) arcs.Command {
		c := atGate(arcs.Enter, user, "shop")
		c.Policy, c.Address, c.Lot, c.ThereFor = new(policy), address, lot, thereFor
		return c
	}
	a.expect(rules.Success, visitor("buyer", 1, 0, hour))
	// Neither of these is due back soon, so the first passes on its turn of the rate.
	for _, user := range []string{"awaited", "next"} {
		a.expect(rules.Refused, changed(visitor(user, 0, 0, hour), func(c *arcs.Command) { c.Resource, c.Gate, c.Capacity = "stall", "stall", 0 }))
	}
	a.expect(rules.Success, changed(atGate(arcs.Resize, "", "stall"), func(c *arcs.Command) { c.Gate, c.Capacity = "stall", 2 }))
	policy.Opens = farFuture
	a.expect(rules.Refused, visitor("greedy", 1, 1, hour), visitor("unlucky", 2, 9, hour), visitor("lucky", 3, 5, hour), visitor("asleep", 4, 2, hour),
		changed(visitor("", 0, 0, 0), func(c *arcs.Command) {
			c.Op, c.Roll = arcs.KeepPlaces, &arcs.Roll{Users: []string{"asleep"}, Seconds: []uint16{1}}
		}))
	time.Sleep(12 * time.Second)
}
