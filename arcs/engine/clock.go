package engine

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

const (
	// tickInterval is how often a batch records the time while anyone is current.
	tickInterval = time.Second
	// outageGap is the silence between such batches that counts as an outage.
	outageGap = 3 * time.Second
	// leastSkew is the skew of a store that is quick.
	leastSkew = 20 * time.Millisecond
)

// skewFor is how far a node's lease time may be ahead of a batch that it has just read.
// A batch is old by the time it arrives, and if nodes set their clocks back to it, lease
// time would run slow. It arrives after an append, a rival's failed append and that
// rival's read, so the allowance grows with the store's latency.
func skewFor(latency time.Duration) clock.Time {
	return clock.Time(min(max(4*latency, leastSkew), storeTimeout))
}

// timeAt is a lease time, and the uptime at which it held.
type timeAt struct {
	time clock.Time
	at   time.Duration
}

// by returns the lease time at a later uptime.
func (t timeAt) by(uptime time.Duration) clock.Time { return t.time + clock.Time(uptime-t.at) }

// leaseClock turns the monotonic clock into lease time.
type leaseClock struct {
	// last is this node's lease time as of the latest batch.
	last timeAt
	// ceiling is at or ahead of every other node's lease time.
	ceiling timeAt
	// heard is the uptime at which the latest batch was known to be in the log.
	heard time.Duration
	// ticking says that a batch is expected every tickInterval.
	ticking bool
	// interrupted says that the log was out of service after the latest batch.
	interrupted bool
}

// read returns the lease time of a batch that is made at the given uptime. After an outage
// that is the time of the latest batch, so that the outage counts as nobody's idleness.
func (c *leaseClock) read(uptime time.Duration) (now clock.Time, outage bool) {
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
	*c = leaseClock{
		last: timeAt{s.Now(), uptime}, ceiling: timeAt{s.Now() + clock.Time(outageGap), uptime},
		heard: uptime, ticking: s.TimeMatters(), interrupted: true,
	}
}

// wrote follows this engine's own batch, whose age it knows exactly. A slow write is not an
// outage, unless it took so long that the store counted as failing.
func (c *leaseClock) wrote(s *arcs.State, skew clock.Time, dated, uptime time.Duration) {
	*c = leaseClock{
		last: timeAt{s.Now(), dated}, ceiling: timeAt{s.Now() + skew, dated},
		heard: uptime, ticking: s.TimeMatters(), interrupted: uptime-dated >= storeTimeout,
	}
}

// followed follows another node's batch. This node keeps its own time, as far as that is
// between the batch's time and the skew after it.
func (c *leaseClock) followed(s *arcs.State, skew clock.Time, uptime time.Duration) {
	now := min(max(c.last.by(uptime), s.Now()), s.Now()+skew)
	*c = leaseClock{
		last: timeAt{now, uptime}, ceiling: timeAt{max(c.ceiling.by(uptime), s.Now()+skew), uptime},
		heard: uptime, ticking: s.TimeMatters(),
	}
}
