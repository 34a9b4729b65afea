// Package remote is what the stores on etcd and PostgreSQL have in common: it
// makes a store.Shared of a few atomic steps that a server provides.
package remote

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// Server takes each step atomically and durably, from any goroutine. It may send
// a request again when it gets no answer.
type Server interface {
	// Append adds a batch if its index is next, and the batch before it begins
	// with previousHead. That may be empty, and is never the whole of that batch.
	Append(ctx context.Context, index uint64, batch, previousHead []byte) (Outcome, error)
	// Page returns the log's present extent, and the batches that exist among
	// the count that begin at from.
	Page(ctx context.Context, from, count uint64) (Page, error)
	// Trim deletes the batches from one index through another, if the manifest
	// is still the one given.
	Trim(ctx context.Context, manifest []byte, from, through uint64) error

	// PutPart stores a part of a snapshot, numbered from 0, if the part before
	// it still exists. So a snapshot that has its last part has them all.
	PutPart(ctx context.Context, snapshot Snapshot, position int, part []byte) error
	// Part returns nil if the part does not exist.
	Part(ctx context.Context, snapshot Snapshot, position int) ([]byte, error)
	// Discard deletes a snapshot's parts.
	Discard(ctx context.Context, snapshot Snapshot) error
	// Publish makes the change if the old manifest is the present one and the new
	// snapshot's last part, if it has any, still exists.
	Publish(ctx context.Context, change Change) error
	// Reclaim lets the server use the space of deleted records again.
	Reclaim(ctx context.Context) error

	// Listen passes 0 once it is listening, and then the indexes of new batches,
	// with their bytes if it has them. It returns when ctx ends or the connection fails.
	Listen(ctx context.Context, heard func(index uint64, batch []byte))
	Close() error
}

// Outcome is what became of an append.
type Outcome int

// The outcomes. After Unsure the index is not next, but perhaps only because an
// earlier copy of the same request arrived.
const (
	Refused Outcome = iota
	Added
	Unsure
)

// Page is a part of the log at one moment.
type Page struct {
	// Last is the index of the log's last batch.
	Last uint64
	// Manifest is empty until there is a snapshot.
	Manifest []byte
	Batches  []Batch
}

// Batch is an entry of the log.
type Batch struct {
	Index uint64
	Data  []byte
}

// Snapshot names one upload, since several nodes may save the same index.
type Snapshot struct {
	Index uint64 `json:"index"`
	ID    string `json:"id"`
	Parts int    `json:"chunks"`
}

// Change replaces the manifest. It also deletes the parts of every snapshot
// that is no later than Next, except those of Next and Previous.
type Change struct {
	OldManifest, NewManifest []byte
	Previous, Next           Snapshot
}

// format is the version of the layout on the server.
const format = 1

// manifest says which snapshot counts.
type manifest struct {
	Format   int      `json:"format"`
	Snapshot Snapshot `json:"snapshot"`
	// Trimmed is the previous snapshot's index. Later batches all exist.
	Trimmed uint64 `json:"trimmed"`
}

func (p Page) manifest() (manifest, error) {
	var m manifest
	if len(p.Manifest) == 0 {
		return m, nil
	}
	switch err := json.Unmarshal(p.Manifest, &m); {
	case m.Format > format:
		return m, fmt.Errorf("its layout has version %d, and this build knows %d: %w", m.Format, format, store.ErrNewer)
	case err != nil || m.Format != format:
		return m, fmt.Errorf("its manifest is unreadable: %w", store.ErrDamaged)
	case m.Snapshot.Index > p.Last:
		return m, fmt.Errorf("its snapshot is at batch %d, but its log ends at %d: %w", m.Snapshot.Index, p.Last, store.ErrDamaged)
	}
	return m, nil
}
