package file

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// An open file takes writes and syncs even after it has been deleted or moved, and
// the next start would not find them. So each append first checks that the store
// is where it was. That takes one stat of the directory and one small read. The
// other files are looked at only if the directory may have changed.

const (
	// timestampTick is how long after one change another may get the same timestamp.
	timestampTick = 20 * time.Millisecond
	// recheckInterval covers file systems whose timestamps are coarser than that.
	recheckInterval = time.Second
)

var errNotInPlace = errors.New("has been deleted, moved or replaced while the store is open")

func notInPlace(path string) error {
	return fmt.Errorf("%s %w; put it back, or save the leases with `caddy arcs export`, "+
		"restart Caddy with an empty directory and import them", path, errNotInPlace)
}

// statInPlace is os.Stat for a path that the store needs.
func statInPlace(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = notInPlace(path)
	}
	return info, err
}

// guardedDisk changes files only while the path leads to the directory that was
// locked. Any other may hold a backup, or the store of another process.
type guardedDisk struct {
	disk
	path   string
	locked fs.FileInfo
}

func (d guardedDisk) statDir() (fs.FileInfo, error) {
	info, err := statInPlace(d.path)
	if err == nil && !os.SameFile(info, d.locked) {
		err = notInPlace(d.path)
	}
	return info, err
}

func (d guardedDisk) open(path string, flag int) (writer, error) {
	if _, err := d.statDir(); err != nil {
		return nil, err
	}
	return d.disk.open(path, flag)
}

func (d guardedDisk) rename(from, to string) error {
	if _, err := d.statDir(); err != nil {
		return err
	}
	return d.disk.rename(from, to)
}

func (d guardedDisk) remove(path string) error {
	if _, err := d.statDir(); err != nil {
		return err
	}
	return d.disk.remove(path)
}

// dirChanges decides when the files are worth looking at.
type dirChanges struct {
	// modified is the directory's timestamp, and noticed is when we first saw it.
	modified, noticed time.Time
	// checked is when the files were last found in place.
	checked time.Time
}

func (c *dirChanges) checkDue(modified, now time.Time) bool {
	if !modified.Equal(c.modified) {
		c.modified, c.noticed = modified, now
	}
	return c.checked.Sub(c.noticed) < timestampTick || now.Sub(c.checked) >= recheckInterval
}

// landmark is the beginning of the last batch, with its index and checksum. A
// copy from before that batch lacks it.
type landmark struct {
	offset int
	bytes  [fragmentHeaderBytes]byte
}

// checkInPlace returns nil if a start would find all that the store holds.
func (s *Store) checkInPlace() error {
	now := time.Now()
	dir, err := s.disk.statDir()
	if err != nil {
		return err
	}
	if !s.changes.checkDue(dir.ModTime(), now) {
		return s.checkLastBatch()
	}
	if err := s.checkFiles(); err != nil {
		return err
	}
	if err := s.checkLastBatch(); err != nil {
		return err
	}
	if err := s.restoreManifest(); err != nil {
		return err
	}
	s.changes.checked = now
	return nil
}

// checkFiles holds the list of segments, since a segment leaves that before it is trimmed.
func (s *Store) checkFiles() error {
	s.segmentsMu.Lock()
	defer s.segmentsMu.Unlock()
	oldest := uint64(1)
	if len(s.segments) > 0 {
		oldest = s.segments[0].number
	}
	for number := oldest; number <= s.newestSegment.Load(); number++ {
		info, err := statInPlace(s.segmentPath(number))
		if err != nil {
			return err
		}
		if info.Size() != int64(s.segmentBytes) {
			return notInPlace(s.segmentPath(number))
		}
		if s.file != nil && number == s.fileNumber && !os.SameFile(info, s.fileInfo) {
			s.closeFile() // The file that has its name now will do, if it has the last batch.
		}
	}
	if s.snapshotIndex.Load() == 0 {
		return nil
	}
	_, err := statInPlace(s.path(snapshotName))
	return err
}

func (s *Store) checkLastBatch() error {
	if s.tail.number == 0 {
		return nil
	}
	if err := s.openSegment(s.tail.number); err != nil {
		return err
	}
	var found [fragmentHeaderBytes]byte
	if _, err := s.file.ReadAt(found[:], int64(s.landmark.offset)); err != nil && !errors.Is(err, io.EOF) {
		s.closeFile()
		return err
	}
	if found != s.landmark.bytes {
		return notInPlace(s.segmentPath(s.tail.number))
	}
	return nil
}
