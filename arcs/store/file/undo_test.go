package file

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

func TestUndoRemovesOnlyWhatOpenMade(t *testing.T) {
	root := t.TempDir()
	must(t, os.WriteFile(filepath.Join(root, "other"), nil, 0o600))
	for _, dir := range []string{root, filepath.Join(root, "new", "arcs")} {
		must(t, openSmall(t, dir).CloseOrUndo())
		if left, err := os.ReadDir(root); err != nil || len(left) != 1 || left[0].Name() != "other" {
			t.Fatalf("undoing %s leaves %v, %v", dir, left, err)
		}
	}
}

func TestUndoKeepsAStoreThatIsOldOrUsed(t *testing.T) {
	old := t.TempDir()
	must(t, openSmall(t, old).Close())
	must(t, openSmall(t, old).CloseOrUndo())
	if left := readImage(t, old); len(left) != 2 {
		t.Errorf("%d files are left, want the manifest and the spare", len(left))
	}

	used, want := t.TempDir(), [][]byte{[]byte("batch")}
	s := openSmall(t, used)
	appendAll(t, s, want...)
	must(t, s.CloseOrUndo())
	s = openSmall(t, used)
	wantContents(t, s, want)
	must(t, s.Close())
}

func TestInterruptedUndoLeavesASoundStore(t *testing.T) {
	for seed := range uint64(8) {
		d := newFakeDisk(t.TempDir(), seed)
		s, err := open(d.dir, d, smallSegment)
		must(t, err)
		must(t, s.awaitSpare())
		d.before = func(string) error {
			dir := t.TempDir()
			d.afterPowerLoss(d.coin).restore(t, dir)
			return openSmall(t, dir).Close()
		}
		must(t, s.CloseOrUndo())
	}
}

func TestFailedCreationLeavesNothing(t *testing.T) {
	root := t.TempDir()
	d := newFakeDisk(filepath.Join(root, "new", "arcs"), 0)
	d.before = func(string) error { return os.ErrPermission }
	if _, err := open(d.dir, d, smallSegment); !errors.Is(err, os.ErrPermission) {
		t.Fatalf("got %v", err)
	}
	if left, err := os.ReadDir(root); err != nil || len(left) > 0 {
		t.Errorf("it leaves %v, %v", left, err)
	}
}

func TestDeletingTheLockLetsNobodyIn(t *testing.T) {
	dir := t.TempDir()
	s := openSmall(t, dir)
	_ = os.Remove(filepath.Join(dir, lockName)) // Windows refuses.
	if _, err := Open(dir); !errors.Is(err, store.ErrLocked) {
		t.Errorf("got %v, want ErrLocked", err)
	}
	must(t, s.Close())
}
