package file

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
)

const (
	segmentPrefix = "segment-"

	// defaultSegmentBytes is part of the format, and holds the largest batch.
	defaultSegmentBytes = 2 << 20
)

// segment is a segment file that holds at least one batch.
type segment struct {
	number uint64
	first  uint64 // its first batch
}

func (s *Store) segmentPath(number uint64) string {
	return s.path(fmt.Sprintf("%s%012d", segmentPrefix, number))
}

func segmentNumber(name string) (uint64, bool) {
	digits, ok := strings.CutPrefix(name, segmentPrefix)
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, ok && err == nil
}

// scan reads a segment into buf, which has a segment's size.
func (s *Store) scan(seg segment, buf []byte) (*scanner, error) {
	path := s.segmentPath(seg.number)
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(path, "is missing")
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := buf[:min(info.Size(), int64(len(buf)))]
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, err
	}
	fields, err := decodeHeader(path, data, segmentMagic)
	switch {
	case err != nil:
		return nil, err
	case info.Size() != int64(len(buf)):
		return nil, damaged(path, fmt.Sprintf("has %d bytes instead of %d", info.Size(), len(buf)))
	case fields[0] != seg.number:
		return nil, damaged(path, fmt.Sprintf("is a copy of segment %d", fields[0]))
	}
	return &scanner{path: path, data: data, offset: headerBytes, index: seg.first}, nil
}

// prepareSpare starts making the segment after the tail, so that no append has
// to wait for it.
func (s *Store) prepareSpare() {
	number := s.tail.number + 1
	spare := sync.OnceValue(func() error { return s.createSegment(number) })
	s.awaitSpare = spare
	go spare() //nolint:errcheck // awaitSpare returns the error.
}

// needSpare waits for the spare, and tries afresh if an attempt failed.
func (s *Store) needSpare() error {
	if s.awaitSpare() != nil {
		s.prepareSpare()
	}
	return s.awaitSpare()
}

// createSegment writes real zeros: space that is merely reserved would make
// each append's sync update the file system's metadata too.
func (s *Store) createSegment(number uint64) error {
	err := s.replace(s.segmentPath(number), func(w io.Writer) error {
		_, err := w.Write(encodeHeader(segmentMagic, headerFields{number}))
		for at := headerBytes; err == nil && at < s.segmentBytes; at += sectorRoom(at) {
			_, err = w.Write(blankSector[:sectorRoom(at)])
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.updateManifest(func(m *manifest) { m.newest = number })
}

// trim removes the segments that the snapshot covers, except the tail.
func (s *Store) trim() error {
	s.filesMu.Lock()
	s.segmentsMu.Lock()
	for len(s.segments) > 1 && s.segments[1].first <= s.snapshotIndex.Load()+1 {
		s.segments = s.segments[1:]
	}
	kept := s.segments
	s.segmentsMu.Unlock()
	s.filesMu.Unlock()
	if len(kept) == 0 {
		return nil
	}
	oldest := kept[0]
	if err := s.updateManifest(func(m *manifest) { m.oldest, m.first = oldest.number, oldest.first }); err != nil {
		return err
	}
	return s.removeSegmentsBefore(oldest.number)
}

func (s *Store) removeSegmentsBefore(oldest uint64) error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if number, ok := segmentNumber(entry.Name()); ok && number < oldest {
			err = errors.Join(err, s.disk.remove(s.path(entry.Name())))
		}
	}
	return err
}
