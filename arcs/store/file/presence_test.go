//go:build unix

package file

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// inUse is an open store with a snapshot, two segments of batches and a spare.
type inUse struct {
	*Store
	t       *testing.T
	batches [][]byte
	// earlier is a copy from before the last batch.
	earlier image
}

func startInUse(t *testing.T) *inUse {
	u := &inUse{Store: openSmall(t, filepath.Join(t.TempDir(), "data", "arcs")), t: t}
	for range 2 {
		must(t, u.add(1500))
	}
	must(t, u.SaveSnapshot(t.Context(), 1, partsOf(u.batches[0])))
	must(t, u.add(1000))
	u.earlier = readImage(t, u.dir)
	must(t, u.add(10))
	return u
}

func (u *inUse) add(size int) error {
	batch := filled(byte(len(u.batches)+1), size)
	err := u.Append(u.t.Context(), uint64(len(u.batches)+1), batch)
	if err == nil {
		u.batches = append(u.batches, batch)
	}
	_ = u.awaitSpare()
	return err
}

func (u *inUse) wantRefusal(name string) {
	u.t.Helper()
	for range 2 {
		if err := u.add(10); !errors.Is(err, errNotInPlace) || !strings.Contains(err.Error(), u.path(name)) {
			u.t.Fatalf("an append gave %v, want a refusal that names %s", err, u.path(name))
		}
	}
}

// wantLasting checks that the store takes a batch, and has all after a crash.
func (u *inUse) wantLasting() {
	u.t.Helper()
	must(u.t, u.add(10))
	kill(u.t, u.Store)
	reopened := openSmall(u.t, u.dir)
	defer kill(u.t, reopened)
	wantContents(u.t, reopened, u.batches)
}

func TestNoBatchIsTakenWhileAPartOfTheStoreIsAway(t *testing.T) {
	for _, name := range []string{"..", ".", snapshotName, segmentName(2), segmentName(3), segmentName(4)} {
		// A directory that has not changed for a while is looked at less closely.
		for _, quiet := range []time.Duration{0, 2 * timestampTick} {
			t.Run(name, func(t *testing.T) {
				u, aside := startInUse(t), filepath.Join(t.TempDir(), "aside")
				time.Sleep(quiet)
				must(t, u.add(10))
				must(t, os.Rename(u.path(name), aside))
				u.wantRefusal(name)
				must(t, os.Rename(aside, u.path(name)))
				u.wantLasting()
			})
		}
	}
}

func TestNothingIsWrittenWhereTheStoreWas(t *testing.T) {
	remove := func(u *inUse) { must(u.t, os.RemoveAll(u.dir)) }
	for name, change := range map[string]func(*inUse){
		"deleted":                    remove,
		"emptied":                    func(u *inUse) { image{}.restore(u.t, u.dir) },
		"replaced by an empty one":   func(u *inUse) { remove(u); must(u.t, os.Mkdir(u.dir, 0o700)) },
		"replaced by an older copy":  func(u *inUse) { remove(u); must(u.t, os.Mkdir(u.dir, 0o700)); u.earlier.restore(u.t, u.dir) },
		"given its older files back": func(u *inUse) { u.earlier.restore(u.t, u.dir) },
		"overwritten with older files": func(u *inUse) {
			for name, data := range u.earlier {
				must(u.t, os.WriteFile(u.path(name), data, 0o600))
			}
		},
		"taken by another process": func(u *inUse) {
			remove(u)
			other := openSmall(u.t, u.dir)
			appendAll(u.t, other, u.batches...)
			kill(u.t, other)
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := startInUse(t)
			change(u)
			look := func() image {
				if _, err := os.Stat(u.dir); err != nil {
					return nil
				}
				return readImage(t, u.dir)
			}
			before := look()
			u.wantRefusal(".")
			if err := u.CloseOrUndo(); !errors.Is(err, errNotInPlace) {
				t.Errorf("closing gave %v", err)
			}
			if !maps.EqualFunc(look(), before, bytes.Equal) {
				t.Error("the directory was written to")
			}
		})
	}
}

func TestASnapshotUnderWayStaysOutOfAnotherStore(t *testing.T) {
	u := startInUse(t)
	must(t, os.RemoveAll(u.dir))
	other := openSmall(t, u.dir)
	appendAll(t, other, []byte("theirs"))
	if err := u.SaveSnapshot(t.Context(), 4, partsOf(u.batches...)); !errors.Is(err, errNotInPlace) {
		t.Errorf("saving gave %v", err)
	}
	wantContents(t, other, [][]byte{[]byte("theirs")})
	kill(t, other)
	kill(t, u.Store)
}

func TestBatchesLastIfNothingWasLost(t *testing.T) {
	for name, change := range map[string]func(*inUse){
		"the manifest is deleted": func(u *inUse) { must(u.t, os.Remove(u.path(manifestName))) },
		"the lock is deleted":     func(u *inUse) { must(u.t, os.Remove(u.path(lockName))) },
		"a file is added":         func(u *inUse) { must(u.t, os.WriteFile(u.path("notes"), nil, 0o600)) },
		"each file is replaced by its copy": func(u *inUse) {
			files := readImage(u.t, u.dir)
			image{}.restore(u.t, u.dir)
			files.restore(u.t, u.dir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := startInUse(t)
			change(u)
			u.wantLasting()
		})
	}
}
