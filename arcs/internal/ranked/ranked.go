// Package ranked is an ordered set that also finds entries by position, and counts those ahead of
// one. It is a B-tree. Every user and lease is in such a set, and mostly joins it at the end. A
// general B-tree would then leave its nodes half empty, and it could not count.
package ranked

import (
	"cmp"
	"iter"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

// Entry orders a ref by Key and then by Tie. No two entries of a set have both alike.
type Entry struct {
	Key int64
	Tie uint64
	Ref paged.Ref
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
	only Entry
	root *node
	size int
}

// Add puts in an entry that is not in the set.
func (s *Set) Add(e Entry) {
	if s.size++; s.root == nil && s.size == 1 {
		s.only = e
		return
	} else if s.root == nil {
		s.root = &node{entries: []packed{pack(s.only)}}
	}
	if s.root.add(e); s.root.full() {
		s.root = &node{entries: []packed{pack(s.root.last())}, children: []child{{s.root, s.size}}}
		s.root.split(0, e)
	}
}

// Remove takes out an entry that is in the set.
func (s *Set) Remove(e Entry) {
	if s.root == nil {
		s.size = 0
	} else if s.root.remove(e) {
		s.size--
	}
	for s.root != nil && len(s.root.children) == 1 {
		s.root = s.root.children[0].node
	}
}

// Len counts the entries.
func (s *Set) Len() int {
	if s == nil {
		return 0
	}
	return s.size
}

// At returns the entry at a position, from 0.
func (s *Set) At(position int) (Entry, bool) {
	switch {
	case position < 0 || position >= s.Len():
		return Entry{}, false
	case s.root == nil:
		return s.only, true
	case position == s.size-1:
		return s.root.last(), true
	}
	return s.root.at(position), true
}

// After returns the first entry past e, which need not be in the set.
func (s *Set) After(e Entry) (next Entry, found bool) {
	if last, ok := s.At(s.Len() - 1); !ok || !less(e, last) {
		return Entry{}, false
	} else if s.root == nil {
		return last, true
	}
	return s.root.after(e), true
}

// CountBefore counts the entries ahead of e, which need not be in the set.
func (s *Set) CountBefore(e Entry) int {
	if last, ok := s.At(s.Len() - 1); !ok || less(last, e) {
		return s.Len()
	} else if s.root == nil {
		return 0
	}
	return s.root.countBefore(e)
}

// All yields the entries in order. The set may change meanwhile, and an entry that is moved
// further on is met again.
func (s *Set) All() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for e, ok := s.At(0); ok && yield(e); {
			e, ok = s.After(e)
		}
	}
}
