package engine

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// ErrHalted marks a failure that only a restart with another version ends.
var ErrHalted = errors.New("leases are halted by a fault in caddy-arcs itself")

// haltOnPanic is deferred by the code that applies the log. A batch that makes the
// rules panic would otherwise bring down every node, and again at each start.
func (e *Engine) haltOnPanic(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.halted = fmt.Errorf("%w; the store is intact, so please report this and run a version that mends it: %v\n%s", ErrHalted, cause, debug.Stack())
	*err = e.halted
	// The state may be half changed, so nobody may pass on it or read it.
	e.state = arcs.NewState()
	e.eachHold(func(h *hold) { h.lose(arcs.ReasonIdle) })
}
