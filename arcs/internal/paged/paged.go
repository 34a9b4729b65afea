// Package paged keeps records in numbered slots, in pages that are copied on
// write, so that a frozen view of millions of records costs almost nothing.
package paged

import (
	"iter"
	"slices"
)

// pageSize leaves room for a page's header, so that pages of records of 64 or 88
// bytes nearly fill one of the allocator's sizes.
const pageSize = 123

// Slot is a record's place in a Table. The zero Slot holds nothing.
type Slot uint32

type page[T any] struct {
	// generation is the Table's when the page was made. An older page may be
	// shared with a View.
	generation uint64
	used       [2]uint64
	records    [pageSize]T
}

// set fills a free place, or empties a used one.
func (p *page[T]) set(i Slot, record T) {
	p.used[i/64] ^= 1 << (i % 64)
	p.records[i] = record
}

// Table holds records. The zero Table is empty and ready.
type Table[T any] struct {
	pages      []*page[T]
	free       []Slot
	last       Slot
	generation uint64
}

// Add stores a record.
func (t *Table[T]) Add(record T) Slot {
	var slot Slot
	if n := len(t.free); n > 0 {
		slot, t.free = t.free[n-1], t.free[:n-1]
	} else {
		t.last++
		slot = t.last
		if int(slot/pageSize) == len(t.pages) {
			t.pages = append(t.pages, &page[T]{generation: t.generation})
		}
	}
	p := t.own(slot)
	p.set(slot%pageSize, record)
	return slot
}

// At returns a record for reading or changing, until the next Freeze.
func (t *Table[T]) At(slot Slot) *T { return &t.own(slot).records[slot%pageSize] }

// Remove frees a slot.
func (t *Table[T]) Remove(slot Slot) {
	var zero T
	p := t.own(slot)
	p.set(slot%pageSize, zero)
	t.free = append(t.free, slot)
}

// Len counts the records.
func (t *Table[T]) Len() int { return int(t.last) - len(t.free) }

// All yields every record for reading or changing.
func (t *Table[T]) All() iter.Seq2[Slot, *T] {
	return func(yield func(Slot, *T) bool) {
		for slot := range (View[T]{t.pages}).All() {
			if !yield(slot, t.At(slot)) {
				return
			}
		}
	}
}

// Freeze returns the records as they are now.
func (t *Table[T]) Freeze() View[T] {
	t.generation++
	return View[T]{slices.Clone(t.pages)}
}

func (t *Table[T]) own(slot Slot) *page[T] {
	p := t.pages[slot/pageSize]
	if p.generation != t.generation {
		p = new(*p)
		p.generation = t.generation
		t.pages[slot/pageSize] = p
	}
	return p
}

// View is a Table at one instant. Any goroutine may read it, but not what its
// records point to, unless that never changes.
type View[T any] struct{ pages []*page[T] }

// At returns a record for reading.
func (v View[T]) At(slot Slot) *T { return &v.pages[slot/pageSize].records[slot%pageSize] }

// Slots is more than the highest slot in use.
func (v View[T]) Slots() int { return len(v.pages) * pageSize }

// All yields every record for reading.
func (v View[T]) All() iter.Seq2[Slot, *T] {
	return func(yield func(Slot, *T) bool) {
		for n, p := range v.pages {
			for i := range p.records {
				if p.used[i/64]>>(i%64)&1 != 0 && !yield(Slot(n*pageSize+i), &p.records[i]) {
					return
				}
			}
		}
	}
}
