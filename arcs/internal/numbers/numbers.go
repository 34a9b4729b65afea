// Package numbers hands out the lowest free number.
package numbers

import (
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// Set keeps runs of free numbers, so it is never larger than the count of those
// taken. In the zero Set, every number from 0 is free.
type Set struct {
	// end is one past the highest number in use.
	end int32
	// gaps has each run of free numbers below end. A run begins at its entry's Ref, and ends just
	// before its Key.
	gaps *ranked.Set
}

func gap(from, to int32) ranked.Entry { return ranked.Entry{Key: int64(to), Ref: paged.Ref(from)} }

// LowestFree returns the first number that is not taken.
func (s *Set) LowestFree() int32 {
	if first, ok := s.gaps.At(0); ok {
		return int32(first.Ref)
	}
	return s.end
}

// Lowest returns the first so many numbers that are not taken.
func (s *Set) Lowest(count int) []int32 {
	free := make([]int32, 0, count)
	for run := range s.gaps.All() {
		for n := int32(run.Ref); n < int32(run.Key); n++ {
			if len(free) == count {
				return free
			}
			free = append(free, n)
		}
	}
	for n := s.end; len(free) < count; n++ {
		free = append(free, n)
	}
	return free
}

// IsFree reports whether n may be taken.
func (s *Set) IsFree(n int32) bool {
	around, ok := s.gaps.After(gap(0, n))
	return n >= s.end || ok && int32(around.Ref) <= n
}

// Take marks a free number as used.
func (s *Set) Take(n int32) {
	if n >= s.end {
		s.addGap(s.end, n)
		s.end = n + 1
		return
	}
	around, _ := s.gaps.After(gap(0, n))
	s.gaps.Remove(around)
	s.addGap(int32(around.Ref), n)
	s.addGap(n+1, int32(around.Key))
}

// Free gives back a number that is taken.
func (s *Set) Free(n int32) {
	from, to := n, n+1
	if before, ok := s.gaps.After(gap(0, n-1)); ok && int32(before.Key) == n {
		s.gaps.Remove(before)
		from = int32(before.Ref)
	}
	if after, ok := s.gaps.After(gap(0, to)); ok && int32(after.Ref) == to {
		s.gaps.Remove(after)
		to = int32(after.Key)
	}
	if to == s.end {
		s.end = from
		return
	}
	s.addGap(from, to)
}

func (s *Set) addGap(from, to int32) {
	if from == to {
		return
	}
	if s.gaps == nil {
		s.gaps = new(ranked.Set)
	}
	s.gaps.Add(gap(from, to))
}
