package engine

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// An export is a first line with its version, then a snapshot's records, each
// after its length in four bytes, then a length of 0 and the SHA-256 of all before.
const (
	exportName    = "caddy-arcs export "
	exportVersion = "1\n"
	lengthBytes   = 4
)

// ErrBadExport marks a file that cannot be imported.
var ErrBadExport = errors.New("the file is not a whole caddy-arcs export")

// Export writes one application, or with none all, as of one instant after
// every earlier call.
func (e *Engine) Export(w io.Writer, application string) error {
	var chunks iter.Seq[*arcs.Chunk]
	freeze := func() { chunks = e.state.Snapshot() }
	e.mu.Lock()
	if e.failure != nil && !e.shared && e.halted == nil {
		// A backup is never more wanted than now, and what is committed is all here.
		freeze()
		e.mu.Unlock()
	} else if _, err := e.submitAndUnlock(call{before: freeze}); err != nil {
		return err
	}

	digest := sha256.New()
	out := bufio.NewWriter(io.MultiWriter(w, digest))
	_, _ = out.WriteString(exportName + exportVersion) // The writer keeps its error.
	var buffer encoder
	selected := selection{application: application}
	for chunk := range chunks {
		if !selected.takes(chunk) {
			continue
		}
		data, err := encode(&buffer, chunk)
		if err != nil {
			return err
		}
		_, _ = out.Write(binary.BigEndian.AppendUint32(nil, uint32(len(data))))
		if _, err := out.Write(data); err != nil {
			return err
		}
	}
	_, _ = out.Write(make([]byte, lengthBytes))
	if err := out.Flush(); err != nil {
		return err
	}
	_, err := w.Write(digest.Sum(nil))
	return err
}

// selection picks one application's chunks, or all.
type selection struct {
	application, current string
	// met has the applications that were taken.
	met []string
}

func (s *selection) takes(chunk *arcs.Chunk) bool {
	if chunk.Application != nil {
		s.current = chunk.Application.Name
	}
	taken := s.application == "" || s.current == "" || s.current == s.application
	if taken && chunk.Application != nil {
		s.met = append(s.met, s.current)
	}
	return taken
}

// ExportFile is read once from start to end, to check it. An import then reads
// its records again one by one, so that they need not be kept in memory.
type ExportFile interface {
	io.Reader
	io.ReaderAt
}

// Backup is an export that has been read and found whole. Its file must stay
// open until it has been imported.
type Backup struct {
	// Applications has the size of each that it holds.
	Applications map[string]arcs.Totals
	records      []*io.SectionReader
	stored       atomic.Int64
}

func (b *Backup) record(number int) ([]byte, error) {
	data := make([]byte, b.records[number].Size())
	if n, err := b.records[number].ReadAt(data, 0); n < len(data) {
		return nil, fmt.Errorf("reading the export again: %w", err)
	}
	return data, nil
}

// ReadExport checks a whole export, and takes one application of it, or with none all.
func ReadExport(file ExportFile, application string) (*Backup, error) {
	backup, restorer, selected := new(Backup), arcs.NewRestorer(), selection{application: application}
	err := eachExported(file, func(data []byte, offset int64) error {
		var chunk arcs.Chunk
		if err := decode(data, &chunk); err != nil || !selected.takes(&chunk) {
			return err
		}
		backup.records = append(backup.records, io.NewSectionReader(file, offset, int64(len(data))))
		return restorer.Add(&chunk)
	})
	if err != nil {
		return nil, explainExport(err)
	}
	if application != "" && len(selected.met) == 0 {
		return nil, fmt.Errorf("%w of the application %q", ErrBadExport, application)
	}
	state := restorer.State()
	backup.Applications = map[string]arcs.Totals{}
	for _, name := range selected.met {
		backup.Applications[name] = state.View(name, arcs.Moment{}).Totals()
	}
	return backup, nil
}

// CheckExport reads an export to its end, keeping none of it, and returns the
// size of each application in it.
func CheckExport(r io.Reader) (map[string]arcs.Totals, error) {
	sizes := map[string]arcs.Totals{}
	var application, lastSaved string
	begun := false
	err := eachExported(r, func(data []byte, _ int64) error {
		var chunk arcs.Chunk
		if err := decode(data, &chunk); err != nil {
			return err
		}
		if chunk.Application != nil {
			application, begun = chunk.Application.Name, true
		}
		if !begun {
			return nil
		}
		size := sizes[application]
		size.Users += len(chunk.Users)
		size.Bindings += len(chunk.Bindings)
		size.Pools += len(chunk.Resources)
		size.Waiting += len(chunk.Places)
		for _, part := range chunk.Work {
			if part.Job != nil {
				size.Jobs++
			} else if part.Saved != nil && (size.Saved == 0 || part.Saved.Resource != lastSaved) {
				size.Saved, lastSaved = size.Saved+1, part.Saved.Resource
			}
		}
		sizes[application] = size
		return nil
	})
	if err != nil {
		return nil, explainExport(err)
	}
	return sizes, nil
}

// BeginsAsExport reports whether r is empty, or starts as an export of any version does.
func BeginsAsExport(r io.Reader) bool {
	first, err := io.ReadAll(io.LimitReader(r, int64(len(exportName))))
	return err == nil && bytes.HasPrefix([]byte(exportName), first)
}

func explainExport(err error) error {
	switch {
	case errors.Is(err, store.ErrNewer):
		return fmt.Errorf("%w: a newer version wrote it", ErrBadExport)
	case errors.Is(err, store.ErrDamaged):
		return fmt.Errorf("%w: it is damaged", ErrBadExport)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: it ends too soon", ErrBadExport)
	}
	return fmt.Errorf("%w: %w", ErrBadExport, err)
}

// eachExported passes each record, which is valid only during the call, with its place in the file.
func eachExported(r io.Reader, each func(record []byte, offset int64) error) error {
	digest, rest := sha256.New(), bufio.NewReader(r)
	in := io.TeeReader(rest, digest)
	first := make([]byte, len(exportName+exportVersion))
	n, err := io.ReadFull(in, first)
	switch {
	case !bytes.HasPrefix(first[:n], []byte(exportName)[:min(n, len(exportName))]):
		return fmt.Errorf("it does not begin with %q", exportName)
	case err != nil:
		return err
	case string(first[len(exportName):]) != exportVersion:
		return fmt.Errorf("its version is %q, which a newer release wrote, or its line ends were changed", first[len(exportName):])
	}
	var record []byte
	for records, offset := 0, int64(len(first)); ; records++ {
		var length uint32
		if err := binary.Read(in, binary.BigEndian, &length); err != nil {
			return err
		} else if length == 0 && records > 0 {
			break
		} else if length == 0 || length > maxImportedBytes {
			return store.ErrDamaged
		}
		record = slices.Grow(record[:0], int(length))[:length]
		if _, err := io.ReadFull(in, record); err != nil {
			return err
		}
		if err := each(record, offset+lengthBytes); err != nil {
			return err
		}
		offset += lengthBytes + int64(length)
	}
	sum, err := io.ReadAll(io.LimitReader(rest, sha256.Size+1))
	switch {
	case err != nil:
		return err
	case len(sum) < sha256.Size:
		return io.ErrUnexpectedEOF
	case !bytes.Equal(sum, digest.Sum(nil)):
		return store.ErrDamaged
	}
	return nil
}
