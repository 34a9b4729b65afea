package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// CloseOrUndo is Close, except that a store that Open created and that has taken
// no batch is removed again, with the directories that were made for it.
func (s *Store) CloseOrUndo() error {
	if !s.created || s.last.Load() > 0 {
		return s.Close()
	}
	_ = s.awaitSpare() // It is removed, however far it got.
	s.closeFile()
	err := s.removeFiles()
	err = errors.Join(err, s.release(err == nil))
	s.removeNewDirs()
	return s.advise(err)
}

// removeFiles leaves a sound empty store wherever it is interrupted.
func (s *Store) removeFiles() error {
	if err := s.updateManifest(func(m *manifest) { m.newest = 0 }); err != nil {
		return err
	}
	if err := s.removeSegmentsBefore(2); err != nil {
		return err
	}
	if err := s.disk.syncDir(s.dir); err != nil {
		return err
	}
	return s.disk.remove(s.path(manifestName))
}

// release unlocks the store. The lock file can go only once it is closed, on
// Windows, and elsewhere only while the directory is still locked.
func (s *Store) release(removeLock bool) error {
	err := s.lock.file.Unlock()
	if removeLock {
		_ = os.Remove(s.path(lockName)) // Alone, it is no store.
	}
	return errors.Join(err, s.lock.Unlock())
}

// missingDirs lists dir and its ancestors for as long as they do not exist.
func missingDirs(dir string) (missing []string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

func (s *Store) removeNewDirs() {
	for _, dir := range s.newDirs {
		_ = os.Remove(dir) // One that has come into use is not empty, and stays.
	}
}
