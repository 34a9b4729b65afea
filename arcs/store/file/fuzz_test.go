package file

import (
	"bytes"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// The kinds of edit, which takes editBytes: kind, file, offset (2), amount.
const (
	flipBits = iota
	setByte
	zeroRun
	zeroSector
	cutFile
	removeFile
	copyFile
	copySector
	editKinds

	editBytes = 5
)

// edited returns a copy of the files with the edits made.
func (files image) edited(edits []byte) image {
	names, result := slices.Sorted(maps.Keys(files)), maps.Clone(files)
	for ; len(edits) >= editBytes; edits = edits[editBytes:] {
		name, amount := names[int(edits[1])%len(names)], edits[4]
		data, other := bytes.Clone(result[name]), files[names[int(amount)%len(names)]]
		if len(data) == 0 {
			continue
		}
		at := int(order.Uint16(edits[2:])) % len(data)
		sector := data[at:min(at+sectorRoom(at), len(data))]
		switch edits[0] % editKinds {
		case flipBits:
			data[at] ^= amount
		case setByte:
			data[at] = amount
		case zeroRun:
			clear(data[at:min(at+16*int(amount), len(data))])
		case zeroSector:
			clear(sector)
		case cutFile:
			data = data[:at]
		case removeFile:
			delete(result, name)
			continue
		case copyFile:
			data = other
		case copySector:
			copy(sector, other[at%len(other):])
		}
		result[name] = data
	}
	return result
}

// sealHeaders mends each header's checksum, so that the numbers in it are believed.
func (files image) sealHeaders() {
	for name, data := range files {
		if len(data) >= headerBytes {
			files[name] = bytes.Clone(data)
			order.PutUint32(files[name][headerBytes-4:], crc32.Checksum(data[:headerBytes-4], castagnoli))
		}
	}
}

// FuzzOpen checks that a changed store is either refused by name and left alone,
// or opens with what was written and goes on working.
func FuzzOpen(f *testing.F) {
	for kind := range byte(editKinds) {
		for file := range byte(6) {
			f.Add([]byte{kind, file, 12, 0, 1}, false, true)
			f.Add([]byte{kind, file, 0, 2, 100}, file%2 == 0, false)
		}
	}
	var killed, stopped image
	var written [][]byte
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, edits []byte, cleanStop, sealed bool) {
		if killed == nil {
			killed, written = sample(t)
			killed.restore(t, dir)
			must(t, openSmall(t, dir).Close())
			stopped = readImage(t, dir)
		}
		files := killed
		if cleanStop {
			files = stopped
		}
		noted, err := decodeHeader(manifestName, files[manifestName], manifestMagic)
		must(t, err)
		if files = files.edited(edits); len(files) == 0 {
			t.Skip("an empty directory is a new store")
		}
		if sealed {
			files.sealHeaders()
		}
		files.restore(t, dir)

		s, err := open(dir, unsyncedDisk{}, smallSegment)
		if err != nil {
			if !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrNewer) || !strings.Contains(err.Error(), dir) {
				t.Fatalf("the refusal is %v", err)
			}
			if !maps.EqualFunc(readImage(t, dir), files, bytes.Equal) {
				t.Fatal("the refused store was changed")
			}
			return
		}
		defer func() { kill(t, s) }()
		got, err := contents(t, s)
		must(t, err)
		// Only batches past the manifest's note can pass for an interrupted write.
		if !sealed && (len(got) < int(noted[3]) || len(got) > len(written) || !sameBatches(got, written[:len(got)])) {
			t.Fatalf("the store opened with %d batches, which are not the first %d or more written", len(got), noted[3])
		}
		more := [][]byte{filled(9, 30), filled(10, 1500), filled(11, 1500)}
		appendAll(t, s, more...)
		must(t, s.Close())
		s = openSmall(t, dir)
		wantContents(t, s, append(got, more...))
	})
}
