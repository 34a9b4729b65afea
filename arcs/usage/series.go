package usage

import (
	"cmp"
	"slices"
	"time"
)

const (
	// FineStep is the length of the rows of the last two days.
	FineStep = 5 * time.Minute
	// The history reaches back hourlySpan in rows of an hour, and fineSpan in rows of FineStep. Replay
	// depends on these values.
	hourlySpan = 397 * 24 * time.Hour
	fineSpan   = 48 * time.Hour
	maxHours   = int(hourlySpan / time.Hour)
	maxFine    = int(fineSpan / FineStep)
)

// minute counts from the Unix epoch.
type minute int32

func (m minute) floor(step time.Duration) minute { return m - m%minute(step/time.Minute) }
func (m minute) time() time.Time                 { return time.Unix(int64(m)*60, 0).UTC() }

// bucket is one pool's figures for one stretch of time. The tags are its stored form.
type bucket struct {
	Start    minute `cbor:"1,keyasint,omitempty"`
	Peak     int32  `cbor:"2,keyasint,omitempty"`
	Demand   int32  `cbor:"3,keyasint,omitempty"`
	Capacity int32  `cbor:"4,keyasint,omitempty"`
	Refused  uint32 `cbor:"5,keyasint,omitempty"`
	Waits    uint32 `cbor:"6,keyasint,omitempty"`
	Passed   uint32 `cbor:"10,keyasint,omitempty"`
	// These are in milliseconds.
	Full        uint32 `cbor:"7,keyasint,omitempty"`
	LongestWait uint32 `cbor:"8,keyasint,omitempty"`
	Waited      uint64 `cbor:"9,keyasint,omitempty"`
}

func (b *bucket) used() bool { return b.Demand > 0 || b.Refused > 0 || b.Waits > 0 }

// add merges a later bucket.
func (b *bucket) add(later *bucket) {
	b.Peak, b.Demand, b.Capacity = max(b.Peak, later.Peak), max(b.Demand, later.Demand), later.Capacity
	b.Refused += later.Refused
	b.Passed += later.Passed
	b.Waits += later.Waits
	b.Full += later.Full
	b.LongestWait = max(b.LongestWait, later.LongestWait)
	b.Waited += later.Waited
}

// cover merges a bucket that may count the very same people, so it takes the higher of each figure
// instead of the sum.
func (b *bucket) cover(other *bucket) {
	b.Peak, b.Demand, b.Capacity = max(b.Peak, other.Peak), max(b.Demand, other.Demand), other.Capacity
	b.Refused, b.Passed, b.Waits = max(b.Refused, other.Refused), max(b.Passed, other.Passed), max(b.Waits, other.Waits)
	b.Full, b.LongestWait, b.Waited = max(b.Full, other.Full), max(b.LongestWait, other.LongestWait), max(b.Waited, other.Waited)
}

// merged returns one bucket for each step, in order. It sorts them first, since a wall clock that
// was set back repeats some.
func merged(buckets []bucket, step time.Duration, merge func(into, later *bucket)) (steps []bucket) {
	for _, b := range slices.SortedStableFunc(slices.Values(buckets), func(a, b bucket) int { return cmp.Compare(a.Start, b.Start) }) {
		if start := b.Start.floor(step); len(steps) == 0 || steps[len(steps)-1].Start != start {
			steps = append(steps, bucket{Start: start})
		}
		merge(&steps[len(steps)-1], &b)
	}
	return steps
}

// Series is the history of one pool. The tags are its stored form.
type Series struct {
	Resource string `cbor:"1,keyasint"`
	// Gate is the resource as its gate writes it, or empty if the API named it first.
	Gate string `cbor:"2,keyasint,omitempty"`
	// Rest says that the series stands for all the pools of its Gate that have none of their own. It
	// does not count how long they were full, and its peak is that of the busiest one.
	Rest bool `cbor:"3,keyasint,omitempty"`
	// Lock says that the pool had one seat when it was first met.
	Lock bool `cbor:"4,keyasint,omitempty"`
	// Capacity is the one that the latest caller was held to.
	Capacity int32 `cbor:"5,keyasint,omitempty"`
	// Level is the number of current holders when they were last counted.
	Level int32 `cbor:"6,keyasint,omitempty"`
	// While the pool is Full, FullSince is the time up to which that has been added to Open.
	Full      bool          `cbor:"7,keyasint,omitempty"`
	FullSince time.Duration `cbor:"8,keyasint,omitempty"`
	LastUsed  time.Duration `cbor:"9,keyasint,omitempty"`
	// Open is the bucket that is still being counted, and OpenHour sums the closed buckets of the same
	// hour.
	Open     bucket `cbor:"10,keyasint,omitzero"`
	OpenHour bucket `cbor:"11,keyasint,omitzero"`
	// Fine and Hours are only added to and cut at the front, so copies can share them.
	Fine  []bucket `cbor:"12,keyasint,omitempty"`
	Hours []bucket `cbor:"13,keyasint,omitempty"`

	// wanting counts the units of the people who were refused and still count as demand.
	wanting int32
	// fullThrough is a time until which the pool is certain to stay full, so that most batches need
	// not count its holders.
	fullThrough time.Duration
}

// Observe records the number of current holders.
func (s *Series) Observe(level int, now time.Duration) {
	s.Level, s.fullThrough = int32(level), 0
	s.Open.Peak, s.Open.Capacity = max(s.Open.Peak, s.Level), s.Capacity
	if s.Rest {
		s.Open.Demand = s.Open.Peak
		return
	}
	s.Open.Demand = max(s.Open.Demand, s.Level+s.wanting)
	if full := level >= s.fullAt(); full && !s.Full {
		s.Full, s.FullSince = true, now
	} else if !full && s.Full {
		s.endFull(now)
	}
}

// fullAt is the number of holders that fills the pool. An empty one is never full.
func (s *Series) fullAt() int { return int(max(s.Capacity, 1)) }

// countFull adds the time for which the pool has been full. It counts whole milliseconds, and
// leaves the rest for next time.
func (s *Series) countFull(until time.Duration) {
	if length := (until - s.FullSince).Truncate(time.Millisecond); s.Full && length > 0 {
		s.Open.Full += uint32(length.Milliseconds())
		s.FullSince += length
	}
}

func (s *Series) endFull(at time.Duration) {
	s.countFull(at)
	s.Full, s.FullSince = false, 0
}

// Served records the wait of someone who got a seat from the queue.
func (s *Series) Served(waited time.Duration) {
	milliseconds := uint32(min(waited, 30*24*time.Hour).Milliseconds())
	s.Open.Waits++
	s.Open.Waited += uint64(milliseconds)
	s.Open.LongestWait = max(s.Open.LongestWait, milliseconds)
}

// roll closes the open bucket and opens one that starts at next.
func (s *Series) roll(at time.Duration, next minute) {
	s.countFull(at)
	if s.Open.used() {
		s.LastUsed = at
		s.Fine = keepLast(append(s.Fine, s.Open), maxFine)
		s.OpenHour.Start = s.Open.Start.floor(time.Hour)
		s.OpenHour.add(&s.Open)
	}
	if s.OpenHour.used() && s.OpenHour.Start != next.floor(time.Hour) {
		s.Hours = keepLast(append(s.Hours, s.OpenHour), maxHours)
		s.OpenHour = bucket{}
	}
	s.Open = bucket{Start: next}
}

// keepLast trims by count and not by date, so a wrong clock cannot wipe the history.
func keepLast(buckets []bucket, n int) []bucket { return buckets[max(len(buckets)-n, 0):] }
