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
	// leastSkew is the skew of a store that is quick.
	leastSkew = 20 * time.Millisecond
)

// skewFor is how far a node's count may run ahead of a batch that it has just
// read. With none, the time that each batch spends on its way would never be
// counted. That way is an append, a rival's failed append and its read, so a slow
// store needs more. Activity is dated that much later, so that nobody goes early.
func skewFor(latency time.Duration) arcs.Time {
	return arcs.Time(min(max(4*latency, leastSkew), storeTimeout))
}

// count is a lease time and the uptime at which it held.
type count struct {
	time arcs.Time
	at   time.Duration
}

func (c count) by(uptime time.Duration) arcs.Time { return c.time + arcs.Time(uptime-c.at) }

// leaseClock turns the monotonic clock into lease time.
type leaseClock struct {
	// last is the count at the latest batch.
	last count
	// ceiling is no less than any other node's count.
	ceiling count
	// heard is the uptime at which that batch was known to be in the log.
	heard time.Duration
	// ticking says that a batch is expected every tickInterval.
	ticking bool
	// interrupted says that the log was out of service after the latest batch.
	interrupted bool
}

// read returns the lease time that a batch made at the given uptime would have.
func (c *leaseClock) read(uptime time.Duration) (now arcs.Time, outage bool) {
	if c.ticking && (c.interrupted || uptime-c.heard > outageGap) {
		return c.last.time, true
	}
	return c.last.by(uptime), false
}

// tickDue reports whether the time should be recorded again.
func (c *leaseClock) tickDue(uptime time.Duration) bool {
	return c.ticking && (c.interrupted || uptime-c.last.at >= tickInterval)
}

// loaded starts from a log whose latest batch is of unknown age.
func (c *leaseClock) loaded(s *arcs.State, uptime time.Duration) {
	*c = leaseClock{count{s.Now(), uptime}, count{s.Now() + arcs.Time(outageGap), uptime}, uptime, s.Counting(), true}
}

// wrote follows this engine's own batch, whose age it knows exactly. A slow write is
// no outage unless it took so long that the store counted as failing.
func (c *leaseClock) wrote(s *arcs.State, skew arcs.Time, stamped, uptime time.Duration) {
	*c = leaseClock{count{s.Now(), stamped}, count{s.Now() + skew, stamped}, uptime, s.Counting(), uptime-stamped >= storeTimeout}
}

// followed follows another node's batch.
func (c *leaseClock) followed(s *arcs.State, skew arcs.Time, uptime time.Duration) {
	now := min(max(c.last.by(uptime), s.Now()), s.Now()+skew)
	*c = leaseClock{count{now, uptime}, count{max(c.ceiling.by(uptime), s.Now()+skew), uptime}, uptime, s.Counting(), false}
}
