package engine

import (
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/record"
)

// A node that has just written would always win the race for the next batch, since the others
// must first hear of its batch. And a lost race costs the store as much as a write. So after
// writing, a node pauses until each rival that it had to wait for has written again. That puts
// busy nodes in a fixed order.
const (
	// rivalMemory is how long after its last write a node still counts as busy.
	rivalMemory = 100 * time.Millisecond
	// A node that knows of no rival pauses after longestRun batches, in case one has never won.
	longestRun = 30
	// A pause lasts pauseCommits appends: a rival's failed append, its read, and its next append.
	pauseCommits = 3
	// After every so many batches of the log, all the busy nodes pause together and for longer.
	// That gives a node that is far from the store its chance.
	batchesPerLongPause = 300
	longPause           = 25 * time.Millisecond
)

// turn shares a store's writes fairly between nodes. Its times are uptimes.
type turn struct {
	// resume is when this node may write again, and last is when it last did.
	resume, last time.Duration
	// rivals are the nodes that have written since then, while this one had work waiting.
	// ahead are the rivals of the round before who have not yet written in this round.
	rivals, ahead []uint64
	// commit is the smoothed time of an append.
	commit time.Duration
	// run counts this node's batches in a row.
	run int
}

// wrote follows this node's own batch.
func (t *turn) wrote(index uint64, now, took time.Duration) {
	t.commit += (min(took, longPause) - t.commit) / 4
	pause := pauseCommits * t.commit
	if now-took-t.last >= max(pause, longPause) {
		t.run = 0
	}
	t.last, t.ahead, t.rivals = now, t.rivals, nil
	t.run++
	rivalled := len(t.ahead) > 0
	switch {
	case index%batchesPerLongPause == 0 && (rivalled || t.run > 1):
		t.run, pause = 0, t.longPause()
	case t.run == longestRun:
		t.run = 0
	case !rivalled:
		return
	}
	t.resume = now + pause
}

// passed follows another node's batch.
func (t *turn) passed(b *record.Batch, now time.Duration, waiting bool) {
	again := slices.Contains(t.rivals, b.Writer)
	if waiting && !again {
		t.rivals = append(t.rivals, b.Writer)
	}
	t.ahead = slices.DeleteFunc(t.ahead, func(writer uint64) bool { return writer == b.Writer })
	// If a rival has written twice, or the pause is long over, those still ahead must have nothing to write.
	pause := pauseCommits * t.commit
	if again || now >= t.resume+pause {
		t.ahead = nil
	}
	t.resume, t.run = 0, 0
	switch {
	case b.Index%batchesPerLongPause == 0 && t.last != 0 && now-t.last <= rivalMemory:
		t.resume = now + t.longPause()
	case len(t.ahead) > 0:
		t.resume = now + pause
	}
}

// longPause is shortest for the node that is next, so that the nodes keep their order after it.
func (t *turn) longPause() time.Duration {
	pause := pauseCommits * t.commit
	return max(pause, longPause) + time.Duration(len(t.ahead))*pause
}
