package rules

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// idleness measures how long a session or a seat has been unused. The tags are its stored form.
type idleness struct {
	// Since is when the idleness begins. It may lie ahead, because one record of a
	// gate's traffic covers a whole window.
	Since     clock.Time `cbor:"1,keyasint,omitempty"`
	Threshold float64    `cbor:"2,keyasint,omitempty"`
	// Excused says that an outage has restarted the count since the last activity.
	Excused bool `cbor:"3,keyasint,omitempty"`
}

// deadline is the last instant at which the holder is current.
func (i idleness) deadline() clock.Time {
	length := clock.Span(i.Threshold)
	if length == clock.Never {
		return clock.Never
	}
	return i.Since + length
}

// halfway is when half the threshold has passed.
func (i idleness) halfway() clock.Time {
	if deadline := i.deadline(); deadline != clock.Never {
		return deadline - clock.Span(i.Threshold)/2
	}
	return clock.Never
}

// activeThrough records activity up to a time, plus the skew between nodes. It adds
// no more skew than the threshold itself, so that a tiny threshold stays tiny.
func (i *idleness) activeThrough(t, skew clock.Time) {
	i.Since, i.Excused = max(i.Since, t+min(skew, max(clock.Span(i.Threshold), 0))), false
}

// excuseOutage gives a current holder a full threshold again, since its activity
// could not be recorded during the outage. A holder is excused only once until it
// is next active, so that a server that keeps restarting still frees seats.
func (i *idleness) excuseOutage(now clock.Time) {
	if deadline := i.deadline(); !i.Excused && deadline >= now && deadline != clock.Never {
		i.Since, i.Excused = max(i.Since, now), true
	}
}

// Replay depends on these values.
const (
	// The docs promise that a seat is overdue at most 5% of its threshold late. A window
	// of 4% leaves the rest for the commit.
	windowsPerThreshold = 25
	// longestWindow keeps the time of activity that Info shows recent.
	longestWindow = clock.Time(30 * time.Second)
)

// window is how long after a record of traffic further requests need no record.
func window(threshold float64) clock.Time {
	return min(clock.Span(threshold)/windowsPerThreshold, longestWindow)
}
