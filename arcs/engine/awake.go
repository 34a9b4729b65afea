package engine

import "time"

// shortestSleep is the least by which the wall clock must jump ahead to count as a suspension.
const shortestSleep = 100 * time.Millisecond

// wallLead is how far the wall clock is ahead of the monotonic one.
func (e *Engine) wallLead() int64 { return e.options.Wall().UnixNano() - int64(e.uptime()) }

// mayHaveSlept reports whether the machine may have been suspended since this node
// last caught up with the log. The monotonic clock stands still meanwhile, so only
// a jump of the wall clock shows that the other nodes have gone on.
func (e *Engine) mayHaveSlept() bool {
	return e.shared && e.wallLead()-e.knownWallLead.Load() > int64(shortestSleep)
}
