package arcs

import (
	"math"
	"time"
)

// Time is lease time: the nanoseconds for which the log has been in service.
// It stands still in an outage, and owes nothing to the wall clock.
type Time int64

// Never is the deadline of a holder that has no threshold.
const Never Time = math.MaxInt64

// Wall is a wall-clock time in Unix milliseconds. No lease depends on it.
type Wall int64

// Time converts w, in UTC.
func (w Wall) Time() time.Time { return time.UnixMilli(int64(w)).UTC() }

// FenceFloor is w in microseconds.
func (w Wall) FenceFloor() uint64 { return uint64(max(w, 0)) * 1000 }

// Moment is when the commands of one batch happen. The tags are its stored form.
type Moment struct {
	Time Time `cbor:"1,keyasint"`
	Wall Wall `cbor:"2,keyasint"`
	// Outage says that the log was out of service just before.
	Outage bool `cbor:"3,keyasint,omitempty"`
	// Skew is how far ahead another node's count of lease time may be. Activity is
	// dated that much later.
	Skew Time `cbor:"4,keyasint,omitempty"`
	// FenceFloor is a number that this batch's fences, and all later ones, are above.
	FenceFloor uint64 `cbor:"5,keyasint,omitempty"`
}

// endlessSeconds, 126 years, is the threshold from which adding could overflow.
const endlessSeconds = 4e9

// idleness measures how long a session or a gate's binding has been unused.
type idleness struct {
	// Since may lie ahead: a gate vouches for a short window at a time.
	Since     Time    `cbor:"1,keyasint,omitempty"`
	Threshold float64 `cbor:"2,keyasint,omitempty"`
	// Graced says that an outage has restarted the count since the last activity.
	Graced bool `cbor:"3,keyasint,omitempty"`
}

// span converts a threshold to nanoseconds. One too small to measure is
// negative, and so has always passed.
func span(threshold float64) Time {
	switch {
	case threshold == 0 || threshold >= endlessSeconds:
		return Never
	case threshold < 1e-9:
		return -1
	}
	return Time(math.Round(threshold * 1e9))
}

// deadline is the last instant at which the holder is current.
func (i idleness) deadline() Time {
	length := span(i.Threshold)
	if length == Never {
		return Never
	}
	return i.Since + length
}

// halfway is when half the threshold has passed.
func (i idleness) halfway() Time {
	if deadline := i.deadline(); deadline != Never {
		return deadline - span(i.Threshold)/2
	}
	return Never
}

// activeThrough records activity. The skew that it allows for never more than
// doubles a threshold, so a tiny one stays tiny.
func (i *idleness) activeThrough(t, skew Time) {
	i.Since, i.Graced = max(i.Since, t+min(skew, max(span(i.Threshold), 0))), false
}

// excuseOutage gives a current holder a full threshold again, once for each
// silence, so that a server that keeps restarting still frees seats.
func (i *idleness) excuseOutage(now Time) {
	if deadline := i.deadline(); !i.Graced && deadline >= now && deadline != Never {
		i.Since, i.Graced = max(i.Since, now), true
	}
}

// window is how far ahead one record of traffic vouches for a holder. A 25th
// of the threshold leaves room for the commit within the promised 5%, and the
// bound keeps the activity that Info shows recent.
func window(threshold float64) Time {
	return min(span(threshold)/25, Time(30*time.Second))
}
