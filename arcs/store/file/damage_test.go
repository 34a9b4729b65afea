package file

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// sample returns a killed store with a snapshot, batches in segments 2 to 4
// and a spare. Its batches hold runs of zeros, and one is followed by padding.
func sample(t *testing.T) (image, [][]byte) {
	t.Helper()
	batches := [][]byte{filled(1, 1), filled(2, 20), filled(3, 1000), filled(4, 1000), filled(0, 1500), filled(6, 440), {0}, filled(0, 1100)}
	dir := t.TempDir()
	s := openSmall(t, dir)
	appendAll(t, s, batches[:6]...)
	must(t, s.awaitSpare())
	must(t, s.SaveSnapshot(t.Context(), 3, partsOf(batches[:3]...)))
	appendAll(t, s, batches[6:]...)
	kill(t, s)
	files := readImage(t, dir)
	want := []string{manifestName, segmentName(2), segmentName(3), segmentName(4), segmentName(5), snapshotName}
	if got := slices.Sorted(maps.Keys(files)); !slices.Equal(got, want) {
		t.Fatalf("the sample has the files %v", got)
	}
	return files, batches
}

// wantRefused checks that Open refuses the files, names one and changes none.
func wantRefused(t *testing.T, dir string, files image, want error, name, change string) {
	t.Helper()
	files.restore(t, dir)
	_, err := open(dir, unsyncedDisk{}, smallSegment)
	if !errors.Is(err, want) || !strings.Contains(err.Error(), filepath.Join(dir, name)) {
		t.Fatalf("%s: got %v, want %q naming %s", change, err, want, name)
	}
	if !maps.EqualFunc(readImage(t, dir), files, bytes.Equal) {
		t.Fatalf("%s: the refused store was changed", change)
	}
}

func TestEveryChangedByteIsRefused(t *testing.T) {
	t.Parallel()
	files, _ := sample(t)
	dir := t.TempDir()
	for name, data := range files {
		for at, old := range data {
			changed := bytes.Clone(data)
			// Zero is the value most like an interrupted write.
			if changed[at] = 0; old == 0 {
				changed[at] = 1 << (at % 8)
			}
			wantRefused(t, dir, files.with(name, changed), store.ErrDamaged, name, fmt.Sprintf("byte %d changed", at))
		}
	}
}

func TestEveryWrongLengthIsRefused(t *testing.T) {
	t.Parallel()
	files, _ := sample(t)
	dir := t.TempDir()
	for name, data := range files {
		for n := range data {
			wantRefused(t, dir, files.with(name, data[:n]), store.ErrDamaged, name, fmt.Sprintf("cut to %d bytes", n))
		}
		wantRefused(t, dir, files.with(name, append(bytes.Clone(data), 0)), store.ErrDamaged, name, "lengthened")
	}
}

func TestEverySetOfMissingFilesIsRefused(t *testing.T) {
	files, _ := sample(t)
	names := slices.Sorted(maps.Keys(files))
	dir := t.TempDir()
	for set := 1; set < 1<<len(names)-1; set++ {
		left := files.with(snapshotName+tempSuffix, []byte("debris"))
		var missing []string
		for i, name := range names {
			if set>>i&1 == 1 {
				delete(left, name)
				missing = append(missing, name)
			}
		}
		wantRefused(t, dir, left, store.ErrDamaged, missing[0], fmt.Sprint("without ", missing))
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	files, _ := sample(t)
	for name, data := range files {
		newer := append(bytes.Clone(data), "more"...)
		order.PutUint32(newer[8:], formatVersion+1)
		order.PutUint32(newer[headerBytes-4:], crc32.Checksum(newer[:headerBytes-4], castagnoli))
		wantRefused(t, t.TempDir(), files.with(name, newer), store.ErrNewer, name, "newer")
	}
}

func TestZeroedRecordsBeforeGoodOnesAreRefused(t *testing.T) {
	files, _ := sample(t)
	const seventhEnd = sectorBytes + fragmentHeaderBytes + 1
	for _, c := range []struct {
		change   string
		segment  uint64
		from, to int
	}{
		{"a whole record", 4, sectorBytes, seventhEnd},
		{"a record and the start of the next", 4, sectorBytes, 2 * sectorBytes},
		{"the end of an earlier segment", 3, 3 * sectorBytes, smallSegment},
		{"all of the first segment's records", 2, headerBytes, smallSegment},
	} {
		data := bytes.Clone(files[segmentName(c.segment)])
		clear(data[c.from:c.to])
		wantRefused(t, t.TempDir(), files.with(segmentName(c.segment), data), store.ErrDamaged, segmentPrefix, c.change)
	}
}

func TestFilesFromDifferentTimesAreRefused(t *testing.T) {
	earlier, batches := sample(t)
	dir := t.TempDir()
	earlier.restore(t, dir)
	s := openSmall(t, dir)
	appendAll(t, s, filled(9, 1500), filled(10, 1500))
	must(t, s.SaveSnapshot(t.Context(), 8, partsOf(batches...)))
	must(t, s.Close())
	later := readImage(t, dir)

	wantRefused(t, dir, later.with(snapshotName, earlier[snapshotName]), store.ErrDamaged, snapshotName, "an old snapshot")
	wantRefused(t, dir, later.with(segmentName(5), later[segmentName(7)]), store.ErrDamaged, segmentName(5), "a misnamed segment")
	// After Close, not even the last batch may be blank.
	blanked := append(bytes.Clone(later[segmentName(6)][:headerBytes]), make([]byte, smallSegment-headerBytes)...)
	wantRefused(t, dir, later.with(segmentName(6), blanked), store.ErrDamaged, segmentPrefix, "a blank last batch")
	mixed := maps.Clone(earlier)
	maps.Copy(mixed, later)
	wantRefused(t, dir, mixed.with(manifestName, earlier[manifestName]), store.ErrDamaged, manifestName, "an old manifest")
}

func TestDamageAfterOpenIsReported(t *testing.T) {
	files, _ := sample(t)
	for _, name := range []string{snapshotName, segmentName(3)} {
		dir := t.TempDir()
		files.restore(t, dir)
		s := openSmall(t, dir)
		data := bytes.Clone(files[name])
		clear(data[sectorBytes:])
		files.with(name, data).restore(t, dir)
		if _, err := contents(t, s); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("%s: got %v, want ErrDamaged", name, err)
		}
		must(t, s.Close())
	}
}

func TestTornWriteOfAnySectors(t *testing.T) {
	const sectors = smallSegment / sectorBytes
	for _, c := range []struct {
		name        string
		first, torn []byte
		segment     uint64
	}{
		{"after a batch", filled(1, 100), filled(2, 1700), 1},
		{"of zeros", filled(1, 100), filled(0, 1700), 1},
		{"in a new segment", filled(1, 1000), filled(2, 1700), 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, name := t.TempDir(), segmentName(c.segment)
			s := openSmall(t, dir)
			appendAll(t, s, c.first)
			must(t, s.awaitSpare())
			before := readImage(t, dir)
			appendAll(t, s, c.torn)
			kill(t, s)
			after := readImage(t, dir)[name]

			for persisted := range 1 << sectors {
				data := bytes.Clone(before[name])
				for i := range sectors {
					if persisted>>i&1 == 1 {
						copy(data[i*sectorBytes:], after[i*sectorBytes:(i+1)*sectorBytes])
					}
				}
				want := [][]byte{c.first}
				if persisted == 1<<sectors-1 {
					want = append(want, c.torn)
				}
				before.with(name, data).restore(t, dir)
				// The second round would trip over remains of the torn batch.
				crash{settled: want}.check(t, dir)
				crash{settled: append(want, []byte("after"))}.check(t, dir)
			}
		})
	}
}

// Believing this one would remove every segment as trimmed.
func TestManifestThatListsNoBatchIsRefused(t *testing.T) {
	files, _ := sample(t)
	manifest := encodeHeader(manifestMagic, headerFields{9, 5, 4, 3})
	wantRefused(t, t.TempDir(), files.with(manifestName, manifest), store.ErrDamaged, manifestName, "the oldest segment after the newest")
}
