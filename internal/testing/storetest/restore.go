package storetest

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// A restoreCase writes what the backup will hold, and returns its two later steps.
type restoreCase func(site) (afterBackup, afterRestore func())

// RunRestored checks that open handles go on working when their server loses its
// latest writes. The function backUp marks the moment that restore goes back to.
// A restore is slow, so all the cases share one, each under its own prefix.
func RunRestored(t *testing.T, open func(prefix string) (store.Shared, error), backUp func() (restore func())) {
	t.Helper()
	type begun struct {
		site
		name                      string
		afterBackup, afterRestore func()
	}
	var cases []begun
	for name, begin := range map[string]restoreCase{
		"goes on from the backup":                       goesOnFromBackup,
		"is empty if the backup is older than it":       isEmptyIfYoungerThanBackup,
		"adds no batch after one that was replaced":     refusesBatchAfterReplacedOne,
		"saves no snapshot of a batch that is replaced": refusesSnapshotOfReplacedBatch,
		"saves no snapshot that has lost a part":        refusesSnapshotWithLostPart,
	} {
		c := begun{site: Server{Open: open}.site(t, fmt.Sprint("restored", len(cases))), name: name}
		c.afterBackup, c.afterRestore = begin(c.site)
		cases = append(cases, c)
	}
	restore := backUp()
	for _, c := range cases {
		c.afterBackup()
	}
	restore()
	for _, c := range cases {
		t.Run(c.name, func(inner *testing.T) {
			c.t = inner
			defer func() { c.t = t }()
			c.awaitServer()
			c.afterRestore()
			c.verify()
		})
	}
}

// awaitServer reads no batch, so the handle learns nothing of the log.
func (s site) awaitServer() {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := s.read(math.MaxInt32); errors.Is(err, store.ErrRewound) {
			return
		} else if time.Now().After(deadline) {
			s.t.Fatalf("the store did not come back: %v", err)
		}
	}
}

// replaceLast has another handle write other bytes at the index that was lost.
func (s site) replaceLast() {
	s.t.Helper()
	batch := noise(200)
	s.must(s.another().Append(s.t.Context(), s.last(), batch))
	s.batches[s.last()-1] = batch
}

func goesOnFromBackup(s site) (afterBackup, afterRestore func()) {
	await := s.watch(s.store.(store.Shared))
	await(0)
	s.appendAny(3)
	s.save(1, noise(11))
	afterBackup = func() {
		s.appendAny(3)
		s.save(4, noise(12))
		s.save(5, noise(13))
		await(6)
	}
	return afterBackup, func() {
		await(0)
		s.want(s.read(7), store.ErrRewound)
		s.wantConflict(7)
		s.batches, s.snapshotIndex, s.parts = s.batches[:3], 1, [][]byte{noise(11)}
		s.verify()
		for size := range 4 {
			s.append(noise(100 + size))
			await(s.last())
			s.save(s.last(), noise(20+size), noise(30))
		}
	}
}

func isEmptyIfYoungerThanBackup(s site) (afterBackup, afterRestore func()) {
	return func() { s.appendAny(3) }, func() {
		s.batches = nil
		s.verify()
		s.append(noise(100), noise(101))
	}
}

// refusesBatchAfterReplacedOne has the log grow back to the length that the handle knew.
func refusesBatchAfterReplacedOne(s site) (afterBackup, afterRestore func()) {
	s.appendAny(2)
	return func() { s.append(noise(100)) }, func() {
		s.replaceLast()
		s.wantConflict(4)
		s.must(s.read(3))
		s.appendAny(1)
	}
}

func refusesSnapshotOfReplacedBatch(s site) (afterBackup, afterRestore func()) {
	s.appendAny(2)
	return func() { s.append(noise(100)) }, func() {
		s.replaceLast()
		s.want(s.store.SaveSnapshot(s.t.Context(), 3, lent(noise(11))), store.ErrRewound)
		s.verify()
		s.save(3, noise(12))
	}
}

func refusesSnapshotWithLostPart(s site) (afterBackup, afterRestore func()) {
	s.appendAny(2)
	s.save(1, noise(11))
	step := s.saveInSteps(s.t.Context(), 2, noise(12), noise(13), noise(14))
	return func() { s.must(step()) }, func() {
		if step() == nil {
			s.t.Error("a snapshot was saved without its second part")
		}
	}
}
