package file

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

const smallSegment = 4 * sectorBytes

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func partsOf(parts ...[]byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, part := range parts {
			if !yield(part, nil) {
				return
			}
		}
	}
}

func filled(value byte, n int) []byte { return bytes.Repeat([]byte{value}, n) }

func appendAll(tb testing.TB, s *Store, batches ...[]byte) {
	tb.Helper()
	for _, batch := range batches {
		must(tb, s.Append(tb.Context(), s.last.Load()+1, batch))
	}
}

// contents returns every batch, given that a snapshot's parts are the batches
// that it stands for.
func contents(tb testing.TB, s *Store) ([][]byte, error) {
	var batches [][]byte
	keep := func(batch []byte) error { //nolint:unparam // The store fixes the signature.
		batches = append(batches, bytes.Clone(batch))
		return nil
	}
	index, err := s.LoadSnapshot(tb.Context(), keep)
	if err == nil {
		err = s.Read(tb.Context(), index+1, func(_ uint64, batch []byte) error { return keep(batch) })
	}
	return batches, err
}

func sameBatches(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

func TestConforms(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		dir := filepath.Join(t.TempDir(), "data", "arcs")
		return func() (store.Store, error) { return Open(dir) }
	})
}

func TestSecondOpenerIsRefused(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(dir)
	must(t, err)
	if _, err := Open(dir); !errors.Is(err, store.ErrLocked) || !strings.Contains(err.Error(), dir) {
		t.Fatalf("got %v, want ErrLocked naming %s", err, dir)
	}
	appendAll(t, s, []byte("still working"))
	must(t, s.Close())
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits; run this on Linux or macOS")
	}
	dir := filepath.Join(t.TempDir(), "arcs")
	s, err := Open(dir)
	must(t, err)
	appendAll(t, s, []byte("batch"))
	must(t, s.SaveSnapshot(t.Context(), 1, partsOf([]byte("chunk"))))
	must(t, s.Close())
	for name, want := range map[string]os.FileMode{".": 0o700, lockName: 0o600, manifestName: 0o600, snapshotName: 0o600, segmentName(1): 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", name, info.Mode(), want)
		}
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	s := openSmall(t, t.TempDir())
	want := [][]byte{[]byte("batch")}
	appendAll(t, s, want...)
	for _, record := range [][]byte{nil, make([]byte, store.MaxRecordBytes+1)} {
		if s.Append(t.Context(), 2, record) == nil || s.SaveSnapshot(t.Context(), 1, partsOf(record)) == nil {
			t.Errorf("a record of %d bytes was accepted", len(record))
		}
	}
	if err := s.SaveSnapshot(t.Context(), 2, partsOf([]byte("chunk"))); !errors.Is(err, store.ErrRewound) {
		t.Errorf("a snapshot past the log's end gave %v", err)
	}
	wantContents(t, s, want)
	must(t, s.Close())
}

func TestRecordsOfEveryLength(t *testing.T) {
	for n := 1; n <= 2*sectorBytes; n++ {
		want := [][]byte{filled(0, n), filled(7, 3)}
		data := make([]byte, headerBytes)
		for i, batch := range want {
			data = append(data, encodeRecord(nil, len(data), uint64(i)+1, batch)...)
		}
		records := scanner{data: append(data, make([]byte, smallSegment-len(data))...), offset: headerBytes, index: 1}
		for _, batch := range append(want, nil) {
			if got, err := records.next(); err != nil || !bytes.Equal(got, batch) {
				t.Fatalf("length %d: got %d bytes and %v, want %d bytes", n, len(got), err, len(batch))
			}
		}
	}
}

func TestSnapshotsTrimWhileAppending(t *testing.T) {
	dir := t.TempDir()
	s := openSmall(t, dir)
	var want [][]byte
	saved := make(chan error, 1)
	saved <- nil
	for i := range byte(200) {
		want = append(want, filled(i, 600))
		appendAll(t, s, want[i])
		if i%20 == 19 {
			must(t, <-saved)
			go func(covered [][]byte) {
				saved <- s.SaveSnapshot(t.Context(), uint64(len(covered)), partsOf(covered...))
			}(want)
		}
	}
	must(t, <-saved)
	must(t, s.Close())
	if left := readImage(t, dir); len(left) != 4 {
		t.Errorf("%d files are left, want the manifest, the snapshot, the tail and the spare", len(left))
	}
	s = openSmall(t, dir)
	wantContents(t, s, want)
	must(t, s.Close())
}

func TestAppendIsOneWriteAndOneSync(t *testing.T) {
	d := newFakeDisk(t.TempDir(), 0)
	s, err := open(d.dir, d, smallSegment)
	must(t, err)
	appendAll(t, s, []byte("first"))
	must(t, s.awaitSpare())
	var steps []string
	d.before = func(step string) error { steps = append(steps, step); return nil }
	appendAll(t, s, filled(1, 1000))
	if !slices.Equal(steps, []string{"write", "sync"}) {
		t.Errorf("an append took the steps %v", steps)
	}
	must(t, s.Close())
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{100, 6400} {
		b.Run(fmt.Sprintf("%dB", size), func(b *testing.B) {
			s, err := Open(b.TempDir())
			must(b, err)
			batch := filled(1, size)
			b.ReportAllocs()
			for index := uint64(1); b.Loop(); index++ {
				if err := s.Append(b.Context(), index, batch); err != nil {
					b.Fatal(err)
				}
			}
			must(b, s.Close())
		})
	}
}

func BenchmarkOpenAndRead50MB(b *testing.B) {
	dir := b.TempDir()
	s, err := open(dir, unsyncedDisk{}, defaultSegmentBytes)
	must(b, err)
	appendAll(b, s, slices.Repeat([][]byte{filled(1, 500)}, 100_000)...)
	must(b, s.Close())
	for b.Loop() {
		s, err := Open(dir)
		must(b, err)
		must(b, s.Read(b.Context(), 1, func(uint64, []byte) error { return nil }))
		must(b, s.Close())
	}
}
