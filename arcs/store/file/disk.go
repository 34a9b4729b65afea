package file

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const (
	tempSuffix = ".tmp"

	// syncEveryBytes bounds the unsynced data that an append's own sync can
	// find queued ahead of it.
	syncEveryBytes = 256 << 10
)

// disk is every call that changes files, so that tests can fail each one.
type disk interface {
	open(path string, flag int) (writer, error)
	rename(from, to string) error
	remove(path string) error
	syncDir(dir string) error
}

type writer interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Stat() (fs.FileInfo, error)
	sync() error
}

type osDisk struct{}

type osFile struct{ *os.File }

func (osDisk) open(path string, flag int) (writer, error) {
	f, err := os.OpenFile(path, os.O_RDWR|flag, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (osDisk) remove(path string) error { return os.Remove(path) }

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

// advise adds what to do about an error of the file system.
func (s *Store) advise(err error) error {
	switch _, fromSystem := errors.AsType[syscall.Errno](err); {
	case !fromSystem:
		return err
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w; make %s and its files writable for the user that Caddy runs as", err, s.dir)
	}
	return fmt.Errorf("%w; check that %s is a directory on a working disk with free space", err, s.dir)
}

// replace durably puts a whole new file at path.
func (s *Store) replace(path string, fill func(io.Writer) error) error {
	if err := s.writeTemp(path, fill); err != nil {
		return err
	}
	if err := s.publish(path); err != nil {
		return err
	}
	return s.disk.syncDir(s.dir)
}

// writeTemp writes and syncs the file that publish moves to path.
func (s *Store) writeTemp(path string, fill func(io.Writer) error) error {
	f, err := s.disk.open(path+tempSuffix, os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(&syncingWriter{file: f}, syncEveryBytes)
	if err = fill(buffered); err == nil {
		err = buffered.Flush()
	}
	return s.discardTempOn(errors.Join(err, f.Close()), path)
}

func (s *Store) publish(path string) error {
	return s.discardTempOn(s.disk.rename(path+tempSuffix, path), path)
}

// discardTempOn gives the space back after a failure, as the disk may be full.
func (s *Store) discardTempOn(err error, path string) error {
	if err != nil {
		_ = s.disk.remove(path + tempSuffix) // Otherwise the next attempt overwrites it.
	}
	return err
}

func writeSynced(f writer, data []byte, offset int64) error {
	if _, err := f.WriteAt(data, offset); err != nil {
		return err
	}
	return f.sync()
}

// syncingWriter fills a file from its start, syncing piece by piece.
type syncingWriter struct {
	file   writer
	offset int64
}

func (w *syncingWriter) Write(data []byte) (int, error) {
	for done := 0; done < len(data); done += syncEveryBytes {
		piece := data[done:min(done+syncEveryBytes, len(data))]
		if err := writeSynced(w.file, piece, w.offset); err != nil {
			return done, err
		}
		w.offset += int64(len(piece))
	}
	return len(data), nil
}
