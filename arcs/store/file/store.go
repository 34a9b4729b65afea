// Package file is the default store: a log of fixed-size segment files and a
// snapshot, in one directory. docs/contributing/formats.md describes the format.
package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// Store is a store.Store in a directory that it has locked.
type Store struct {
	dir          string
	disk         guardedDisk
	segmentBytes int
	lock         dirLock
	last         atomic.Uint64 // the last durable batch
	// These are 0 until there is a snapshot, and until the manifest lists a segment.
	snapshotIndex, newestSegment atomic.Uint64

	// What Open made: the store's files, and directories, deepest first.
	created bool
	newDirs []string

	// Owned by the goroutine that appends.
	tail       position     // where the last batch ends
	file       writer       // the segment last written, or nil
	fileNumber uint64       // and its number
	fileInfo   fs.FileInfo  // and its identity
	record     []byte       // reused by each append
	repairs    []repair     // due before the log is read or grows
	awaitSpare func() error // returns once the segment after the tail is ready
	landmark   landmark
	changes    dirChanges

	// filesMu keeps a reader's files from being replaced or trimmed.
	filesMu sync.Mutex

	segmentsMu sync.Mutex
	segments   []segment

	manifestMu sync.Mutex
	manifest   manifest
}

var _ store.Store = (*Store)(nil)

type position struct {
	number uint64 // of a segment
	offset int
}

// repair is a range of a segment whose state on the disk is unknown, and what
// it must hold. Syncing again would not do: after a failed sync, the kernel may
// mark pages clean that it never wrote.
type repair struct {
	at   position
	data []byte
}

// Append implements store.Store, with one write and one sync.
func (s *Store) Append(_ context.Context, index uint64, batch []byte) error {
	if err := store.CheckSize(batch); err != nil {
		return err
	}
	if next := s.last.Load() + 1; index != next {
		return fmt.Errorf("batch %d in %s, which expects %d: %w", index, s.dir, next, store.ErrConflict)
	}
	if err := s.checkInPlace(); err != nil {
		return s.advise(err)
	}
	if err := s.settle(); err != nil {
		return s.advise(err)
	}
	at := s.tail
	s.record = encodeRecord(s.record, at.offset, index, batch)
	rotating := at.offset+len(s.record) > s.segmentBytes
	if rotating {
		if err := s.needSpare(); err != nil {
			return s.advise(err)
		}
		at = position{at.number + 1, headerBytes}
		s.record = encodeRecord(s.record, at.offset, index, batch)
	}
	if err := s.write(at, s.record); err != nil {
		s.repairs = append(s.repairs, repair{at, make([]byte, len(s.record))})
		return s.advise(err)
	}
	s.tail = position{at.number, at.offset + len(s.record)}
	s.landmark = landmark{at.offset, [fragmentHeaderBytes]byte(s.record)}
	s.last.Store(index)
	if rotating {
		s.segmentsMu.Lock()
		s.segments = append(s.segments, segment{at.number, index})
		s.segmentsMu.Unlock()
		s.prepareSpare()
	}
	return nil
}

// write durably overwrites part of a segment.
func (s *Store) write(at position, data []byte) error {
	err := s.openSegment(at.number)
	if err == nil {
		err = writeSynced(s.file, data, int64(at.offset))
	}
	if err != nil {
		s.closeFile() // A descriptor can stay broken after the disk has recovered.
	}
	return err
}

// openSegment makes a segment s.file, unless it is that already.
func (s *Store) openSegment(number uint64) (err error) {
	if s.file != nil && s.fileNumber == number {
		return nil
	}
	s.closeFile()
	if s.file, err = s.disk.open(s.segmentPath(number), 0); err != nil {
		return err
	}
	s.fileNumber = number
	if s.fileInfo, err = s.file.Stat(); err != nil {
		s.closeFile()
	}
	return err
}

func (s *Store) closeFile() {
	if s.file != nil {
		_ = s.file.Close() // Each write was synced or has a repair.
		s.file = nil
	}
}

// settle makes the disk agree with s.last.
func (s *Store) settle() error {
	for _, r := range s.repairs {
		if err := s.write(r.at, r.data); err != nil {
			return err
		}
	}
	s.repairs = nil
	return nil
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, from uint64, each func(index uint64, batch []byte) error) error {
	if err := s.settle(); err != nil {
		return s.advise(err)
	}
	end := s.last.Load() + 1
	if from == end {
		return nil
	}
	if from > end {
		return fmt.Errorf("batch %d in %s: %w", from, s.dir, store.ErrRewound)
	}
	s.filesMu.Lock()
	defer s.filesMu.Unlock()
	if from < s.firstIndex() {
		return fmt.Errorf("batch %d in %s: %w", from, s.dir, store.ErrTrimmed)
	}
	buf := make([]byte, s.segmentBytes)
	segments := s.liveSegments()
	for i, seg := range segments {
		until := end
		if i+1 < len(segments) {
			until = segments[i+1].first
		}
		if until <= from {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.readSegment(seg, buf, from, until, each); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) readSegment(seg segment, buf []byte, from, until uint64, each func(uint64, []byte) error) error {
	records, err := s.scan(seg, buf)
	for index := seg.first; err == nil && index < until; index++ {
		var batch []byte
		switch batch, err = records.next(); {
		case err != nil:
		case batch == nil:
			err = records.corrupt(records.offset)
		case index >= from:
			err = each(index, batch)
		}
	}
	return err
}

func (s *Store) liveSegments() []segment {
	s.segmentsMu.Lock()
	defer s.segmentsMu.Unlock()
	return s.segments
}

// firstIndex is the first batch that has not been trimmed.
func (s *Store) firstIndex() uint64 {
	if segments := s.liveSegments(); len(segments) > 0 {
		return segments[0].first
	}
	return 1
}

// Close implements store.Store. It records where the log ends, so that not even
// the last batch can later pass for an interrupted write.
func (s *Store) Close() error {
	_ = s.awaitSpare() // The next Open tries again.
	err := s.checkInPlace()
	s.closeFile()
	if err == nil {
		err = s.updateManifest(func(*manifest) {})
	}
	return errors.Join(s.advise(err), s.lock.Unlock())
}
