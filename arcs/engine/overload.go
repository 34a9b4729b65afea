package engine

import (
	"fmt"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

const (
	// maxWaits bounds the API's calls that wait, and maxPolls the gates' long polls.
	maxWaits = 20_000
	maxPolls = 100_000
	// maxUserPolls bounds those of one user for one resource.
	maxUserPolls = 64
	// maxRefusalBytes leaves room in each batch for calls, which come after all that is owed.
	maxRefusalBytes = partBytes / 2
	// maxKeptEvents keeps the buffer for one huge batch from being held for good.
	maxKeptEvents = 1 << 16
)

var (
	errBacklog      = fmt.Errorf("%w: calls have waited over %v for the store", ErrBusy, storeTimeout)
	errTooManyWaits = fmt.Errorf("%w: %d calls wait, which is the limit", ErrBusy, maxWaits)
	errTooManyPolls = fmt.Errorf("%w: the limit is %d long polls, and %d of one user", ErrBusy, maxPolls, maxUserPolls)
)

// backlogged reports whether calls come faster than the store takes them. The API
// then adds only CheckIns, so that those who are working stay current.
func (e *Engine) backlogged() bool {
	return len(e.queue) > 1 && e.uptime()-e.queue[0].began > storeTimeout
}

// shedsRefusal reports whether a refusal must go without its record in the usage history.
func (e *Engine) shedsRefusal(c *arcs.Command) bool {
	// A very large call needs a batch with little owed, and all the others wait behind it.
	if len(e.queue) > 0 && e.queue[0].bytes > partBytes {
		return true
	}
	if _, again := e.owed[subjectOf(c)]; !again {
		e.refusalBytes += storedBytes(c)
	}
	return e.refusalBytes > maxRefusalBytes
}

// Rows estimates the records that the answers to the calls would keep.
func (e *Engine) Rows(calls []arcs.Call) (copied, frozen int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.state.Rows(calls)
}
