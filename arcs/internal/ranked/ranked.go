// Package ranked is an ordered set that also finds entries by position.
package ranked

import (
	"cmp"
	"iter"
	"sort"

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

// CountBefore counts the entries ahead of e, which need not be in the set.
func (s *Set) CountBefore(e Entry) int {
	if first, ok := s.At(0); !ok || !less(first, e) {
		return 0
	}
	return sort.Search(s.Len(), func(position int) bool {
		candidate, _ := s.At(position)
		return !less(candidate, e)
	})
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
