package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// subject is a store under test, beside what it should hold.
type subject struct {
	t     *testing.T
	open  Opener
	store store.Store

	batches       [][]byte
	snapshotIndex uint64
	parts         [][]byte
}

func (s *subject) last() uint64 { return uint64(len(s.batches)) }

func (s *subject) must(err error) {
	s.t.Helper()
	s.want(err, nil)
}

func (s *subject) want(got, want error) {
	s.t.Helper()
	if !errors.Is(got, want) {
		s.t.Fatalf("got error %v, want %v", got, want)
	}
}

func (s *subject) close() {
	s.t.Helper()
	if opened := s.store; opened != nil {
		s.store = nil
		s.must(opened.Close())
	}
}

func (s *subject) reopen() {
	s.t.Helper()
	s.close()
	opened, err := s.open()
	s.must(err)
	s.store = opened
}

func (s *subject) append(batches ...[]byte) {
	s.t.Helper()
	for _, batch := range batches {
		s.must(lend(batch, func(loan []byte) error { return s.store.Append(s.t.Context(), s.last()+1, loan) }))
		s.batches = append(s.batches, batch)
	}
}

func (s *subject) wantConflict(indexes ...uint64) {
	s.t.Helper()
	for _, index := range indexes {
		s.want(s.store.Append(s.t.Context(), index, []byte("out of turn")), store.ErrConflict)
	}
}

func (s *subject) save(index uint64, parts ...[]byte) {
	s.t.Helper()
	s.must(s.store.SaveSnapshot(s.t.Context(), index, lent(parts...)))
	s.snapshotIndex, s.parts = index, parts
}

// read returns the store's error, or its own if the batches are wrong.
func (s *subject) read(from uint64) error {
	next := from
	err := s.store.Read(s.t.Context(), from, func(index uint64, batch []byte) error {
		if index != next || index > s.last() || !bytes.Equal(batch, s.batches[index-1]) {
			return fmt.Errorf("read %d bytes as batch %d, which are not batch %d as appended", len(batch), index, next)
		}
		next++
		return nil
	})
	if err == nil && next <= s.last() {
		return fmt.Errorf("the read ended before batch %d of %d", next, s.last())
	}
	return err
}

// verify checks the snapshot, the batches after it and the log's end.
func (s *subject) verify() {
	s.t.Helper()
	var parts [][]byte
	index, err := s.store.LoadSnapshot(s.t.Context(), func(part []byte) error {
		parts = append(parts, bytes.Clone(part))
		return nil
	})
	s.must(err)
	if index != s.snapshotIndex || !slices.EqualFunc(parts, s.parts, bytes.Equal) {
		s.t.Fatalf("loaded %d parts at batch %d, which are not the %d saved at batch %d", len(parts), index, len(s.parts), s.snapshotIndex)
	}
	s.must(s.read(index + 1))
	s.must(s.read(s.last() + 1))
	s.want(s.read(s.last()+2), store.ErrRewound)
}
