package seats

import (
	"container/heap"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

const (
	// endPause lets windows that end close together be handled under one taking of the engine's lock.
	endPause = time.Millisecond
	// mostAtOnce is how many are handled before others get a chance at that lock.
	mostAtOnce = 256
)

// windows ends the windows of all seats with one timer. The engine's lock guards it.
type windows struct {
	engine *engine.Engine
	byEnd  windowHeap
	timer  *time.Timer
}

type window struct {
	end  time.Duration
	seat *seat
}

// schedule has a seat's window end after a delay, in place of any earlier plan.
func (w *windows) schedule(_ engine.Tx, s *seat, delay time.Duration) {
	if s.windowIndex == 0 {
		w.byEnd.Push(s)
	}
	w.byEnd[s.windowIndex-1].end = w.engine.Uptime() + delay
	if heap.Fix(&w.byEnd, int(s.windowIndex-1)); s.windowIndex == 1 {
		w.timer.Reset(delay)
	}
}

// cancel may leave the timer set too early, which does no harm.
func (w *windows) cancel(_ engine.Tx, s *seat) {
	if s.windowIndex == 0 {
		return
	}
	if heap.Remove(&w.byEnd, int(s.windowIndex-1)); len(w.byEnd) == 0 {
		w.timer.Stop()
	}
}

func (w *windows) endDue() {
	tx := w.engine.Lock()
	defer tx.Unlock()
	now := w.engine.Uptime()
	for ended := 0; len(w.byEnd) > 0; ended++ {
		switch first := w.byEnd[0]; {
		case first.end > now:
			w.timer.Reset(max(first.end-w.engine.Uptime(), endPause))
			return
		case ended == mostAtOnce:
			w.timer.Reset(0)
			return
		default:
			w.cancel(tx, first.seat)
			first.seat.endWindow(tx)
		}
	}
}

// windowHeap is a heap.Interface of seats, which keeps their windowIndex right.
type windowHeap []window

func (h *windowHeap) Len() int           { return len(*h) }
func (h *windowHeap) Less(i, j int) bool { return (*h)[i].end < (*h)[j].end }

func (h *windowHeap) Swap(i, j int) {
	all := *h
	all[i], all[j] = all[j], all[i]
	all[i].seat.windowIndex, all[j].seat.windowIndex = int32(i+1), int32(j+1)
}

func (h *windowHeap) Push(x any) {
	s := x.(*seat)
	*h = append(*h, window{seat: s})
	s.windowIndex = int32(len(*h))
}

func (h *windowHeap) Pop() any {
	last := len(*h) - 1
	s := (*h)[last].seat
	s.windowIndex, (*h)[last] = 0, window{}
	// After a crowd has left, its memory is given back.
	if *h = (*h)[:last]; cap(*h) > mostAtOnce+4*last {
		*h = slices.Clone(*h)
	}
	return s
}
