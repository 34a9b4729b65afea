// Package backup writes and reads exports, which are snapshots in a file of their own.
// docs/contributing/formats.md describes the format.
//
// [Write] makes an export from a snapshot. [Check] reads one to its end and says what it
// holds, using little memory. [Read] checks one completely and returns a [Backup], whose
// Steps an engine can import.
package backup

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
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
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

// Write exports one application of a snapshot, or all if none is named.
func Write(w io.Writer, parts iter.Seq[*arcs.Part], application string) error {
	digest := sha256.New()
	out := bufio.NewWriter(io.MultiWriter(w, digest))
	_, _ = out.WriteString(exportName + exportVersion) // The writer keeps its error.
	var encoder record.Encoder
	selected := selection{application: application}
	for part := range parts {
		if !selected.takes(part) {
			continue
		}
		data, err := encoder.Part(part.WithoutSecret())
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

// selection picks one application's parts, or all.
type selection struct {
	application, current string
	// met has the applications that were taken.
	met []string
}

func (s *selection) takes(part *arcs.Part) bool {
	if part.Application != nil {
		s.current = part.Application.Name
	}
	taken := s.application == "" || s.current == "" || s.current == s.application
	if taken && part.Application != nil {
		s.met = append(s.met, s.current)
	}
	return taken
}

// File is read once from start to end, to check it. An import then reads
// its records again one by one, so that they need not be kept in memory.
type File interface {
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

// Steps reads the file again, and yields each record as a step of an import.
func (b *Backup) Steps() iter.Seq2[*record.ImportStep, error] {
	return func(yield func(*record.ImportStep, error) bool) {
		for i, section := range b.records {
			data := make([]byte, section.Size())
			if n, err := section.ReadAt(data, 0); n < len(data) {
				yield(nil, fmt.Errorf("reading the export again: %w", err))
				return
			}
			if !yield(&record.ImportStep{Number: i, Record: data, Last: i == len(b.records)-1}, nil) {
				return
			}
			b.stored.Store(int64(i + 1))
		}
	}
}

// Percent says how many of the Steps have been taken. Any goroutine may ask.
func (b *Backup) Percent() int { return int(b.stored.Load()) * 100 / len(b.records) }

// Read checks a whole export, and takes one application of it, or all if none is named.
func Read(file File, application string) (*Backup, error) {
	backup, restorer, selected := new(Backup), arcs.NewRestorer(), selection{application: application}
	err := eachExported(file, func(data []byte, offset int64) error {
		part, err := record.DecodePart(data)
		if err != nil || !selected.takes(part) {
			return err
		}
		backup.records = append(backup.records, io.NewSectionReader(file, offset, int64(len(data))))
		return restorer.Add(part)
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
		backup.Applications[name] = state.View(name, clock.Moment{}).Totals()
	}
	return backup, nil
}

// Check reads an export to its end, keeping none of it, and returns the
// size of each application in it.
func Check(r io.Reader) (map[string]arcs.Totals, error) {
	sizes := map[string]arcs.Totals{}
	var application, lastSaved string
	begun := false
	err := eachExported(r, func(data []byte, _ int64) error {
		part, err := record.DecodePart(data)
		if err != nil {
			return err
		}
		if part.Application != nil {
			application, begun = part.Application.Name, true
		}
		if !begun {
			return nil
		}
		size := sizes[application]
		size.Users += len(part.Users)
		size.Bindings += len(part.Leases)
		size.Pools += len(part.Resources)
		size.Waiting += len(part.Places)
		for _, item := range part.Work {
			if item.Job != nil {
				size.Jobs++
				continue
			}
			// A resource's saved state may take several items in a row.
			if item.Saved != nil && (size.Saved == 0 || item.Saved.Resource != lastSaved) {
				size.Saved, lastSaved = size.Saved+1, item.Saved.Resource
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

// eachExported passes each record, which is valid only during the call, with its offset in the file.
func eachExported(r io.Reader, each func(data []byte, offset int64) error) error {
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
		return fmt.Errorf("its version is %q: either a newer release wrote it, or its line ends were changed when it was copied", first[len(exportName):])
	}
	var data []byte
	for records, offset := 0, int64(len(first)); ; records++ {
		var length uint32
		if err := binary.Read(in, binary.BigEndian, &length); err != nil {
			return err
		} else if length == 0 && records > 0 {
			break
		} else if length == 0 || length > record.MaxContentBytes {
			return store.ErrDamaged
		}
		data = slices.Grow(data[:0], int(length))[:length]
		if _, err := io.ReadFull(in, data); err != nil {
			return err
		}
		if err := each(data, offset+lengthBytes); err != nil {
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
