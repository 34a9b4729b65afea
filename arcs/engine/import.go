package engine

import (
	"errors"
	"iter"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
)

// The refusals of an import. They leave the store as it was.
var (
	ErrNotEmpty    = errors.New("the store is not empty: import into a new one, before it gets any traffic")
	ErrInterrupted = errors.New("the store was written to during the import: stop its traffic and try again")
)

// CheckImport says why the store would refuse any import now. Ask before reading an
// export, which takes as much memory as its leases do.
func (e *Engine) CheckImport() error {
	if err := e.Sync(); err != nil {
		return err
	}
	tx := e.Lock()
	defer tx.Unlock()
	return tx.checkImport()
}

func (tx Tx) checkImport() error {
	err := tx.Err()
	if err == nil && !tx.State().Empty() {
		return ErrNotEmpty
	}
	return err
}

// Import fills a store that has no users, queue, job or saved state. The store keeps its own
// usage history, and new fences are above any that either store has given out. Holders who
// were current get a full threshold, as after a restart.
func (e *Engine) Import(steps iter.Seq2[*record.ImportStep, error]) error {
	if !e.importing.TryLock() {
		return ErrInterrupted
	}
	defer e.importing.Unlock()
	if err := e.Sync(); err != nil {
		return err
	}
	for step, err := range steps {
		if err == nil {
			err = e.commitStep(step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) commitStep(step *record.ImportStep) error {
	// Its size keeps other calls out of the group.
	g := &group{done: make(chan struct{}), bytes: shareBytes, step: step}
	tx := e.Lock()
	err := tx.checkImport()
	if err == nil {
		err = tx.SubmitArray(Array{groups: []*group{g}})
	}
	tx.Unlock()
	if err != nil {
		return err
	}
	return g.wait()
}

// stagedImport is the state that the steps of an import have built so far.
type stagedImport struct {
	restorer *arcs.Restorer
	writer   uint64
	steps    int
}

// stageImport takes a batch's step of an import, and replaces the state at the last step.
// Any batch that is not the next step ends the import. The error is only for the importer.
func (r *replica) stageImport(b *record.Batch) error {
	step, staged := b.Import, r.staged
	r.staged = nil
	switch {
	case step == nil:
		return nil
	case step.Number == 0:
		staged = &stagedImport{restorer: arcs.NewRestorer(), writer: b.Writer}
	case staged == nil || staged.writer != b.Writer || staged.steps != step.Number:
		return ErrInterrupted
	}
	part, err := record.DecodePart(step.Record)
	if err == nil {
		err = staged.restorer.Add(part)
	}
	switch staged.steps++; {
	case err != nil:
		return err
	case !step.Last:
		r.staged = staged
		return nil
	case !r.state.Empty():
		return ErrNotEmpty
	}
	imported := staged.restorer.State()
	imported.Inherit(r.state)
	// The store that was exported may have given out more fences since.
	imported.RaiseFences(b.Moment.Wall.FenceFloor())
	imported.Advance(clock.Moment{Time: imported.Now(), Wall: b.Moment.Wall, Outage: true})
	imported.TakeEvents()
	r.state = imported
	return nil
}
