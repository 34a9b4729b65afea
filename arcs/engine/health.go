package engine

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

const (
	// pollInterval is how often the engine looks for a tick to write, and how
	// often it tries a failing store again.
	pollInterval = 100 * time.Millisecond
	// storeTimeout is how long callers wait for a store that does not answer.
	storeTimeout = 4 * time.Second
	// cutOffInterval is how often a node that is cut off looks for streams to end.
	cutOffInterval = 500 * time.Millisecond
)

var errSilent = fmt.Errorf("no answer in %v", storeTimeout)

// fail begins or continues a failure. Until a write succeeds, calls are refused
// at once and only ticks and owed activity are tried.
func (e *Engine) fail(err error) {
	// A proxy whose server is down fails in several ways by turns.
	if cause := rootCause(err); !slices.Contains(e.causes, cause) {
		e.causes = append(e.causes, cause)
		e.options.Observer.StoreFailed(err)
	}
	if e.failure == nil && e.shared {
		e.cutOff.Reset(0)
	}
	e.failure = err
	if p := e.proposed; p != nil {
		p.fail(ErrUnavailable)
		e.oweAgain(p)
		e.doubt(p)
	}
	for _, g := range e.queue {
		g.finish(ErrUnavailable)
	}
	e.queue = nil
}

func (e *Engine) endFailure() {
	if e.failure != nil {
		e.failure, e.causes = nil, nil
		e.options.Observer.StoreRecovered()
		go e.leavePostponed()
	}
}

// doubt notes what a failed batch may yet end. Its users must not be told meanwhile
// that they still hold those seats, or the batch would take effect after later traffic.
func (e *Engine) doubt(p *proposal) {
	if p.ends != nil {
		return
	}
	p.ends = map[subject]bool{}
	for i := range p.Commands {
		switch c := &p.Commands[i]; c.Op {
		case arcs.End, arcs.Release, arcs.Finish, arcs.Leave, arcs.Depart:
			p.ends[subjectOf(c)] = true
			for resource := range e.state.GateResources(c.Application, c.User) {
				if h := e.hold(subject{c.Application, c.User, resource}); h != nil {
					h.lapse()
				}
			}
		}
	}
}

func (e *Engine) inDoubt(of subject) bool {
	p := e.proposed
	return p != nil && (p.ends[of] || p.ends[subject{of.application, of.user, ""}])
}

var numbers = regexp.MustCompile(`\d+`)

// rootCause leaves out which step met an error, since retries alternate steps,
// and numbers such as ports, which differ at each.
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return numbers.ReplaceAllString(err.Error(), "")
}

// noticeSilence frees the callers of a store that hangs.
func (e *Engine) noticeSilence() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failure == nil && e.proposed != nil && e.uptime()-e.proposed.stamped >= storeTimeout {
		e.fail(fmt.Errorf("writing batch %d: %w", e.proposed.Index, errSilent))
	}
}

// safeFor is how much longer no other node can evict a holder, by what is committed.
func (e *Engine) safeFor(s arcs.Standing) time.Duration {
	if !e.shared || s.Deadline == arcs.Never {
		return math.MaxInt64
	}
	return time.Duration(s.Deadline - e.clock.ceiling.by(e.uptime()))
}

// endUnsafeStreams ends what is still open on seats that another node may have
// given away, for as long as this one is cut off.
func (e *Engine) endUnsafeStreams() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failure == nil || e.closed {
		return
	}
	e.eachHold(func(h *hold) {
		if seat, held := e.state.GateSeat(h.renewal()); !held || !e.serves(seat) {
			h.lose(arcs.ReasonIdle)
		}
	})
	e.cutOff.Reset(cutOffInterval)
}
