package storetest

import (
	"bytes"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// Opener opens the store at one location. The suite closes each store before it
// opens the next.
type Opener func() (store.Store, error)

// Run checks the contract of store.Store. It calls fresh once for each case, to
// get a location that holds nothing.
func Run(t *testing.T, fresh func(t *testing.T) Opener) {
	t.Helper()
	for _, c := range []struct {
		name string
		run  func(*subject)
	}{
		{"starts empty", startsEmpty},
		{"reads from any batch", readsFromAnyBatch},
		{"appends only the next batch", appendsOnlyNext},
		{"keeps any bytes", keepsAnyBytes},
		{"stops at a callback's error", stopsAtCallbackError},
		{"keeps the newest snapshot", keepsNewestSnapshot},
		{"keeps the snapshot when parts fail", keepsSnapshotWhenPartsFail},
		{"continues after a snapshot of everything", continuesAfterFullSnapshot},
		{"trims only what the snapshot covers", trimsOnlyCovered},
		{"works while a snapshot is saved", worksDuringSnapshot},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := &subject{t: t, open: fresh(t)}
			t.Cleanup(s.close)
			s.reopen()
			c.run(s)
			s.verify()
			s.reopen()
			s.verify()
			s.append(noise(10))
			s.verify()
		})
	}
}

func startsEmpty(s *subject) {
	s.verify()
	s.reopen()
}

func readsFromAnyBatch(s *subject) {
	s.append(noise(1), noise(20), noise(300), noise(4000))
	for from := range s.last() {
		s.must(s.read(from + 1))
	}
}

func appendsOnlyNext(s *subject) {
	s.wantConflict(0, 2)
	s.append(noise(5), noise(6))
	s.wantConflict(0, 1, 2, 4)
}

func keepsAnyBytes(s *subject) {
	records := [][]byte{{0}, make([]byte, 3000), bytes.Repeat([]byte{0xff}, 3000), noise(store.MaxRecordBytes)}
	s.append(noise(1))
	s.save(1, records...)
	s.append(records...)
}

func stopsAtCallbackError(s *subject) {
	s.append(noise(1), noise(2), noise(3))
	s.save(1, noise(4), noise(5))
	stop, calls := errors.New("stop"), 0
	fail := func([]byte) error { calls++; return stop }
	s.want(s.store.Read(s.t.Context(), 2, func(_ uint64, batch []byte) error { return fail(batch) }), stop)
	_, err := s.store.LoadSnapshot(s.t.Context(), fail)
	s.want(err, stop)
	if calls != 2 {
		s.t.Fatalf("the two callbacks ran %d times, want once each", calls)
	}
}

func keepsNewestSnapshot(s *subject) {
	s.append(noise(1), noise(2), noise(3), noise(4))
	s.save(1, noise(5), noise(6), noise(7))
	s.verify()
	s.save(3, noise(8))
	for range 2 {
		s.must(s.store.SaveSnapshot(s.t.Context(), 2, lent(noise(9))))
		s.must(s.store.SaveSnapshot(s.t.Context(), 3, lent(noise(10))))
		s.verify()
		s.reopen()
	}
}

func keepsSnapshotWhenPartsFail(s *subject) {
	s.append(noise(1), noise(2), noise(3))
	broken := errors.New("broken")
	failing := func(yield func([]byte, error) bool) {
		_ = yield(noise(4), nil) && yield(noise(5), nil) && yield(nil, broken)
	}
	for index := range uint64(2) {
		s.want(s.store.SaveSnapshot(s.t.Context(), index+1, failing), broken)
		s.verify()
		s.save(index+1, noise(6))
		s.verify()
	}
}

func continuesAfterFullSnapshot(s *subject) {
	s.append(noise(1), noise(2))
	s.save(2, noise(3))
	s.wantConflict(1, 2, 4)
	s.reopen()
	s.wantConflict(1, 2, 4)
}

func trimsOnlyCovered(s *subject) {
	for i := range 6 {
		s.append(noise(store.MaxRecordBytes - i))
	}
	s.save(4, noise(1))
	// Trimming is optional, but a read never skips a batch in silence.
	for from := range uint64(4) {
		if err := s.read(from + 1); err != nil {
			s.want(err, store.ErrTrimmed)
		}
	}
	s.wantConflict(1, 4)
}

func worksDuringSnapshot(s *subject) {
	s.append(noise(1), noise(2))
	s.save(1, noise(3))
	parts := [][]byte{noise(4), noise(5)}
	halfway, resume, saved := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		saved <- s.store.SaveSnapshot(s.t.Context(), 2, func(yield func([]byte, error) bool) {
			if yield(parts[0], nil) {
				close(halfway)
				<-resume
				yield(parts[1], nil)
			}
		})
	}()
	select {
	case <-halfway:
	case err := <-saved:
		s.t.Fatalf("SaveSnapshot returned %v before its last part", err)
	}
	func() {
		defer close(resume)
		s.append(noise(6))
		s.verify()
	}()
	for i := range 20 {
		s.append(noise(7 + i))
		s.must(s.read(3))
	}
	s.must(<-saved)
	s.snapshotIndex, s.parts = 2, parts
}

// noise returns n bytes that differ for each n.
func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(n >> 16)}).Read(data)
	return data
}

// lent yields parts that are valid only during each call.
func lent(parts ...[]byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, part := range parts {
			loan := slices.Clone(part)
			if !yield(loan, nil) {
				return
			}
			clear(loan)
		}
	}
}
