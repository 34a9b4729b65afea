package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// recordOverhead is roughly what etcd stores for a record beside its bytes.
const recordOverhead = 512

// history decides how far to compact. etcd keeps deleted keys until then, but
// compaction takes the old revisions of all its other users too.
type history struct {
	config     Config
	mayCompact atomic.Bool

	mu       sync.Mutex
	revision int64
	// bytes counts the records that this node has written or read.
	bytes int64
	// recent has the indexes of the latest batches counted.
	recent [64]uint64
	// marks has the first revision seen and one for each snapshot, oldest first.
	marks []mark
}

type mark struct {
	revision, bytes int64
	at              time.Time
}

func (h *history) notePart(part []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bytes += int64(len(part) + recordOverhead)
}

// noteBatch counts a batch once, though a node may write, hear and read it.
func (h *history) noteBatch(index uint64, batch []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if seen := &h.recent[index%uint64(len(h.recent))]; *seen != index {
		*seen = index
		h.bytes += int64(len(batch) + recordOverhead)
	}
}

func (h *history) noteRevision(revision int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.revision = revision
	// A restore takes the revisions back, and their numbers are then used again.
	for len(h.marks) > 0 && h.marks[len(h.marks)-1].revision > revision {
		h.marks = h.marks[:len(h.marks)-1]
	}
	if len(h.marks) == 0 {
		h.mark()
	}
}

func (h *history) mark() { h.marks = append(h.marks, mark{h.revision, h.bytes, time.Now()}) }

// due returns the revision to compact to, or 0.
func (h *history) due() (revision int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.marks) > 0 && (time.Since(h.marks[0].at) >= h.config.HistoryAge || h.bytes-h.marks[0].bytes >= h.config.HistoryBytes) {
		revision, h.marks = h.marks[0].revision, h.marks[1:]
	}
	h.mark()
	return revision
}

func (s *server) Reclaim(ctx context.Context) error {
	if s.history.config.KeepHistory {
		return nil
	}
	revision := s.history.due()
	if revision == 0 {
		return nil
	}
	if err := s.compact(ctx, revision); err != nil {
		return fmt.Errorf("compacting etcd: %w", err)
	}
	return nil
}

// checkMayCompact refuses from the start a store that would fill etcd up, or
// take others' history unasked.
func (s *server) checkMayCompact(ctx context.Context) error {
	h := &s.history
	if h.config.KeepHistory || h.mayCompact.Load() {
		return nil
	}
	if h.config.Username != "" || h.config.TLS != nil {
		// A revision that cannot exist tests the privilege, and changes nothing.
		if err := s.compact(ctx, math.MaxInt64); !errors.Is(err, rpctypes.ErrFutureRev) {
			return err
		}
	}
	if !h.config.CompactOthers {
		if err := s.checkAlone(ctx); err != nil {
			return err
		}
	}
	h.mayCompact.Store(true)
	return nil
}

func (s *server) compact(ctx context.Context, revision int64) error {
	_, _, err := ask(ctx, s.cluster, func(ctx context.Context, client *clientv3.Client) (*clientv3.CompactResponse, error) {
		return client.Compact(ctx, revision)
	})
	switch {
	case err == nil || errors.Is(err, rpctypes.ErrCompacted):
		return nil
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf("%w: etcd would fill up, as this user may not compact it: give the user the root role, or start etcd with --auto-compaction-retention and write `compaction off`", err)
	}
	return err
}
