package file

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
)

var errInjected = errors.New("injected fault")

// faultRun drives a store through creation, rotation, snapshots, trimming and a
// restart, while the disk fails for a stretch of steps.
type faultRun struct {
	t        *testing.T
	disk     *fakeDisk
	store    *Store
	failFrom int  // the first step to fail, or 0
	failures int  // how many fail in a row
	restart  bool // whether an error is followed by kill -9

	mu      sync.Mutex // the spare is made on another goroutine
	steps   int
	settled [][]byte // acknowledged or read back
	doubt   []byte   // appended with no known outcome
	crashes []crash
}

// crash is a power loss, and what the store had promised by then.
type crash struct {
	step    int
	files   image
	settled [][]byte
	doubt   []byte
}

func (r *faultRun) before(string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps++
	if since := r.steps - r.failFrom; r.failFrom == 0 || since > 0 && since < 12 && since%2 == r.failFrom%2 {
		r.cutPower(r.disk.coin)
	}
	if r.failFrom > 0 && r.steps >= r.failFrom && r.steps < r.failFrom+r.failures {
		return errInjected
	}
	return nil
}

func (r *faultRun) cutPower(persist func() bool) {
	r.crashes = append(r.crashes, crash{r.steps, r.disk.afterPowerLoss(persist), r.settled, r.doubt})
}

// retry repeats a call until it works, which it must once the disk does.
func (r *faultRun) retry(call func() error) {
	r.t.Helper()
	for range r.failures + 1 {
		err := call()
		if err == nil {
			return
		}
		if !errors.Is(err, errInjected) {
			r.t.Fatalf("step %d: %v", r.steps, err)
		}
	}
	r.t.Fatalf("step %d: the store did not recover", r.steps)
}

func (r *faultRun) open() {
	r.retry(func() (err error) {
		r.store, err = open(r.disk.dir, r.disk, smallSegment)
		return err
	})
	_ = r.store.awaitSpare()
}

// recover finds out what became of a failed call, as an engine would.
func (r *faultRun) recover() {
	if r.restart {
		kill(r.t, r.store)
		r.open()
	}
	var got [][]byte
	r.retry(func() (err error) {
		got, err = contents(r.t, r.store)
		return err
	})
	if !promised(got, r.settled, r.doubt) {
		r.t.Fatalf("step %d: read %d batches after %d were settled", r.steps, len(got), len(r.settled))
	}
	r.settled, r.doubt = got, nil
	r.cutPower(func() bool { return false })
}

func promised(got, settled [][]byte, doubt []byte) bool {
	return sameBatches(got, settled) || doubt != nil && sameBatches(got, append(slices.Clip(settled), doubt))
}

func (r *faultRun) append(size int) {
	r.retry(func() error {
		// Each attempt differs, so that remains of an earlier one would show.
		batch := filled(byte(r.steps), size)
		size = size*2/3 + 1
		r.doubt = batch
		err := r.store.Append(r.t.Context(), uint64(len(r.settled))+1, batch)
		_ = r.store.awaitSpare()
		if err != nil {
			r.recover()
			return err
		}
		r.settled, r.doubt = append(r.settled, batch), nil
		return nil
	})
}

func (r *faultRun) snapshot(behind int) {
	covered := r.settled[:len(r.settled)-behind]
	r.retry(func() error {
		err := r.store.SaveSnapshot(r.t.Context(), uint64(len(covered)), partsOf(covered...))
		if err != nil {
			r.recover()
		}
		return err
	})
}

func (r *faultRun) run(t *testing.T) {
	r.t, r.disk = t, newFakeDisk(t.TempDir(), uint64(r.failFrom))
	r.disk.before = r.before
	r.open()
	for _, size := range []int{30, 1100, 1500, 1200, 20} {
		r.append(size)
	}
	r.snapshot(1)
	if err := r.store.Close(); err != nil && !errors.Is(err, errInjected) {
		t.Fatal(err)
	}
	r.open()
	r.append(600)
	r.append(1400)
	r.snapshot(0)
	r.append(10)
	wantContents(t, r.store, r.settled)
	r.cutPower(func() bool { return false })
	kill(t, r.store)

	for _, c := range r.crashes {
		c.files.restore(t, r.disk.dir)
		c.check(t, r.disk.dir)
	}
}

// check verifies that the store in dir kept its promises, and still works.
func (c crash) check(t *testing.T, dir string) {
	s, err := open(dir, unsyncedDisk{}, smallSegment)
	if err != nil {
		t.Fatalf("power loss at step %d: %v", c.step, err)
	}
	defer kill(t, s)
	got, err := contents(t, s)
	if err != nil || !promised(got, c.settled, c.doubt) {
		t.Fatalf("power loss at step %d: read %d batches and %v after %d were settled", c.step, len(got), err, len(c.settled))
	}
	appendAll(t, s, []byte("after"))
	wantContents(t, s, append(got, []byte("after")))
}

func TestFailureAndPowerLossAtEveryStep(t *testing.T) {
	var healthy faultRun
	healthy.run(t)
	for step := 1; step <= healthy.steps; step++ {
		for _, failures := range []int{1, 4} {
			for _, restart := range []bool{false, true} {
				r := faultRun{failFrom: step, failures: failures, restart: restart}
				t.Run(fmt.Sprintf("step=%d,failures=%d,restart=%t", step, failures, restart), r.run)
			}
		}
	}
}

// A restart can find a cache that shows a failed append as erased, while the
// disk still holds it.
func TestRestartAfterFailedErasure(t *testing.T) {
	for seed := range uint64(40) {
		d := newFakeDisk(t.TempDir(), seed)
		s, err := open(d.dir, d, smallSegment)
		must(t, err)
		want := [][]byte{filled(1, 1600*int(seed%2)+1)} // The next batch fits, or goes to the spare.
		appendAll(t, s, want...)
		must(t, s.awaitSpare())
		d.before = func(step string) error {
			if step == "sync" {
				return errInjected
			}
			return nil
		}
		if s.Append(t.Context(), 2, filled(2, 400)) == nil || s.Read(t.Context(), 2, nil) == nil {
			t.Fatal("a call succeeded without a sync")
		}
		kill(t, s)
		d.before = func(string) error { return nil }
		s, err = open(d.dir, d, smallSegment)
		must(t, err)
		wantContents(t, s, want)
		kill(t, s)
		d.afterPowerLoss(func() bool { return false }).restore(t, d.dir)
		crash{settled: want}.check(t, d.dir)
	}
}
