package file

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// After its header, a snapshot is a run of parts, each behind its length (4
// bytes) and a checksum (4) of all lengths and parts so far. An empty part
// ends it.
const (
	snapshotName    = "snapshot"
	partHeaderBytes = 8
)

// SaveSnapshot implements store.Store.
func (s *Store) SaveSnapshot(ctx context.Context, index uint64, parts iter.Seq2[[]byte, error]) error {
	return s.advise(s.saveSnapshot(ctx, index, parts))
}

func (s *Store) saveSnapshot(ctx context.Context, index uint64, parts iter.Seq2[[]byte, error]) error {
	if index > s.last.Load() {
		return fmt.Errorf("snapshot at batch %d in %s: %w", index, s.dir, store.ErrRewound)
	}
	if index > s.snapshotIndex.Load() {
		path := s.path(snapshotName)
		if err := s.writeTemp(path, func(w io.Writer) error { return writeSnapshot(ctx, w, index, parts) }); err != nil {
			return err
		}
		s.filesMu.Lock()
		err := s.publish(path)
		s.filesMu.Unlock()
		if err != nil {
			return err
		}
		s.snapshotIndex.Store(index)
	}
	// Also reached by a repeat of a call that failed from here on.
	if err := s.disk.syncDir(s.dir); err != nil {
		return err
	}
	return s.trim()
}

func writeSnapshot(ctx context.Context, w io.Writer, index uint64, parts iter.Seq2[[]byte, error]) error {
	if _, err := w.Write(encodeHeader(snapshotMagic, headerFields{index})); err != nil {
		return err
	}
	var sum uint32
	writePart := func(part []byte) error {
		header := order.AppendUint32(nil, uint32(len(part)))
		sum = extendSum(sum, header, part)
		if _, err := w.Write(order.AppendUint32(header, sum)); err != nil {
			return err
		}
		_, err := w.Write(part)
		return err
	}
	for part, err := range parts {
		if err != nil {
			return err
		}
		if err := errors.Join(ctx.Err(), store.CheckSize(part)); err != nil {
			return err
		}
		if err := writePart(part); err != nil {
			return err
		}
	}
	return writePart(nil)
}

func extendSum(sum uint32, length, part []byte) uint32 {
	return crc32.Update(crc32.Update(sum, castagnoli, length), castagnoli, part)
}

// LoadSnapshot implements store.Store.
func (s *Store) LoadSnapshot(ctx context.Context, each func(part []byte) error) (uint64, error) {
	s.filesMu.Lock()
	defer s.filesMu.Unlock()
	path := s.path(snapshotName)
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		if s.firstIndex() > 1 {
			return 0, damaged(path, "is missing")
		}
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()

	r := snapshotReader{path: path, file: bufio.NewReader(f)}
	header, err := r.take(headerBytes)
	if err != nil {
		return 0, err
	}
	fields, err := decodeHeader(path, header, snapshotMagic)
	for err == nil {
		var part []byte
		if part, err = r.next(); err != nil {
			break
		}
		if len(part) == 0 {
			return fields[0], nil
		}
		if err = ctx.Err(); err == nil {
			err = each(part)
		}
	}
	return 0, err
}

type snapshotReader struct {
	path string
	file *bufio.Reader
	buf  []byte
	sum  uint32
}

// next returns a verified part, which is empty at the end.
func (r *snapshotReader) next() ([]byte, error) {
	taken, err := r.take(partHeaderBytes)
	if err != nil {
		return nil, err
	}
	header := [partHeaderBytes]byte(taken)
	length := order.Uint32(header[:])
	if length > store.MaxRecordBytes {
		return nil, damaged(r.path, "has a corrupt part length")
	}
	part, err := r.take(int(length))
	if err != nil {
		return nil, err
	}
	r.sum = extendSum(r.sum, header[:4], part)
	if r.sum != order.Uint32(header[4:]) {
		return nil, damaged(r.path, "has a corrupt part")
	}
	if length == 0 {
		if extra, _ := r.file.Peek(1); len(extra) > 0 {
			return nil, damaged(r.path, "has bytes after its end")
		}
	}
	return part, nil
}

// take returns the next n bytes, valid until the next call.
func (r *snapshotReader) take(n int) ([]byte, error) {
	r.buf = slices.Grow(r.buf[:0], n)[:n]
	_, err := io.ReadFull(r.file, r.buf)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = damaged(r.path, "is cut short")
	}
	return r.buf, err
}
