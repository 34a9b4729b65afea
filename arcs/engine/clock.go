package engine

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

const (
	// tickInterval is how often a batch records the time while anyone is current.
	tickInterval = time.Second
	// outageGap is the silence between such batches that counts as an outage.
	outageGap = 3 * time.Second
)

// leaseClock turns the monotonic clock into lease time.
type leaseClock struct {
	// last is the lease time of the latest batch, and lastAt its uptime.
	last   arcs.Time
	lastAt time.Duration
	// ticking says that a batch is expected every tickInterval.
	ticking bool
	// restarted says that the latest batch is an earlier process's.
	restarted bool
}

// read returns the lease time that a batch made at the given uptime would have.
func (c *leaseClock) read(uptime time.Duration) (now arcs.Time, outage bool) {
	gap := uptime - c.lastAt
	if c.ticking && (c.restarted || gap > outageGap) {
		return c.last, true
	}
	return c.last + arcs.Time(gap), false
}

// tickDue reports whether the time should be recorded again.
func (c *leaseClock) tickDue(uptime time.Duration) bool {
	return c.restarted || uptime-c.lastAt >= tickInterval
}
