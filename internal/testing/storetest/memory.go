// Package storetest has the conformance suite that every store passes, and an
// in-memory store for the tests of code that uses one.
package storetest

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// Memory is a store that any number of goroutines may share. It keeps its
// contents after Close, as a disk does across a restart.
type Memory struct {
	mu      sync.Mutex
	trimmed uint64   // the snapshot's index
	parts   [][]byte // the snapshot
	batches [][]byte // those after the snapshot
	// changed is closed at the next Append or Disconnect, if a Watch waits.
	changed        chan struct{}
	disconnections int
}

var _ store.Store = (*Memory)(nil)

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{} }

// Append implements store.Store.
func (m *Memory) Append(_ context.Context, index uint64, batch []byte) error {
	if err := store.CheckSize(batch); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if index != m.last()+1 {
		return fmt.Errorf("batch %d: %w", index, store.ErrConflict)
	}
	m.batches = append(m.batches, bytes.Clone(batch))
	m.announce()
	return nil
}

// Read implements store.Store.
func (m *Memory) Read(_ context.Context, from uint64, each func(uint64, []byte) error) error {
	m.mu.Lock()
	trimmed, last, batches := m.trimmed, m.last(), m.batches
	m.mu.Unlock()
	switch {
	case from <= trimmed:
		return fmt.Errorf("batch %d: %w", from, store.ErrTrimmed)
	case from > last+1:
		return fmt.Errorf("batch %d: %w", from, store.ErrRewound)
	}
	for index := from; index <= last; index++ {
		if err := lend(batches[index-trimmed-1], func(batch []byte) error { return each(index, batch) }); err != nil {
			return err
		}
	}
	return nil
}

// SaveSnapshot implements store.Store, and trims at once.
func (m *Memory) SaveSnapshot(_ context.Context, index uint64, parts iter.Seq2[[]byte, error]) error {
	var saved [][]byte
	for part, err := range parts {
		if err != nil {
			return err
		}
		if err := store.CheckSize(part); err != nil {
			return err
		}
		saved = append(saved, bytes.Clone(part))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if index > m.last() {
		return fmt.Errorf("snapshot at batch %d: %w", index, store.ErrRewound)
	}
	if index > m.trimmed {
		m.batches = slices.Clone(m.batches[index-m.trimmed:])
		m.trimmed, m.parts = index, saved
	}
	return nil
}

// LoadSnapshot implements store.Store.
func (m *Memory) LoadSnapshot(_ context.Context, each func([]byte) error) (uint64, error) {
	m.mu.Lock()
	index, parts := m.trimmed, m.parts
	m.mu.Unlock()
	for _, part := range parts {
		if err := lend(part, each); err != nil {
			return 0, err
		}
	}
	return index, nil
}

// Close does nothing: the store can be used again.
func (m *Memory) Close() error { return nil }

func (m *Memory) last() uint64 { return m.trimmed + uint64(len(m.batches)) }

// lend passes a copy and wipes it afterwards, which exposes a caller that
// keeps bytes beyond the call.
func lend(data []byte, use func([]byte) error) error {
	loan := bytes.Clone(data)
	defer clear(loan)
	return use(loan)
}
