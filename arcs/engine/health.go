package engine

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"runtime/debug"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// storeTimeout is how long callers wait for a store that does not answer.
const storeTimeout = 4 * time.Second

var errSilent = fmt.Errorf("no answer in %v", storeTimeout)

// ErrHalted marks a failure that only a restart with another version can end.
var ErrHalted = errors.New("leases are halted by a fault in caddy-arcs itself")

// health is whether the engine can serve.
type health struct {
	// failure is the latest error of the store, until a write succeeds.
	failure error
	// reported has the causes of the present failure that the Observer has heard.
	reported []string
	// halted is set once the state machine has panicked.
	halted error
	closed bool
	// loaded says that the store has been read at least once.
	loaded bool
}

// isNewCause reports whether the present failure has not had this cause before. A proxy
// whose server is down fails in several ways by turns, and each is worth telling once.
func (h *health) isNewCause(err error) bool {
	cause := rootCause(err)
	isNew := !slices.Contains(h.reported, cause)
	if isNew {
		h.reported = append(h.reported, cause)
	}
	return isNew
}

var numbers = regexp.MustCompile(`\d+`)

// rootCause leaves out what differs between two tries that fail for the same reason: which
// step met the error, and numbers such as ports.
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return numbers.ReplaceAllString(err.Error(), "")
}

// fail begins or continues a failure. Until a write succeeds, calls are refused at once,
// and the writer tries only ticks and activity.
func (tx Tx) fail(err error) {
	e := tx.e
	if e.health.isNewCause(err) {
		e.observer.StoreFailed(err)
	}
	e.health.failure = err
	if p := e.proposed; p != nil {
		p.fail(ErrUnavailable)
		e.activity.putBack(p)
		if p.noteDoubts() {
			e.listeners.notify(tx, Doubted)
		}
	}
	for _, g := range e.queue.groups {
		g.finish(ErrUnavailable)
	}
	e.queue.groups = nil
	e.listeners.notify(tx, Failed)
}

func (tx Tx) endFailure() {
	if e := tx.e; tx.Failing() {
		e.health.failure, e.health.reported = nil, nil
		e.observer.StoreRecovered()
		e.listeners.notify(tx, Recovered)
	}
}

// InDoubt reports whether a batch that failed may yet turn out to have ended a lease or its
// user's session. The holder must not be served meanwhile, or a call that was answered with
// an error could take effect after later traffic.
func (tx Tx) InDoubt(of arcs.Key) bool {
	p := tx.e.proposed
	return p != nil && (p.doubts[of] || p.doubts[arcs.Key{Application: of.Application, User: of.User}])
}

// Doubts yields the leases and sessions that are in doubt.
func (tx Tx) Doubts() iter.Seq[arcs.Key] {
	var doubts map[arcs.Key]bool
	if p := tx.e.proposed; p != nil {
		doubts = p.doubts
	}
	return maps.Keys(doubts)
}

// haltOnPanic is deferred by the code that applies the log. Without it, a batch that makes
// the state machine panic would bring down every node, and again at each start.
func (e *Engine) haltOnPanic(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	tx := e.Lock()
	defer tx.Unlock()
	*err = fmt.Errorf("%w; the store is intact, so please report this and run a version that mends it: %v\n%s", ErrHalted, cause, debug.Stack())
	e.health.halted = *err
	// The state may be half changed, so nobody may read it or be served by it.
	e.replica.state = arcs.NewState()
	e.listeners.notify(tx, Halted)
}

// KnowsState is false until the store has been read once, and after a halt. The state is then
// empty, which says nothing about the leases.
func (e *Engine) KnowsState() bool {
	defer e.Lock().Unlock()
	return e.health.loaded && e.health.halted == nil
}
