package storetest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// Server is where Shared stores are kept. It starts empty.
type Server struct {
	// Open returns a new handle. A prefix has small letters, digits and _.
	Open func(prefix string) (store.Shared, error)
	// Disconnect breaks the connections of every handle.
	Disconnect func()
	// Parts counts the stored parts of all snapshots, finished or not.
	Parts func(prefix string) int

	// Erase deletes an installation, and Lose one of its batches, as an operator
	// might. They are nil if that cannot happen.
	Erase func(prefix string)
	Lose  func(prefix string, index uint64)
}

// site is one installation on a server, with a first handle as its subject.
type site struct {
	*subject
	server Server
	prefix string
}

// RunShared checks the contract of store.Shared, which includes that of Run.
func RunShared(t *testing.T, server Server) {
	t.Helper()
	installations := 0
	freshPrefix := func() string {
		installations++
		return fmt.Sprint("case", installations)
	}
	Run(t, func(*testing.T) Opener { return server.opener(freshPrefix()) })

	for _, c := range []struct {
		name string
		run  func(site)
	}{
		{"one of racing appends wins", oneAppendWins},
		{"reads what another handle appended", readsOthersBatches},
		{"reads a long log", readsLongLog},
		{"watches, also after a dropped connection", watches},
		{"watches a log that goes back", watchesErasure},
		{"keeps the newest of racing snapshots", keepsNewestOfRacingSnapshots},
		{"loads a snapshot while it is replaced", loadsDuringReplacement},
		{"cleans up an abandoned snapshot", cleansAbandonedSnapshot},
		{"keeps prefixes apart", keepsPrefixesApart},
		{"is empty once erased", isEmptyOnceErased},
		{"refuses a gap", refusesGap},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := server.site(t, freshPrefix())
			c.run(s)
			s.verify()
		})
	}
}

func (s Server) opener(prefix string) Opener {
	return func() (store.Store, error) { return s.Open(prefix) }
}

func (s Server) site(t *testing.T, prefix string) site {
	first := &subject{t: t, open: s.opener(prefix)}
	t.Cleanup(first.close)
	first.reopen()
	return site{first, s, prefix}
}

// another opens one more handle.
func (s site) another() store.Shared {
	s.t.Helper()
	other, err := s.server.Open(s.prefix)
	s.must(err)
	s.t.Cleanup(func() { s.must(other.Close()) })
	return other
}

func (s site) appendAny(count int) {
	s.t.Helper()
	for range count {
		s.append(noise(len(s.batches) + 1))
	}
}

// oneAppendWins begins on an empty server, so the handles also race to set it up.
func oneAppendWins(s site) {
	handles := []store.Shared{s.another(), s.another(), s.another(), s.another()}
	for index := uint64(1); index <= 30; index++ {
		batch := func(handle int) []byte { return fmt.Append(nil, index, handle) }
		errs := make([]error, len(handles))
		var racing sync.WaitGroup
		for i, handle := range handles {
			racing.Go(func() { errs[i] = handle.Append(s.t.Context(), index, batch(i)) })
		}
		racing.Wait()
		winner := slices.Index(errs, nil)
		if winner < 0 {
			s.t.Fatalf("nobody appended batch %d: %v", index, errs)
		}
		for _, err := range slices.Delete(errs, winner, winner+1) {
			s.want(err, store.ErrConflict)
		}
		s.batches = append(s.batches, batch(winner))
	}
}

func readsOthersBatches(s site) {
	other := s.another()
	for range 20 {
		batch := noise(len(s.batches) + 1)
		s.must(other.Append(s.t.Context(), s.last()+1, batch))
		s.batches = append(s.batches, batch)
		s.must(s.read(s.last()))
		s.appendAny(1)
	}
}

func readsLongLog(s site) {
	s.appendAny(300)
	for _, from := range []uint64{28, 29, 284, 285} {
		s.must(s.read(from))
	}
}

// watch listens on a handle until the test ends. It returns what waits until an
// index is heard, and meanwhile checks the bytes that come with it.
func (s site) watch(watcher store.Shared) (await func(index uint64)) {
	type notice struct {
		index uint64
		batch []byte
	}
	ctx, stop := context.WithCancel(s.t.Context())
	heard := make(chan notice, 1000)
	var watching sync.WaitGroup
	s.t.Cleanup(watching.Wait)
	s.t.Cleanup(stop)
	watching.Go(func() { watcher.Watch(ctx, func(index uint64, batch []byte) { heard <- notice{index, batch} }) })
	var longest uint64 // The log may have gone back since a notice was sent.
	return func(want uint64) {
		s.t.Helper()
		longest = max(longest, s.last())
		for deadline := time.After(time.Minute); ; {
			select {
			case n := <-heard:
				if n.index > longest {
					s.t.Fatalf("heard of batch %d of %d", n.index, longest)
				}
				if n.batch != nil && !bytes.Equal(n.batch, s.batches[n.index-1]) {
					s.t.Fatalf("heard other bytes than batch %d has", n.index)
				}
				if n.index == want {
					return
				}
			case <-deadline:
				s.t.Fatalf("never heard %d", want)
			}
		}
	}
}

func watches(s site) {
	await := s.watch(s.another())
	for range 2 {
		await(0)
		for count := range 3 {
			s.appendAny(count + 1)
			await(s.last())
		}
		s.server.Disconnect()
		s.reopen()
	}
}

// watchesErasure has the log go back while no connection breaks, as it can behind a proxy.
func watchesErasure(s site) {
	if s.server.Erase == nil {
		return
	}
	await := s.watch(s.another())
	await(0)
	s.appendAny(3)
	await(3)
	s.server.Erase(s.prefix)
	await(0)
	s.batches = nil
}

func keepsPrefixesApart(s site) {
	sites := []site{s}
	for _, suffix := range []string{"x", "_", "_store"} {
		sites = append(sites, s.server.site(s.t, s.prefix+suffix))
	}
	for round := range 3 {
		for i, each := range sites {
			each.append(noise(10*i+round+1), noise(100+i))
			each.save(each.last()-1, noise(200+i))
		}
	}
	for _, each := range sites {
		each.verify()
	}
}

func isEmptyOnceErased(s site) {
	if s.server.Erase == nil {
		return
	}
	s.appendAny(3)
	s.save(1, noise(11))
	finish := s.saveInSteps(s.t.Context(), 2, noise(12), noise(13))
	s.server.Erase(s.prefix)
	s.wantConflict(4)
	s.server.Erase(s.prefix)
	s.want(s.read(4), store.ErrRewound)
	s.batches, s.snapshotIndex, s.parts = nil, 0, nil
	s.verify()
	// The half-saved snapshot must not stand for the new log.
	s.appendAny(3)
	if finish() == nil {
		s.t.Fatal("a snapshot was saved without its first part")
	}
}

func refusesGap(s site) {
	if s.server.Lose == nil {
		return
	}
	s.appendAny(5)
	s.server.Lose(s.prefix, 3)
	for from := range uint64(3) {
		s.want(s.read(from+1), store.ErrDamaged)
	}
	s.wantConflict(3)
	s.save(3, noise(11))
}
