package engine

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// fenceClock numbers a cluster's fences by the microsecond. A shared store can lose its
// latest batches in a failover, and no node can know which fences were in them. But no
// log grants a million leases a second, so the time in microseconds is above them all.
//
// It runs on from the highest floor that the node has seen, since another node's
// wall clock may be ahead of this one's.
type fenceClock struct {
	floor uint64
	at    time.Duration
}

func (c *fenceClock) saw(floor uint64, uptime time.Duration) {
	if floor > c.by(uptime) {
		*c = fenceClock{floor, uptime}
	}
}

func (c *fenceClock) by(uptime time.Duration) uint64 {
	return c.floor + uint64((uptime - c.at).Microseconds())
}

func (c *fenceClock) read(uptime time.Duration, wall clock.Wall) uint64 {
	return max(c.by(uptime), wall.FenceFloor())
}
