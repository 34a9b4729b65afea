package engine

import (
	"errors"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// maxImportedBytes leaves a batch room for its own fields beside a record.
const maxImportedBytes = store.MaxRecordBytes - 1024

// The refusals of an import. They leave the store as it was.
var (
	ErrNotEmpty    = errors.New("the store is not empty: import into a new one, before it gets any traffic")
	ErrInterrupted = errors.New("the store was written to during the import: stop its traffic and try again")
)

// importPart carries one record of an export in the log, so that an import is
// atomic on any store. The parts are consecutive batches, or count for nothing.
type importPart struct {
	// Number counts from 0.
	Number int    `cbor:"1,keyasint"`
	Record []byte `cbor:"2,keyasint"`
	Last   bool   `cbor:"3,keyasint,omitempty"`
}

// staging is an import whose last part has not come.
type staging struct {
	restorer *arcs.Restorer
	writer   uint64
	parts    int
}

// CheckImport says why the store would refuse any import now. Ask before reading an
// export, which takes as much memory as its leases do.
func (e *Engine) CheckImport() error {
	if err := e.Sync(); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.importRefusal()
}

func (e *Engine) importRefusal() error {
	err := e.refusal()
	if err == nil && !e.state.Empty() {
		return ErrNotEmpty
	}
	return err
}

// Import fills a store that has no users, queue, job or saved state. Usage history that it has
// is kept, and new fences are above any that either store has given out. Holders who
// were current get a full threshold, as after a restart.
func (e *Engine) Import(backup *Backup) error {
	if !e.importing.TryLock() {
		return ErrInterrupted
	}
	defer e.importing.Unlock()
	if err := e.Sync(); err != nil {
		return err
	}
	for i := range backup.records {
		record, err := backup.record(i)
		if err != nil {
			return err
		}
		g := &group{began: e.uptime(), done: make(chan struct{}), bytes: partBytes, part: &importPart{i, record, i == len(backup.records)-1}}
		e.mu.Lock()
		if err = e.importRefusal(); err == nil {
			e.queue = append(e.queue, g)
			e.nudge()
		}
		e.mu.Unlock()
		if err == nil {
			<-g.done
			err = g.err
		}
		if err != nil {
			return err
		}
		backup.stored.Store(int64(i + 1))
	}
	return nil
}

// Percent says how much of the backup Import has stored. Any goroutine may ask.
func (b *Backup) Percent() int { return int(b.stored.Load()) * 100 / len(b.records) }

// stage takes a batch's part of an import. Its error is the importer's alone.
func (e *Engine) stage(b *batch) error {
	part, s := b.Import, e.staging
	e.staging = nil
	switch {
	case part == nil:
		return nil
	case part.Number == 0:
		s = &staging{restorer: arcs.NewRestorer(), writer: b.Writer}
	case s == nil || s.writer != b.Writer || s.parts != part.Number:
		return ErrInterrupted
	}
	var chunk arcs.Chunk
	if err := decode(part.Record, &chunk); err != nil {
		return err
	}
	if err := s.restorer.Add(&chunk); err != nil {
		return err
	}
	s.parts++
	if !part.Last {
		e.staging = s
		return nil
	}
	if !e.state.Empty() {
		return ErrNotEmpty
	}
	imported := s.restorer.State()
	imported.Inherit(e.state)
	imported.SkipFences(b.Moment.Wall)
	imported.Advance(arcs.Moment{Time: imported.Now(), Wall: b.Moment.Wall, Outage: true})
	imported.TakeEvents()
	e.state = imported
	return nil
}
