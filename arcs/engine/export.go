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
	"sync/atomic"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// An export is a first line with its version, then a snapshot's records, each
// after its length in four bytes, then a length of 0 and the SHA-256 of all before.
const (
	exportName    = "caddy-arcs export "
	exportVersion = "1\n"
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
	_, _ = out.Write(make([]byte, 4))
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

// Backup is an export that has been read and found whole.
type Backup struct {
	// Applications has the size of each that it holds.
	Applications map[string]arcs.Totals
	records      [][]byte
	stored       atomic.Int64
}

// ReadExport checks a whole export, and keeps one application of it, or with none all.
func ReadExport(r io.Reader, application string) (*Backup, error) {
	backup, restorer, selected := new(Backup), arcs.NewRestorer(), selection{application: application}
	err := eachExported(r, func(data []byte) error {
		var chunk arcs.Chunk
		if err := decode(data, &chunk); err != nil || !selected.takes(&chunk) {
			return err
		}
		backup.records = append(backup.records, data)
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
	err := eachExported(r, func(data []byte) error {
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

func eachExported(r io.Reader, each func(record []byte) error) error {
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
	for records := 0; ; records++ {
		var length uint32
		if err := binary.Read(in, binary.BigEndian, &length); err != nil {
			return err
		} else if length == 0 && records > 0 {
			break
		} else if length == 0 || length > maxImportedBytes {
			return store.ErrDamaged
		}
		record := make([]byte, length)
		if _, err := io.ReadFull(in, record); err != nil {
			return err
		}
		if err := each(record); err != nil {
			return err
		}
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
