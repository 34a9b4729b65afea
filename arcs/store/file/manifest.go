package file

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

const manifestName = "manifest"

// manifest says what must exist, so that a missing file is never mistaken for
// a shorter log. A segment is listed before it takes a batch, and unlisted
// before it is removed.
type manifest struct {
	oldest, newest uint64 // segment numbers; newest is 0 before the first exists
	first          uint64 // the batch that begins the oldest segment
	reached        uint64 // the log goes at least this far
}

func readManifest(path string) (manifest, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return manifest{}, err
	}
	fields, err := decodeHeader(path, data, manifestMagic)
	if err == nil && len(data) != headerBytes {
		err = damaged(path, "has bytes after its end")
	}
	return manifest{oldest: fields[0], newest: fields[1], first: fields[2], reached: fields[3]}, err
}

// updateManifest durably applies change, and notes how far the log has come.
func (s *Store) updateManifest(change func(*manifest)) error {
	s.manifestMu.Lock()
	defer s.manifestMu.Unlock()
	m := s.manifest
	m.reached = s.last.Load()
	change(&m)
	if m == s.manifest {
		return nil
	}
	return s.writeManifest(m)
}

// restoreManifest writes the manifest again if it has been deleted.
func (s *Store) restoreManifest() error {
	if _, err := os.Stat(s.path(manifestName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.manifestMu.Lock()
	defer s.manifestMu.Unlock()
	return s.writeManifest(s.manifest)
}

func (s *Store) writeManifest(m manifest) error {
	err := s.replace(s.path(manifestName), func(w io.Writer) error {
		_, err := w.Write(encodeHeader(manifestMagic, headerFields{m.oldest, m.newest, m.first, m.reached}))
		return err
	})
	if err == nil {
		s.manifest = m
		s.newestSegment.Store(m.newest)
	}
	return err
}
