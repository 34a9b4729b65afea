package engine

import (
	"slices"
	"time"
)

// A node that has just written is first in the race for the next batch, since
// the others must hear of its batch before they try, and a lost race costs the
// store as much as a write. So it pauses until the rivals that it waited for have
// each written again, which puts busy nodes in a fixed order. With no rival it
// pauses after a run of batches, in case one has yet to win at all.
const (
	rivalMemory = 100 * time.Millisecond
	longestRun  = 30
	// pauseCommits is a rival's failed append, its read and its next append.
	pauseCommits = 3
	// After every so many batches of the log, all the busy nodes pause together
	// and for longer, for a node that is further away.
	batchesPerLongPause = 300
	longPause           = 25 * time.Millisecond
)

// turn shares a store's writes fairly between nodes. Its times are uptimes.
type turn struct {
	// resume is when this node may write again, and last when it last did.
	resume, last time.Duration
	// rivals have written since then while it had work waiting. Those of the
	// round before are ahead of it until they write.
	rivals, ahead []uint64
	// commit is the smoothed time of an append.
	commit time.Duration
	run    int
}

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
func (t *turn) passed(b *batch, now time.Duration, waiting bool) {
	again := slices.Contains(t.rivals, b.Writer)
	if waiting && !again {
		t.rivals = append(t.rivals, b.Writer)
	}
	t.ahead = slices.DeleteFunc(t.ahead, func(writer uint64) bool { return writer == b.Writer })
	// Those who let a rival write twice, or the pause go long by, have nothing to write.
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

// longPause ends first for the node that is next, so that the order survives it.
func (t *turn) longPause() time.Duration {
	pause := pauseCommits * t.commit
	return max(pause, longPause) + time.Duration(len(t.ahead))*pause
}

func (e *Engine) awaitTurn(longest time.Duration) {
	select {
	case <-e.wake:
	case <-e.news.arrived:
	case <-time.After(longest):
	}
}
