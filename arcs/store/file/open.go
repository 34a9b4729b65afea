package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Open locks and verifies the store in dir, or creates one if dir holds none.
// It changes nothing in a store that it refuses with store.ErrLocked,
// store.ErrDamaged or store.ErrNewer.
func Open(dir string) (*Store, error) {
	return open(dir, osDisk{}, defaultSegmentBytes)
}

func open(dir string, d disk, segmentBytes int) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, disk: guardedDisk{disk: d, path: dir}, segmentBytes: segmentBytes, newDirs: missingDirs(dir)}
	if err := s.lockAndLoad(); err != nil {
		s.removeNewDirs()
		return nil, s.advise(err)
	}
	if s.manifest.newest > s.tail.number {
		s.awaitSpare = func() error { return nil }
	} else {
		s.prepareSpare()
	}
	return s, nil
}

func (s *Store) lockAndLoad() (err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	if s.lock, err = lockDir(s.dir); err != nil {
		return err
	}
	if s.disk.locked, err = os.Stat(s.dir); err == nil {
		err = s.load()
	}
	if err != nil {
		s.closeFile()
		return errors.Join(err, s.release(s.created))
	}
	return nil
}

// inventory is what a directory holds of ours.
type inventory struct {
	newestSegment uint64
	hasSnapshot   bool
	temporary     []string
}

func takeInventory(dir string) (inventory, error) {
	var found inventory
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name, temporary := strings.CutSuffix(entry.Name(), tempSuffix)
		number, isSegment := segmentNumber(name)
		switch {
		case temporary && (isSegment || name == snapshotName || name == manifestName):
			found.temporary = append(found.temporary, entry.Name())
		case isSegment:
			found.newestSegment = max(found.newestSegment, number)
		case name == snapshotName:
			found.hasSnapshot = true
		}
	}
	return found, err
}

// load verifies everything before it writes anything.
func (s *Store) load() error {
	found, err := takeInventory(s.dir)
	if err != nil {
		return err
	}
	// Before the first batch, the tail is a full segment 0 that has no file.
	s.tail = position{0, s.segmentBytes}
	s.manifest, err = readManifest(s.path(manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		if found.newestSegment > 0 || found.hasSnapshot {
			return damaged(s.path(manifestName), "is missing")
		}
		return s.create()
	}
	if err != nil {
		return err
	}
	s.newestSegment.Store(s.manifest.newest)
	if err := s.verifyLog(max(found.newestSegment, s.manifest.newest)); err != nil {
		return err
	}
	if err := s.verifySnapshot(); err != nil {
		return err
	}

	// A killed process leaves renames and writes that only the cache holds.
	if err := s.disk.syncDir(s.dir); err != nil {
		return err
	}
	if err := s.settle(); err != nil {
		return err
	}
	for _, name := range found.temporary {
		err = errors.Join(err, s.disk.remove(s.path(name)))
	}
	return errors.Join(err, s.removeSegmentsBefore(s.manifest.oldest))
}

func (s *Store) create() error {
	s.created = true
	// Any ancestor may be new. Those that are not may be unreadable or refuse
	// a sync, and a broken disk fails the manifest anyway.
	for dir := s.dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		_ = s.disk.syncDir(filepath.Dir(dir))
	}
	return s.updateManifest(func(m *manifest) { m.oldest, m.first = 1, 1 })
}

// verifyLog checks the segments up to newest, finds the tail, and plans the
// repairs that make it durable as found.
func (s *Store) verifyLog(newest uint64) error {
	buf := make([]byte, s.segmentBytes)
	next := s.manifest.first
	for number := s.manifest.oldest; number <= newest; number++ {
		seg := segment{number, next}
		records, err := s.scan(seg, buf)
		if err != nil {
			return err
		}
		lastStart, err := records.skipToEnd()
		if err != nil {
			return err
		}
		next = records.index
		if next > seg.first {
			s.segments = append(s.segments, seg)
			s.tail = position{number, records.offset}
			s.landmark = landmark{lastStart, [fragmentHeaderBytes]byte(buf[lastStart:])}
			s.repairs = nil
		}
		// Only the last batch and what follows it can be unsynced or torn,
		// and the tail is one of the two newest segments.
		if number+1 >= s.manifest.newest && number <= s.manifest.newest {
			data := make([]byte, s.segmentBytes-lastStart)
			copy(data, buf[lastStart:records.offset])
			s.repairs = append(s.repairs, repair{position{number, lastStart}, data})
		}
	}
	s.last.Store(next - 1)
	switch {
	case s.tail.number > s.manifest.newest:
		return damaged(s.path(manifestName), "is older than the segments")
	case next <= s.manifest.reached:
		return damaged(s.segmentPath(max(s.tail.number, s.manifest.oldest)),
			fmt.Sprintf("ends the log at batch %d, though it had reached %d", next-1, s.manifest.reached))
	case len(s.segments) == 0 && (s.manifest.oldest != 1 || s.manifest.first != 1):
		// Trimming always keeps a batch.
		return damaged(s.path(manifestName), "lists no segment that has a batch")
	}
	return nil
}

func (s *Store) verifySnapshot() error {
	index, err := s.LoadSnapshot(context.Background(), func([]byte) error { return nil })
	if first, last := s.firstIndex(), s.last.Load(); err == nil && (index+1 < first || index > last) {
		err = damaged(s.path(snapshotName), fmt.Sprintf("ends at batch %d, but the log holds batches %d to %d", index, first, last))
	}
	s.snapshotIndex.Store(index)
	return err
}
