package remote

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// trimStep is how many batches one request deletes, while appends wait behind it.
const trimStep = 1000

var errOvertaken = errors.New("the present snapshot is no older")

// SaveSnapshot keeps the previous snapshot and the log after it, for nodes that
// are loading it or are a little behind.
func (l *log) SaveSnapshot(ctx context.Context, index uint64, parts iter.Seq2[[]byte, error]) error {
	defer func() {
		if err := l.server.Reclaim(ctx); err != nil && ctx.Err() == nil {
			l.warn(err)
		}
	}()
	next, lastHead := Snapshot{Index: index, ID: rand.Text()}, l.seen.headOf(index)
	err := l.upload(ctx, &next, parts)
	if err == nil {
		err = l.checkNotReplaced(ctx, index, lastHead)
	}
	if err == nil {
		// After any other error, the snapshot may yet turn out to be published.
		if err = l.publish(ctx, next); !errors.Is(err, errOvertaken) {
			return err
		}
	}
	if next.Parts > 0 {
		_ = l.server.Discard(ctx, next) // Failing this, the next snapshot deletes them.
	}
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}

func (l *log) upload(ctx context.Context, next *Snapshot, parts iter.Seq2[[]byte, error]) error {
	for part, err := range parts {
		if err == nil {
			err = store.CheckSize(part)
		}
		if err != nil {
			return err
		}
		page, present, err := l.extent(ctx)
		if err == nil {
			err = next.checkUseful(page, present)
		}
		if err != nil {
			return err
		}
		next.Parts++
		if err := l.server.PutPart(ctx, *next, next.Parts-1, part); err != nil {
			return err
		}
	}
	return nil
}

func (s Snapshot) checkUseful(page Page, present manifest) error {
	if s.Index > page.Last {
		return fmt.Errorf("snapshot at batch %d: %w", s.Index, store.ErrRewound)
	}
	if s.Index <= present.Snapshot.Index {
		return errOvertaken
	}
	return nil
}

// checkNotReplaced keeps a snapshot of batches that were lost from standing for
// those that took their place. It follows the upload, so that a later loss takes
// a part too, and Publish notices that.
func (l *log) checkNotReplaced(ctx context.Context, index uint64, head []byte) error {
	page, err := l.server.Page(ctx, index, 1)
	if err == nil && len(page.Batches) > 0 && !bytes.HasPrefix(page.Batches[0].Data, head) {
		return fmt.Errorf("snapshot at batch %d, which has been replaced since: %w", index, store.ErrRewound)
	}
	return err
}

// publish tries until the manifest names this snapshot or a better one.
func (l *log) publish(ctx context.Context, next Snapshot) error {
	var tried *manifest
	for {
		page, present, err := l.extent(ctx)
		switch {
		case err != nil:
			return err
		case present.Snapshot == next && tried != nil:
			return l.trim(ctx, page.Manifest, tried.Trimmed, present.Trimmed)
		case tried != nil && present == *tried:
			return errors.New("the snapshot's parts were deleted while it was saved")
		}
		if err := next.checkUseful(page, present); err != nil {
			return err
		}
		encoded, err := json.Marshal(manifest{Format: format, Snapshot: next, Trimmed: present.Snapshot.Index})
		if err != nil {
			return err
		}
		tried = &present
		if err := l.server.Publish(ctx, Change{OldManifest: page.Manifest, NewManifest: encoded, Previous: present.Snapshot, Next: next}); err != nil {
			return err
		}
	}
}

// trim begins at the very start, in case the node that trimmed last was stopped.
func (l *log) trim(ctx context.Context, manifest []byte, done, through uint64) error {
	for from := uint64(1); done < through; from = done + 1 {
		done = min(done+trimStep, through)
		if err := l.server.Trim(ctx, manifest, from, done); err != nil {
			return fmt.Errorf("trimming the log: %w", err)
		}
	}
	return nil
}

func (l *log) LoadSnapshot(ctx context.Context, each func([]byte) error) (uint64, error) {
	_, m, err := l.extent(ctx)
	if err != nil {
		return 0, err
	}
	for position := range m.Snapshot.Parts {
		part, err := l.server.Part(ctx, m.Snapshot, position)
		if err != nil {
			return 0, err
		}
		if len(part) == 0 {
			return 0, l.explainMissing(ctx, m.Snapshot, position)
		}
		if err := each(part); err != nil {
			return 0, err
		}
	}
	l.seen.forget() // The caller starts afresh, perhaps because the log went back.
	return m.Snapshot.Index, nil
}

func (l *log) explainMissing(ctx context.Context, snapshot Snapshot, position int) error {
	_, m, err := l.extent(ctx)
	if err != nil {
		return err
	}
	if m.Snapshot != snapshot {
		return fmt.Errorf("the snapshot at batch %d was deleted while it was read: %w", snapshot.Index, store.ErrTrimmed)
	}
	return fmt.Errorf("part %d of the snapshot is missing: %w", position, store.ErrDamaged)
}
