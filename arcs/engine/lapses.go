package engine

import (
	"container/heap"
	"slices"
	"time"
)

const (
	// sweepPause lets windows that end close together share a turn at the engine's lock.
	sweepPause = time.Millisecond
	// longestSweep is how many windows end in one such turn.
	longestSweep = 256
)

// lapses ends every hold's window with one timer. The engine's lock guards it.
type lapses struct {
	due   lapseHeap
	timer *time.Timer
}

type lapse struct {
	at   time.Duration
	hold *hold
}

// lapseAfter replaces any earlier plan for the hold.
func (e *Engine) lapseAfter(h *hold, delay time.Duration) {
	l := &e.lapses
	if h.lapseRank == 0 {
		l.due.Push(h)
	}
	l.due[h.lapseRank-1].at = e.uptime() + delay
	if heap.Fix(&l.due, int(h.lapseRank-1)); h.lapseRank == 1 {
		l.timer.Reset(delay)
	}
}

// cancel leaves the timer early, if anything, which does no harm.
func (l *lapses) cancel(h *hold) {
	if h.lapseRank == 0 {
		return
	}
	if heap.Remove(&l.due, int(h.lapseRank-1)); len(l.due) == 0 {
		l.timer.Stop()
	}
}

func (e *Engine) sweep() {
	e.mu.Lock()
	defer e.mu.Unlock()
	l, now := &e.lapses, e.uptime()
	for ended := 0; len(l.due) > 0; ended++ {
		switch first := l.due[0]; {
		case first.at > now:
			l.timer.Reset(max(first.at-e.uptime(), sweepPause))
			return
		case ended == longestSweep:
			l.timer.Reset(0)
			return
		default:
			l.cancel(first.hold)
			first.hold.lapse()
		}
	}
}

// lapseHeap is a heap.Interface of holds, which keeps their lapseRank.
type lapseHeap []lapse

func (q *lapseHeap) Len() int           { return len(*q) }
func (q *lapseHeap) Less(i, j int) bool { return (*q)[i].at < (*q)[j].at }

func (q *lapseHeap) Swap(i, j int) {
	due := *q
	due[i], due[j] = due[j], due[i]
	due[i].hold.lapseRank, due[j].hold.lapseRank = int32(i+1), int32(j+1)
}

func (q *lapseHeap) Push(x any) {
	h := x.(*hold)
	*q = append(*q, lapse{hold: h})
	h.lapseRank = int32(len(*q))
}

func (q *lapseHeap) Pop() any {
	last := len(*q) - 1
	h := (*q)[last].hold
	h.lapseRank, (*q)[last] = 0, lapse{}
	if *q = (*q)[:last]; cap(*q) > longestSweep+4*last {
		*q = slices.Clone(*q)
	}
	return h
}
