package usage

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"
)

// Row is one pool's figures for an hour or a FineStep. A stretch in which nobody
// held or wanted the pool has none.
type Row struct {
	Start time.Time
	// Peak is the most current holders at any instant.
	Peak int
	// Demand is the most people at any instant who either held a seat, or had been refused one so
	// recently that they would still have held it.
	Demand int
	// Capacity is the last that applied.
	Capacity int
	// Refused counts people, each in the row in which their episode began.
	Refused int
	// Passed counts those of them whom the gate let in without a seat.
	Passed int
	Full   time.Duration
	// Waits counts those who got a seat from the queue, and Waited sums their waits.
	Waits               int
	Waited, LongestWait time.Duration
}

// Report is one pool's history, oldest first.
type Report struct {
	Resource string
	// Gate and Rest are as in Series.
	Gate string
	Rest bool
	Rows []Row
}

// Reports returns each pool's rows, by name, with the open ones counted up to
// the given time. An empty resource selects every pool. The step is an hour or
// FineStep. Any goroutine may read the result later.
func (h *History) Reports(resource string, step, at time.Duration) iter.Seq[Report] {
	// No batches are written while nothing is in use, so the history's own clock may be behind.
	series, start := h.copySeries(), minuteOf(h.clock.Wall+(at-h.clock.Now).Milliseconds()).floor(FineStep)
	return func(yield func(Report) bool) {
		series := slices.SortedStableFunc(slices.Values(series), func(a, b Series) int { return cmp.Compare(a.Resource, b.Resource) })
		for _, s := range series {
			if resource != "" && s.Resource != resource {
				continue
			}
			s.countFull(at)
			if rows := s.rows(step, start); len(rows) > 0 && !yield(Report{s.Resource, s.Gate, s.Rest, rows}) {
				return
			}
		}
	}
}

func (s *Series) rows(step time.Duration, now minute) (rows []Row) {
	buckets, span := slices.Concat(s.Hours, []bucket{s.OpenHour, s.Open}), hourlySpan
	if step == FineStep {
		buckets, span = slices.Concat(s.Fine, []bucket{s.Open}), fineSpan
	}
	buckets = slices.DeleteFunc(buckets, func(b bucket) bool { return !b.used() || b.Start < now-minute(span/time.Minute) })
	for _, sum := range merged(buckets, step, (*bucket).add) {
		rows = append(rows, Row{
			Start: sum.Start.time(), Peak: int(sum.Peak), Demand: int(sum.Demand), Capacity: int(sum.Capacity),
			Refused: int(sum.Refused), Passed: int(sum.Passed), Full: min(time.Duration(sum.Full)*time.Millisecond, step), Waits: int(sum.Waits),
			Waited: time.Duration(sum.Waited) * time.Millisecond, LongestWait: time.Duration(sum.LongestWait) * time.Millisecond,
		})
	}
	return rows
}

// SeatsFor returns the fewest seats that would have covered the given percentage
// of the demand, where each row wants as many seats as its Demand.
func SeatsFor(rows []Row, percent int) int {
	highest, total := 0, 0
	for _, row := range rows {
		highest, total = max(highest, row.Demand), total+row.Demand
	}
	return sort.Search(highest, func(seats int) bool {
		covered := 0
		for _, row := range rows {
			covered += min(row.Demand, seats)
		}
		return covered*100 >= total*percent
	})
}
