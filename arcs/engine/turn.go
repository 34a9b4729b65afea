package engine

import "time"

// A node that has just written is first in the race for the next batch, since
// the others must read its batch before they try. So it pauses, until another
// node has written or the pause is over: after every batch while it meets rivals,
// and otherwise after a run of them, in case one has yet to win at all.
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
	// resume is when this node may write again.
	resume time.Duration
	// lost is when it last lost a race, and last when it last won one.
	lost, last time.Duration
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
	t.last = now
	t.run++
	rivalled := t.lost != 0 && now-t.lost <= rivalMemory
	switch {
	case index%batchesPerLongPause == 0 && (rivalled || t.run > 1):
		t.run, pause = 0, max(pause, longPause)
	case t.run == longestRun:
		t.run = 0
	case !rivalled:
		return
	}
	t.resume = now + pause
}

// passed follows another node's batch.
func (t *turn) passed(index uint64, now time.Duration) {
	t.resume, t.run = 0, 0
	if index%batchesPerLongPause == 0 && t.last != 0 && now-t.last <= rivalMemory {
		t.resume = now + max(pauseCommits*t.commit, longPause)
	}
}

func (e *Engine) awaitTurn(longest time.Duration) {
	select {
	case <-e.news.arrived:
	case <-time.After(longest):
	}
}
