package engine

import (
	"context"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

const (
	// A Bind that waits tries again this often at least, which keeps its place,
	// and four times in its threshold, which keeps its session current.
	slowestRetry = 10 * time.Second
	// placeCheck is how soon it notices that its place is gone.
	placeCheck = 500 * time.Millisecond
)

// BindWait is a Bind that waits in the resource's queue for up to the given time.
// If ctx ends first, the caller has left: it keeps no place and no new binding,
// and the error is the context's.
func (e *Engine) BindWait(ctx context.Context, c arcs.Command, longest time.Duration) (arcs.Result, error) {
	c.Queue = true
	patience, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	e.mu.Lock()
	w := e.addWaiter(subjectOf(&c))
	w.binds++

	var result arcs.Result
	var err error
	for again := true; again; {
		offered := w.offered
		result, err = e.submitAndUnlock(call{command: c})
		e.mu.Lock()
		again = err == nil && result.Err == nil && result.Code == arcs.Refused && e.awaitRetry(patience, &c, offered)
	}
	left := context.Cause(ctx)
	if left == nil && result.Code == arcs.Success {
		w.told = max(w.told, result.Fence)
	} else if result.Granted {
		w.untold = max(w.untold, result.Fence)
	}

	// The last of a user's waits clears up after them all.
	var undos []arcs.Command
	if w.binds--; w.binds == 0 {
		undo := arcs.Command{Application: c.Application, User: c.User, Resource: c.Resource, Token: c.Token, Reason: arcs.ReasonUndone}
		// This goes first, before a new wait can be told of the grant.
		if w.untold > w.told {
			undo.Op, undo.Fence = arcs.Release, w.untold
			undos = append(undos, undo)
		}
		if result.Code != arcs.Success && result.Code != arcs.WrongToken {
			undo.Op, undo.Fence = arcs.Unqueue, 0
			undos = append(undos, undo)
		}
		if err == nil && result.Code == arcs.Refused {
			e.options.Observer.Refused(c.Application, e.state.Group(c.Application, c.Resource))
		}
		w.untold = 0
	}
	e.removeWaiter(subjectOf(&c))
	for _, undo := range undos {
		_, failed := e.submitAndUnlock(call{command: undo})
		if e.mu.Lock(); failed != nil {
			e.owe(undo)
		}
	}
	e.mu.Unlock()
	if left != nil {
		return arcs.Result{}, left
	}
	return result, err
}

// awaitRetry gives up the lock until there is a reason to try the Bind again, or
// reports that ctx has ended.
func (e *Engine) awaitRetry(ctx context.Context, c *arcs.Command, offered <-chan struct{}) bool {
	session, _ := e.state.Session(c.Application, c.User)
	retry := time.After(min(max(time.Duration(session.Threshold)/4, shortestRenewal), slowestRetry))
	for due := false; !due && ctx.Err() == nil; {
		e.mu.Unlock()
		select {
		case <-offered:
			due = true
		case <-retry:
			due = true
		case <-time.After(placeCheck):
		case <-ctx.Done():
		}
		e.mu.Lock()
		_, placed := e.state.Place(*c, e.now())
		due = due || !placed || e.refusal() != nil
	}
	return ctx.Err() == nil
}
