// Package pace bounds how much work clients have under way, and for how long.
package pace

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// Patience is the time for a body to arrive, and for a reader to take more of a reply.
	Patience = 30 * time.Second
	// slowestRate is the bytes a second that a reader must take, after Patience.
	slowestRate = 64 << 10
	// turnWait rides out a burst.
	turnWait = 2 * time.Second
)

// Allowance is an amount that requests share, first come first served.
type Allowance struct{ free *semaphore.Weighted }

// NewAllowance returns one of which nothing is taken.
func NewAllowance(total int) Allowance { return Allowance{semaphore.NewWeighted(int64(total))} }

// Take waits briefly for a part, and reports whether it came free.
func (a Allowance) Take(ctx context.Context, part int) bool {
	if a.free.TryAcquire(int64(part)) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, turnWait)
	defer cancel()
	return a.free.Acquire(ctx, int64(part)) == nil
}

// Give returns a part that was taken.
func (a Allowance) Give(part int) { a.free.Release(int64(part)) }

// Writer fails once its reader has stalled, or has fallen behind the slowest rate.
// Caddy's own timeout starts again at each write, and its admin endpoint has none.
type Writer struct {
	http.ResponseWriter
	due time.Time
}

func (w *Writer) Write(p []byte) (int, error) {
	latest := time.Now().Add(Patience)
	if w.due.IsZero() || w.due.After(latest) {
		w.due = latest
	}
	w.due = w.due.Add(time.Duration(len(p)) * time.Second / slowestRate)
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(w.due) // Each of Caddy's protocols can.
	return w.ResponseWriter.Write(p)
}

// Unwrap serves http.ResponseController.
func (w *Writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
