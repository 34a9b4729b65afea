package storetest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// saveInSteps saves a first part through another handle. Each call of step saves
// one more, and the call that saves the last returns the outcome.
func (s site) saveInSteps(ctx context.Context, index uint64, parts ...[]byte) (step func() error) {
	other := s.another()
	paused, resume, saved := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		saved <- other.SaveSnapshot(ctx, index, func(yield func([]byte, error) bool) {
			for i, part := range parts {
				if i > 0 {
					paused <- struct{}{}
					<-resume
				}
				if !yield(part, ctx.Err()) {
					return
				}
			}
		})
	}()
	select {
	case <-paused:
	case err := <-saved:
		s.t.Fatalf("SaveSnapshot returned %v before its last part", err)
	}
	return func() error {
		resume <- struct{}{}
		select {
		case <-paused:
			return nil
		case err := <-saved:
			return err
		}
	}
}

func keepsNewestOfRacingSnapshots(s site) {
	s.appendAny(9)
	older := s.saveInSteps(s.t.Context(), 1, noise(11), noise(12))
	same := s.saveInSteps(s.t.Context(), 2, noise(13), noise(14))
	newer := s.saveInSteps(s.t.Context(), 3, noise(15), noise(16))
	s.save(2, noise(17))
	s.must(errors.Join(older(), same()))
	s.verify()
	s.must(newer())
	s.snapshotIndex, s.parts = 3, [][]byte{noise(15), noise(16)}
	s.verify()

	handles := []store.Shared{s.another(), s.another()}
	for index := uint64(5); index <= 9; index += 2 {
		s.snapshotIndex, s.parts = index, [][]byte{noise(int(index)), noise(20)}
		errs := make([]error, 2)
		var racing sync.WaitGroup
		racing.Go(func() { errs[0] = handles[0].SaveSnapshot(s.t.Context(), index-1, lent(noise(21), noise(22))) })
		racing.Go(func() { errs[1] = handles[1].SaveSnapshot(s.t.Context(), index, lent(s.parts...)) })
		racing.Wait()
		s.must(errors.Join(errs...))
		s.verify()
	}
}

// loadsDuringReplacement lets a load fail only if it is overtaken twice.
func loadsDuringReplacement(s site) {
	s.appendAny(5)
	s.save(1, noise(11), noise(12), noise(13))
	other := s.another()
	for replacements := 1; replacements <= 2; replacements++ {
		wantIndex, want := s.snapshotIndex, s.parts
		var got [][]byte
		index, err := other.LoadSnapshot(s.t.Context(), func(part []byte) error {
			if got = append(got, bytes.Clone(part)); len(got) == 1 {
				for range replacements {
					n := 20 * int(s.snapshotIndex)
					s.save(s.snapshotIndex+1, noise(n), noise(n+1), noise(n+2))
				}
			}
			return nil
		})
		if replacements == 2 && errors.Is(err, store.ErrTrimmed) {
			continue
		}
		s.must(err)
		if index != wantIndex || !slices.EqualFunc(got, want, bytes.Equal) {
			s.t.Fatalf("loaded %d parts at batch %d, which are not those saved at batch %d", len(got), index, wantIndex)
		}
	}
}

func cleansAbandonedSnapshot(s site) {
	s.appendAny(6)
	s.save(1, noise(11))
	for index := uint64(2); index <= 4; index++ {
		// A node that has lost its context cannot clean up, like one that was killed.
		ctx, abandon := context.WithCancel(s.t.Context())
		finish := s.saveInSteps(ctx, index, noise(12), noise(13))
		abandon()
		s.want(finish(), context.Canceled)
	}
	s.verify()
	for index := uint64(4); index <= 6; index++ {
		s.save(index, noise(14))
		if parts := s.server.Parts(s.prefix); parts > 2 {
			s.t.Fatalf("%d parts are stored, want only those of this snapshot and the last", parts)
		}
	}
}
