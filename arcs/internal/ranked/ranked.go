// Package ranked is an ordered set that also finds entries by position.
package ranked

import (
	"cmp"
	"iter"

	"github.com/tidwall/btree"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

// Entry files a slot under Key and then Tie, which together are unique.
type Entry struct {
	Key  int64
	Tie  uint64
	Slot paged.Slot
}

// Compare orders entries.
func Compare(a, b Entry) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Tie, b.Tie))
}

func less(a, b Entry) bool { return a.Key < b.Key || a.Key == b.Key && a.Tie < b.Tie }

// Set holds entries in order. The zero Set is empty and ready, and a nil one
// can be read.
type Set struct {
	// Most resources have one holder, which needs no tree.
	only    Entry
	hasOnly bool
	tree    *btree.BTreeG[Entry]
}

// Add files an entry that is not in the set.
func (s *Set) Add(e Entry) {
	if s.tree == nil {
		if !s.hasOnly {
			s.only, s.hasOnly = e, true
			return
		}
		s.tree = btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
		s.tree.Load(s.only)
		s.hasOnly = false
	}
	// Load is quickest for a new greatest entry, as a fresh deadline usually is.
	s.tree.Load(e)
}

// Remove takes out an entry that is in the set.
func (s *Set) Remove(e Entry) {
	s.hasOnly = false
	if s.tree != nil {
		s.tree.Delete(e)
	}
}

// Len counts the entries.
func (s *Set) Len() int {
	switch {
	case s == nil:
		return 0
	case s.tree != nil:
		return s.tree.Len()
	case s.hasOnly:
		return 1
	}
	return 0
}

// At returns the entry at a position, from 0.
func (s *Set) At(position int) (Entry, bool) {
	switch {
	case position < 0 || position >= s.Len():
		return Entry{}, false
	case s.tree == nil:
		return s.only, true
	}
	return s.tree.GetAt(position)
}

// After returns the first entry past e, which need not be in the set.
func (s *Set) After(e Entry) (next Entry, found bool) {
	switch {
	case s.Len() == 0:
		return Entry{}, false
	case s.tree == nil:
		return s.only, less(e, s.only)
	}
	s.tree.Ascend(e, func(candidate Entry) bool {
		next, found = candidate, less(e, candidate)
		return !found
	})
	return next, found
}

// mostGuesses bounds what unevenly spread ties can add to a search.
const mostGuesses = 8

// CountBefore counts the entries ahead of e, which need not be in the set.
func (s *Set) CountBefore(e Entry) int {
	low, ok := s.At(0)
	if !ok || !less(low, e) {
		return 0
	}
	if s.tree == nil {
		return 1
	}
	high, _ := s.tree.Max()
	if less(high, e) {
		return s.Len()
	}
	// The tree only finds entries by position, so search between one that is
	// ahead of e and one that is not. Under one key, ties are serial numbers,
	// from which a few guesses find what takes many halvings.
	from, to := 0, s.Len()-1
	for guesses := 0; to-from > 1; {
		position := (from + to) / 2
		if low.Key == high.Key && guesses < mostGuesses {
			guesses++
			share := float64(e.Tie-low.Tie) / float64(high.Tie-low.Tie)
			position = min(max(from+int(share*float64(to-from)), from+1), to-1)
		}
		switch found, _ := s.tree.GetAt(position); {
		case less(found, e):
			from, low = position, found
		case less(e, found):
			to, high = position, found
		default:
			return position
		}
	}
	return to
}

// All yields the entries in order. The set may change meanwhile: an entry that
// is filed again further on is met again.
func (s *Set) All() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for e, ok := s.At(0); ok && yield(e); {
			e, ok = s.After(e)
		}
	}
}
