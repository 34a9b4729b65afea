package engine

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// A waiter is woken when a seat is offered to it, and otherwise looks at its
// place now and then: the further back, the more seldom. So a change at the
// head of a long queue wakes nobody else.
const (
	lookPerPosition = 10 * time.Millisecond
	quickestLook    = 200 * time.Millisecond
	slowestLook     = 15 * time.Second
)

// waiter is the long polls on one subject: a user's for a resource or for mail, or anyone's for a job.
type waiter struct {
	// polls counts them all, and binds those that are a Bind's.
	polls, binds int
	// offered is closed and replaced at each offer.
	offered chan struct{}
}

// Await keeps a user's place, or takes one if the command queues. It returns
// when a seat is free for the user, when its position is no longer the given
// one (if that is negative, the present one), or when ctx ends. It takes no seat.
func (e *Engine) Await(ctx context.Context, c *arcs.Command, position int) (Outlook, error) {
	e.mu.Lock()
	_ = e.sync() // A failure shows in e.refusal.
	o := e.look(c, true)
	if o.needsPlace(c) {
		if _, err := e.submitAndUnlock(call{command: waitOf(c, true)}); err != nil {
			return Outlook{}, err
		}
		e.mu.Lock()
		o = e.look(c, false)
	}
	defer e.mu.Unlock()
	if position < 0 {
		position = o.Position
	}

	w := e.addWaiter(subjectOf(c))
	defer e.removeWaiter(subjectOf(c))
	e.polls++
	defer func() { e.polls-- }()
	// One too many still keeps its place, and hears of a free seat.
	surplus := e.polls > maxPolls || w.polls > maxUserPolls

	// An offer that brings no seat rests on a capacity that is not the user's. The
	// look after next corrects it, by when a replaced config's polls have ended.
	var woken, correct bool
	for ; !o.Holding; o = e.look(c, correct) {
		if err := e.refusal(); err != nil {
			return Outlook{}, err
		}
		if o.Free || o.Position != position || ctx.Err() != nil {
			break
		} else if surplus {
			return Outlook{}, errTooManyPolls
		}
		offered, pause := w.offered, e.pauseAt(o.Position)
		e.mu.Unlock()
		select {
		case <-offered:
			woken, correct = true, false
		case <-time.After(pause):
			woken, correct = false, woken
		case <-ctx.Done():
			correct = false
		}
		e.mu.Lock()
	}
	return o, nil
}

func (e *Engine) pauseAt(position int) time.Duration {
	if position == 0 {
		// Those with no place share a bounded number of looks a second.
		position = len(e.waiters) / 50
	}
	pause := min(max(time.Duration(position)*lookPerPosition, quickestLook), slowestLook)
	return pause/2 + rand.N(pause/2)
}

func (e *Engine) wakeWaiter(of subject) {
	if w := e.waiters[of]; w != nil {
		close(w.offered)
		w.offered = make(chan struct{})
	}
}

func (e *Engine) addWaiter(of subject) *waiter {
	w := e.waiters[of]
	if w == nil {
		w = &waiter{offered: make(chan struct{})}
		e.waiters[of] = w
	}
	w.polls++
	return w
}

func (e *Engine) removeWaiter(of subject) {
	if e.waiters[of].polls--; e.waiters[of].polls == 0 {
		delete(e.waiters, of)
	}
}
