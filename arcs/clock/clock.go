// Package clock has the two kinds of time that the leases use. It reads no clock
// itself: the log engine dates each batch, and everything else is told the time.
//
// Lease time decides who is overdue. Wall time is for showing to people.
package clock

import (
	"fmt"
	"math"
	"time"
)

// Time is lease time: the nanoseconds for which the log has been in service.
// It stands still during an outage, and does not depend on the wall clock.
type Time int64

// Never is the deadline of a holder that has no threshold.
const Never Time = math.MaxInt64

// endlessSeconds is 126 years. A longer threshold counts as never, because adding
// it to a time could overflow. Replay depends on this value.
const endlessSeconds = 4e9

// Span converts a threshold in seconds to lease time, and 0 to Never. A threshold
// that is too small to measure becomes negative, so that it has always passed.
func Span(seconds float64) Time {
	switch {
	case seconds == 0 || seconds >= endlessSeconds:
		return Never
	case seconds < 1e-9:
		return -1
	}
	return Time(math.Round(seconds * 1e9))
}

// Wall is a wall-clock time in Unix milliseconds.
type Wall int64

// Time converts w, in UTC.
func (w Wall) Time() time.Time { return time.UnixMilli(int64(w)).UTC() }

// FenceFloor is w in microseconds. No log grants a million leases a second, so
// this is above every fence that was given out before w.
func (w Wall) FenceFloor() uint64 { return uint64(max(w, 0)) * 1000 }

// Moment is when the commands of one batch happen. The tags are its stored form.
type Moment struct {
	Time Time `cbor:"1,keyasint"`
	Wall Wall `cbor:"2,keyasint"`
	// Outage says that the log was out of service just before this batch.
	Outage bool `cbor:"3,keyasint,omitempty"`
	// Skew is how far another node's lease time may be ahead of the writer's.
	// Activity is dated that much later, so that no node finds a holder overdue early.
	Skew Time `cbor:"4,keyasint,omitempty"`
	// FenceFloor is a number that this batch's fences, and all later ones, are above.
	FenceFloor uint64 `cbor:"5,keyasint,omitempty"`
}

// No real store reaches these values, and sums would overflow not far past them.
const (
	latestTime Time = 4.6e18 // 145 years of service
	latestWall Wall = 1e14   // the year 5138
	// HighestCounter bounds fences and the other numbers that only rise.
	HighestCounter = 4e18
)

// Check says why a stored moment cannot be one that an engine wrote.
func (m Moment) Check() error {
	if m.Time < 0 || m.Time > latestTime || m.Wall > latestWall || m.Wall < -latestWall {
		return fmt.Errorf("the lease time %d or the wall time %d is out of range", m.Time, m.Wall)
	}
	if m.FenceFloor > HighestCounter {
		return fmt.Errorf("the counter %d is out of range", m.FenceFloor)
	}
	return nil
}
