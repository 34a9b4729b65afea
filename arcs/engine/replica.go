package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

var (
	errRestored = errors.New("the store has lost the latest changes, as after a failover or a restore from a backup: " +
		"this node goes on from what the store has now")
	errOtherPredecessor = errors.New("follows another batch than the one before it")
)

// applyRules is a variable so that tests can make the rules panic.
var applyRules = (*arcs.State).Apply

// replica is the state that the log stands for, up to some batch.
type replica struct {
	state *arcs.State
	// next is the index of the first batch that has not been applied.
	next uint64
	// lastChecksum is that of the batch before it, or 0 if only a snapshot of that has been read.
	lastChecksum uint32
	// staged is an import whose last step has not come yet.
	staged *stagedImport
	// spare has the commands of the last batch that was decoded, to be written over.
	spare []arcs.Command
}

func newReplica(state *arcs.State, lastIndex uint64) *replica {
	return &replica{state: state, next: lastIndex + 1}
}

// partsAhead is how many parts of a snapshot are decoded at once, while an earlier one is restored.
const partsAhead = 4

// readSnapshot returns a replica of the store's snapshot, and that snapshot's size.
func readSnapshot(ctx context.Context, s store.Store) (r *replica, size int, err error) {
	restorer := arcs.NewRestorer()
	var decoding []func() (*arcs.Part, error)
	restoreAllBut := func(n int) error {
		for ; len(decoding) > n; decoding = slices.Delete(decoding, 0, 1) {
			if part, err := decoding[0](); err != nil {
				return err
			} else if err := restorer.Add(part); err != nil {
				return record.Damaged(err)
			}
		}
		return nil
	}
	index, err := s.LoadSnapshot(ctx, func(data []byte) error {
		size, data = size+len(data), bytes.Clone(data)
		decoded := sync.OnceValues(func() (*arcs.Part, error) { return record.DecodePart(data) })
		go func() { _, _ = decoded() }()
		decoding = append(decoding, decoded)
		return restoreAllBut(partsAhead)
	})
	if err == nil {
		err = restoreAllBut(0)
	}
	if err != nil {
		return nil, 0, err
	}
	return newReplica(restorer.State(), index), size, nil
}

// read has apply called for each batch from the next to the log's end. With confirm, it first
// checks that the log still has the batch that was applied last, unless that has been trimmed.
func (r *replica) read(ctx context.Context, s store.Store, confirm bool, apply func(*record.Batch, []byte)) error {
	from, unconfirmed := r.next, confirm
	if confirm {
		from--
	}
	err := s.Read(ctx, from, func(index uint64, data []byte) error {
		if index < r.next {
			// A snapshot has no checksum of its last batch, so the first reading of that batch gives it.
			r.lastChecksum = cmp.Or(r.lastChecksum, record.Checksum(data))
			if unconfirmed = record.Checksum(data) != r.lastChecksum; unconfirmed {
				return errRestored
			}
			return nil
		}
		b, err := r.decode(index, data)
		if err == nil {
			apply(b, data)
		}
		return err
	})
	switch {
	case confirm && errors.Is(err, store.ErrTrimmed):
		return r.read(ctx, s, false, apply)
	case err == nil && unconfirmed:
		return errRestored
	}
	return err
}

// decode returns the next batch, which is valid until it is called again.
func (r *replica) decode(index uint64, data []byte) (*record.Batch, error) {
	b, err := record.DecodeBatch(index, data, r.spare)
	if err != nil {
		r.spare = nil // It may be partly filled past its length.
		return nil, err
	}
	r.spare = b.Commands
	if b.Previous != 0 && r.lastChecksum != 0 && b.Previous != r.lastChecksum {
		return nil, record.Damaged(fmt.Errorf("batch %d %w", index, errOtherPredecessor))
	}
	return b, nil
}

// replay applies a batch with nobody listening.
func (r *replica) replay(b *record.Batch, data []byte) {
	r.state.Advance(b.Moment)
	r.state.TakeEvents()
	for i := range b.Commands {
		applyRules(r.state, &b.Commands[i])
		r.state.TakeEvents()
	}
	_ = r.stageImport(b) // Only the importer needed to hear of a refusal.
	r.moveOn(record.Checksum(data))
}

// moveOn follows a batch that has been applied.
func (r *replica) moveOn(checksum uint32) { r.next, r.lastChecksum = r.next+1, checksum }
