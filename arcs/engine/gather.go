package engine

import "time"

// Callers that were just answered often call again at once. A batch that left
// with the first of them would make the rest need another, and under load a
// write costs more than the calls in it. So the next batch waits for them,
// for about as long as serving them takes.
const (
	fewestGathered = 8
	gatherEach     = 50 * time.Microsecond
	longestGather  = 3 * time.Millisecond
)

// gathering is how many callers the next batch waits for, and until what uptime.
type gathering struct {
	callers int
	until   time.Duration
}

// expectCallers follows the answers to a batch.
func (e *Engine) expectCallers(answered []*group) {
	n := callersOf(answered) + callersOf(e.queue)
	e.gathering = gathering{}
	if n >= fewestGathered {
		// The last few may be slow, or gone.
		e.gathering = gathering{n * 3 / 4, e.uptime() + min(time.Duration(n)*gatherEach, longestGather)}
	}
}

// noteCaller counts one that has joined a group with a single call.
func (e *Engine) noteCaller(g *group) {
	g.callers++
	if g.callers == e.gathering.callers {
		e.nudge()
	}
}

// notBefore is the uptime until which the next batch waits, for its callers or its turn.
func (e *Engine) notBefore() time.Duration {
	if len(e.queue) > 1 || callersOf(e.queue) >= e.gathering.callers {
		return e.turn.resume
	}
	return max(e.turn.resume, e.gathering.until)
}

func callersOf(groups []*group) (n int) {
	for _, g := range groups {
		n += g.callers
	}
	return n
}
