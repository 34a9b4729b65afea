package arcs

import "github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"

// seats hands out the lowest free number. It keeps runs of free numbers, so it
// is never larger than its pool.
type seats struct {
	// end is one past the highest seat in use.
	end int32
	// gaps has each free run below end: from its Slot up to, but not, its Key.
	gaps *ranked.Set
}

func gap(from, to int32) ranked.Entry { return ranked.Entry{Key: int64(to), Slot: slot(from)} }

func (s *seats) lowestFree() int32 {
	if first, ok := s.gaps.At(0); ok {
		return int32(first.Slot)
	}
	return s.end
}

func (s *seats) isFree(seat int32) bool {
	around, ok := s.gaps.After(gap(0, seat))
	return seat >= s.end || ok && int32(around.Slot) <= seat
}

// take marks a free seat as used.
func (s *seats) take(seat int32) {
	if seat >= s.end {
		s.addGap(s.end, seat)
		s.end = seat + 1
		return
	}
	around, _ := s.gaps.After(gap(0, seat))
	s.gaps.Remove(around)
	s.addGap(int32(around.Slot), seat)
	s.addGap(seat+1, int32(around.Key))
}

func (s *seats) free(seat int32) {
	from, to := seat, seat+1
	if before, ok := s.gaps.After(gap(0, seat-1)); ok && int32(before.Key) == seat {
		s.gaps.Remove(before)
		from = int32(before.Slot)
	}
	if after, ok := s.gaps.After(gap(0, to)); ok && int32(after.Slot) == to {
		s.gaps.Remove(after)
		to = int32(after.Key)
	}
	if to == s.end {
		s.end = from
		return
	}
	s.addGap(from, to)
}

func (s *seats) addGap(from, to int32) {
	if from == to {
		return
	}
	if s.gaps == nil {
		s.gaps = new(ranked.Set)
	}
	s.gaps.Add(gap(from, to))
}
