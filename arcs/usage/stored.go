package usage

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

// Frozen is a History at one instant. Any goroutine may read it.
type Frozen struct {
	Clock    Clock
	Series   []Series
	episodes paged.View[Episode]
}

// Freeze copies little: the closed buckets and the episodes are shared.
func (h *History) Freeze() Frozen {
	return Frozen{Clock: h.clock, Series: h.copySeries(), episodes: h.episodes.Freeze()}
}

func (h *History) copySeries() []Series {
	copies := make([]Series, len(h.all))
	for i, s := range h.all {
		copies[i] = *s
	}
	return copies
}

// Episodes yields the episodes that were open.
func (f *Frozen) Episodes() iter.Seq2[paged.Ref, *Episode] { return f.episodes.All() }

// RestoreClock is the first step of rebuilding a History.
func (h *History) RestoreClock(c Clock) { h.clock = c }

// Restore adds stored series, and after all of those, stored episodes.
func (h *History) Restore(series []Series, episodes []Episode) error {
	for _, s := range series {
		if h.samePool(&s) != nil {
			return fmt.Errorf("the usage of %q comes twice", s.Resource)
		}
		h.insert(&s)
	}
	for _, e := range episodes {
		if h.find(e.User, e.Resource) != 0 || e.Number > h.clock.LastEpisode {
			return fmt.Errorf("episode %d comes twice, or is past the last", e.Number)
		}
		h.insertEpisode(e)
	}
	return nil
}

// Absorb adds the rows of a History that is no longer in use. A backup may be restored to the
// store that it came from, so where both have a row, it keeps the higher figures instead of the
// sum.
func (h *History) Absorb(other *History) {
	for _, theirs := range other.all {
		ours := h.samePool(theirs)
		if ours == nil {
			ours = h.add(&Series{Resource: theirs.Resource, Gate: theirs.Gate, Rest: theirs.Rest, Lock: theirs.Lock, Capacity: theirs.Capacity})
		}
		theirs.closeAll(other.clock)
		ours.closeAll(h.clock)
		ours.Fine = keepLast(union(ours.Fine, theirs.Fine, FineStep), maxFine)
		ours.Hours = keepLast(union(ours.Hours, theirs.Hours, time.Hour), maxHours)
		ours.Observe(int(ours.Level), h.clock.Now)
	}
}

// closeAll moves all that has been counted to Fine and Hours.
func (s *Series) closeAll(c Clock) {
	s.roll(c.Now, c.Start-minute(time.Hour/time.Minute))
	s.Open.Start = c.Start
}

func union(ours, theirs []bucket, step time.Duration) []bucket {
	return merged(slices.Concat(merged(ours, step, (*bucket).add), merged(theirs, step, (*bucket).add)), step, (*bucket).cover)
}
