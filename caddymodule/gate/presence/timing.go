package presence

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

const (
	// LockGrace is how long a lock stays current after its last page has gone.
	LockGrace = 5 * time.Second
	// PoolGrace is the same for a seat in a pool.
	PoolGrace = 30 * time.Second

	longestWarning = time.Minute
	// checksPerWarning is how often a page asks while its seat is near its end.
	checksPerWarning = 4
	quickest         = 250 * time.Millisecond
	slowestPace      = 15 * time.Second
)

func span(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// Pace is the least time between two reports of input, which is short beside the threshold.
func Pace(terms rules.Terms) time.Duration {
	if terms.Threshold == 0 {
		return slowestPace
	}
	return min(max(span(terms.Threshold)/10, quickest), slowestPace)
}

// Plan says whether a holder must be warned, and when its page should ask again. A page
// holds no connection, so it asks shortly before its seat could go. If nobody wants the
// seat by then, it falls silent, which is a check of 0.
func Plan(risk rules.Risk, terms rules.Terms) (warn bool, check time.Duration) {
	lead := min(span(terms.Threshold)/2, longestWarning)
	if risk.Reason == rules.ReasonMaxHold {
		lead = min(span(terms.MaxHold)/2, longestWarning)
	}
	step := max(lead/checksPerWarning, quickest)
	switch {
	case risk.Reason == "":
		return false, 0
	case risk.Left > lead:
		return false, risk.Left - lead + quickest/5
	case risk.Left > 0:
		return risk.Wanted, min(step, risk.Left+quickest)
	case risk.Wanted:
		// The waiter is on its way in, and the longer that takes, the less likely it is.
		return true, min(max(-risk.Left, quickest), max(step, slowestPace))
	}
	return false, 0
}
