// Package paged keeps numbered records in pages that are copied on write. So a frozen view of
// millions of records costs almost nothing.
package paged

import (
	"iter"
	"slices"
)

// pageSize leaves room for a page's header, so that pages of records of 64 or 88
// bytes nearly fill one of the allocator's sizes.
const pageSize = 123

// Ref is a record's number in a Table. The zero Ref refers to nothing.
type Ref uint32

type page[T any] struct {
	// generation is the Table's when the page was made. An older page may be
	// shared with a View.
	generation uint64
	used       [2]uint64
	records    [pageSize]T
}

// set stores a record at a free index, or marks a used index as free.
func (p *page[T]) set(i Ref, record T) {
	p.used[i/64] ^= 1 << (i % 64)
	p.records[i] = record
}

// Table holds records. The zero Table is empty and ready.
type Table[T any] struct {
	pages      []*page[T]
	free       []Ref
	last       Ref
	generation uint64
}

// Add stores a record.
func (t *Table[T]) Add(record T) Ref {
	var ref Ref
	if n := len(t.free); n > 0 {
		ref, t.free = t.free[n-1], t.free[:n-1]
	} else {
		t.last++
		ref = t.last
		if int(ref/pageSize) == len(t.pages) {
			t.pages = append(t.pages, &page[T]{generation: t.generation})
		}
	}
	p := t.own(ref)
	p.set(ref%pageSize, record)
	return ref
}

// At returns a record for reading or changing, until the next Freeze.
func (t *Table[T]) At(ref Ref) *T { return &t.own(ref).records[ref%pageSize] }

// Remove frees a ref.
func (t *Table[T]) Remove(ref Ref) {
	var zero T
	p := t.own(ref)
	p.set(ref%pageSize, zero)
	t.free = append(t.free, ref)
}

// Len counts the records.
func (t *Table[T]) Len() int { return int(t.last) - len(t.free) }

// All yields every record for reading or changing.
func (t *Table[T]) All() iter.Seq2[Ref, *T] {
	return func(yield func(Ref, *T) bool) {
		for ref := range (View[T]{t.pages}).All() {
			if !yield(ref, t.At(ref)) {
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

func (t *Table[T]) own(ref Ref) *page[T] {
	p := t.pages[ref/pageSize]
	if p.generation != t.generation {
		p = new(*p)
		p.generation = t.generation
		t.pages[ref/pageSize] = p
	}
	return p
}

// View is a Table at one instant. Any goroutine may read it, but not what its
// records point to, unless that never changes.
type View[T any] struct{ pages []*page[T] }

// At returns a record for reading.
func (v View[T]) At(ref Ref) *T { return &v.pages[ref/pageSize].records[ref%pageSize] }

// Span is more than the highest ref in use.
func (v View[T]) Span() int { return len(v.pages) * pageSize }

// All yields every record for reading.
func (v View[T]) All() iter.Seq2[Ref, *T] {
	return func(yield func(Ref, *T) bool) {
		for n, p := range v.pages {
			for i := range p.records {
				if p.used[i/64]>>(i%64)&1 != 0 && !yield(Ref(n*pageSize+i), &p.records[i]) {
					return
				}
			}
		}
	}
}
