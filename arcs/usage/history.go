// Package usage keeps the history of how much each pool was used and wanted. It is part of the
// deterministic state, so every node has the same history, and snapshots hold it. Its durations
// are lease time.
//
// A [Meter] hears from the lease rules' hooks, and keeps a [History] up to date. Call
// [Meter.Advance] at the start of each batch, and [Meter.Observe] after each command.
// [History.Reports] reads the result.
package usage

import (
	"slices"
	"strings"
	"time"
)

// Each gate, and the API, gets a series for this many pools. Any further pools share one. Locks
// are counted apart, so that many documents cannot crowd out a licence. Replay depends on these
// values.
const (
	MaxPools = 200
	MaxLocks = 20
)

// RestOfAPI names the series of the API's resources that have none of their own.
// A resource may have this name too: only Rest tells the two apart.
const RestOfAPI = "(other)"

// Pools is what a History needs to know of the holders. Times never go back.
type Pools interface {
	// Level counts a pool's current holders.
	Level(resource string, at time.Duration) int
	// FellBelow is for use just after Level. If that found fewer than n current holders, it returns
	// when there last were n. Otherwise it returns a time through which there will still be n, unless
	// the holders change.
	FellBelow(resource string, n int) time.Duration
}

// Clock is where a History stands in time. The tags are its stored form.
type Clock struct {
	Now time.Duration `cbor:"1,keyasint,omitempty"`
	// Wall is in Unix milliseconds.
	Wall int64 `cbor:"2,keyasint,omitempty"`
	// Start is when the buckets that are now open began.
	Start minute `cbor:"3,keyasint,omitempty"`
	// LastEpisode numbers the episodes of refusal.
	LastEpisode uint64 `cbor:"4,keyasint,omitempty"`
	// NextStepBack is the earliest time at which the history will follow the wall clock backwards
	// again.
	NextStepBack time.Duration `cbor:"5,keyasint,omitempty"`
}

// History is the usage history of one application. The zero History is empty and ready.
type History struct {
	clock Clock
	// all is in the order in which the series began.
	all []*Series
	// restOf has the series that the rest of each gate's pools share.
	byName, restOf map[string]*Series
	counts         map[origin]int
	demand
}

// indexFor returns where a series of this kind is found, and under what name.
func (h *History) indexFor(s *Series) (index map[string]*Series, name string) {
	if s.Rest {
		return h.restOf, s.Gate
	}
	return h.byName, s.Resource
}

// samePool returns this history's series for the same pool, or nil.
func (h *History) samePool(s *Series) *Series {
	index, name := h.indexFor(s)
	return index[name]
}

type origin struct {
	gate string
	lock bool
}

// Find returns a pool's own series, or nil.
func (h *History) Find(resource string) *Series { return h.byName[resource] }

// Track returns a pool's series, which it begins if need be, and records the pool's capacity. The
// gate is empty for the API.
func (h *History) Track(resource, gate string, capacity int) *Series {
	s := h.Find(resource)
	if s == nil {
		s = h.begin(resource, origin{gate, capacity == 1})
	}
	s.Capacity = int32(capacity)
	return s
}

func (h *History) begin(resource string, from origin) *Series {
	room := MaxPools
	if from.lock {
		room = MaxLocks
	}
	if h.counts[from] < room {
		return h.add(&Series{Resource: strings.Clone(resource), Gate: strings.Clone(from.gate), Lock: from.lock})
	}
	if rest := h.restOf[from.gate]; rest != nil {
		return rest
	}
	name := RestOfAPI
	if from.gate != "" {
		name = strings.Clone(from.gate)
	}
	return h.add(&Series{Resource: name, Gate: strings.Clone(from.gate), Rest: true})
}

func (h *History) add(s *Series) *Series {
	s.Open.Start, s.LastUsed = h.clock.Start, h.clock.Now
	h.insert(s)
	return s
}

func (h *History) insert(s *Series) {
	if h.byName == nil {
		h.byName, h.restOf, h.counts = map[string]*Series{}, map[string]*Series{}, map[origin]int{}
	}
	index, name := h.indexFor(s)
	h.all, index[name] = append(h.all, s), s
	if !s.Rest {
		h.counts[origin{s.Gate, s.Lock}]++
	}
}

// Tracked returns the series in the order in which they began. The list is valid until the next
// change.
func (h *History) Tracked() []*Series { return h.all }

func minuteOf(wall int64) minute { return minute(wall / 60_000) }

// end is the wall time at which the open buckets close.
func (h *History) end() int64 { return h.clock.Start.time().Add(FineStep).UnixMilli() }

// Advance moves on to the start of a batch. Only time has passed since the last batch, so the
// holders' deadlines tell exactly what happened in between.
func (h *History) Advance(now time.Duration, wall int64, pools Pools) {
	if wall < h.end()-time.Hour.Milliseconds() && now >= h.clock.NextStepBack {
		// The wall clock was set back. A small step back, as between two nodes, is counted in the open
		// bucket. So is a second large one within an hour, or two nodes that disagree would open a bucket
		// for each batch, and push the history out.
		h.clock.NextStepBack = now + time.Hour
		h.roll(h.clock.Now, minuteOf(wall).floor(FineStep), pools)
	}
	if now-h.clock.Now > hourlySpan {
		h.settle(now-hourlySpan, pools) // Earlier rows would not be kept.
	}
	for wall >= h.end() {
		at, next := now-time.Duration(min(wall-h.end(), now.Milliseconds()+1))*time.Millisecond, h.end()
		if !h.busy() {
			at, next = h.clock.Now, wall
		} else if at < h.clock.Now {
			// There was an outage, or the wall clock stepped forward. Either way, no lease time belongs to the
			// gap.
			at, next = h.clock.Now, max(next, wall-(now-h.clock.Now).Milliseconds())
		}
		h.roll(at, minuteOf(next).floor(FineStep), pools)
	}
	h.settle(now, pools)
	h.clock.Wall = wall
}

// settle ends what has run out by the given time.
func (h *History) settle(at time.Duration, pools Pools) {
	h.clock.Now = at
	h.expireEpisodes(at)
	for _, s := range h.all {
		if !s.Full || at <= s.fullThrough {
			continue
		}
		level := pools.Level(s.Resource, at)
		s.fullThrough = pools.FellBelow(s.Resource, s.fullAt())
		if level < s.fullAt() {
			s.Level = int32(level)
			s.endFull(s.fullThrough)
		}
	}
}

func (h *History) roll(at time.Duration, next minute, pools Pools) {
	h.settle(at, pools)
	h.clock.Start = next
	h.all = slices.DeleteFunc(h.all, func(s *Series) bool {
		s.roll(at, next)
		s.Level = 0
		if !s.Rest {
			s.Observe(pools.Level(s.Resource, at), at)
		}
		forgotten := at-s.LastUsed > hourlySpan && !s.Open.used()
		if forgotten {
			index, name := h.indexFor(s)
			delete(index, name)
			if !s.Rest {
				h.counts[origin{s.Gate, s.Lock}]--
			}
		}
		return forgotten
	})
}

// busy reports whether any pool may be in use or wanted.
func (h *History) busy() bool {
	return slices.ContainsFunc(h.all, func(s *Series) bool { return s.Level > 0 || s.wanting > 0 })
}

// Due reports whether the open buckets should be closed by the given time, so
// that a crash does not lose a long, quiet stretch of use.
func (h *History) Due(at time.Duration) bool {
	return (at-h.clock.Now).Milliseconds() >= h.end()-h.clock.Wall && h.busy()
}
