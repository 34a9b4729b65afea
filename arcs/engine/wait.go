package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
)

const (
	// A call that waits tries again this often at least, which keeps its place or
	// its request, and four times in its threshold, which keeps its session current.
	slowestRetry = 10 * time.Second
	// lookInterval is how soon it notices what no change announces, such as a
	// holder going overdue.
	lookInterval = 500 * time.Millisecond
)

// ErrStopping is the cause with which to end a Wait's context when the server is
// stopping. The caller has not left, so a Bind keeps its place for the retry.
var ErrStopping = errors.New("the server is shutting down")

// Wait is a Bind, a Claim, an Ask or a Requests that waits for its answer, up to
// the given time. If ctx ends first, the caller has left: it keeps no place and no
// new binding, and the error is the context's.
func (e *Engine) Wait(ctx context.Context, c arcs.Command, longest time.Duration) (arcs.Result, error) {
	patience, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.waits == maxWaits {
		return arcs.Result{}, errTooManyWaits
	} else if e.backlogged() {
		return arcs.Result{}, errBacklog
	}
	e.waits++
	defer func() { e.waits-- }()
	switch c.Queue = c.Op == arcs.Bind || c.Op == arcs.Claim; c.Op {
	case arcs.Bind:
		return e.waitToBind(ctx, patience, c)
	case arcs.Claim:
		return e.waitToClaim(ctx, patience, c)
	case arcs.Ask:
		result, err := e.waitForReply(patience, c)
		return result, cmp.Or(context.Cause(ctx), err)
	}
	result, err := e.repeat(patience, &c, subjectOf(&c), func(r arcs.Result) bool { return r.Code == arcs.Success && r.Mail.Requests == nil })
	return result, cmp.Or(context.Cause(ctx), err)
}

// repeat runs a command for as long as it is pending and ctx lasts. Like those
// that call it, it needs the lock, and gives that up while it waits.
func (e *Engine) repeat(ctx context.Context, c *arcs.Command, of subject, pending func(arcs.Result) bool) (arcs.Result, error) {
	w := e.addWaiter(of)
	defer e.removeWaiter(of)
	for {
		offered := w.offered
		result, err := e.submitAndUnlock(call{command: *c})
		e.mu.Lock()
		if err != nil || result.Err != nil || !pending(result) || !e.awaitRetry(ctx, c, w, offered) {
			return result, err
		}
	}
}

// awaitRetry returns when there is a reason to try again, or reports that ctx has ended.
func (e *Engine) awaitRetry(ctx context.Context, c *arcs.Command, w *waiter, offered <-chan struct{}) bool {
	session, _ := e.state.Session(c.Application, c.User)
	retry := time.After(min(max(time.Duration(session.Threshold)/4, shortestRenewal), slowestRetry))
	for due := false; !due && ctx.Err() == nil; offered = w.offered {
		e.mu.Unlock()
		select {
		case <-offered:
		case <-retry:
			due = true
		case <-time.After(lookInterval):
		case <-ctx.Done():
		}
		e.mu.Lock()
		due = due || c.Op == arcs.Bind && offered != w.offered || e.refusal() != nil || e.state.HasNews(c, e.now())
	}
	return ctx.Err() == nil
}

// clearUp runs a command whose caller has gone. If that fails, it is not tried again,
// since by then the caller may have come back through another node.
func (e *Engine) clearUp(c arcs.Command) {
	_, _ = e.submitAndUnlock(call{command: c})
	e.mu.Lock()
}

func undoOf(c *arcs.Command, op arcs.Op, fence uint64) arcs.Command {
	return arcs.Command{Op: op, Application: c.Application, User: c.User, Resource: c.Resource, Token: c.Token, Fence: fence, Reason: arcs.ReasonUndone}
}

func (e *Engine) waitForReply(patience context.Context, c arcs.Command) (arcs.Result, error) {
	asked := *c.Mail
	c.Mail = &messages.Note{To: asked.To, Text: asked.Text, Waits: true}
	unanswered := func(r arcs.Result) bool { return r.Code == arcs.Refused && r.Mail != nil && r.Mail.ID != 0 }
	result, err := e.repeat(patience, &c, subjectOf(&c), func(r arcs.Result) bool {
		if unanswered(r) {
			c.Mail = &messages.Note{ID: r.Mail.ID, To: asked.To, Waits: true}
		}
		return unanswered(r)
	})
	if !unanswered(result) {
		return result, err
	}
	// The log decides between this and a late reply, so both sides hear the same.
	c.Mail = &messages.Note{ID: result.Mail.ID, To: asked.To}
	defer e.mu.Lock()
	return e.submitAndUnlock(call{command: c})
}

func (e *Engine) waitToClaim(ctx, patience context.Context, c arcs.Command) (arcs.Result, error) {
	job := subject{application: c.Application, resource: c.Work.Job}
	result, err := e.repeat(patience, &c, job, func(r arcs.Result) bool { return r.Code == arcs.Refused && r.Work != nil && r.Work.Remaining > 0 })
	left := context.Cause(ctx)
	if left != nil && result.Code == arcs.Success {
		c.Resource = result.Work.Resource
		e.clearUp(undoOf(&c, arcs.Release, result.Fence))
	}
	return result, cmp.Or(left, err)
}

func (e *Engine) waitToBind(ctx, patience context.Context, c arcs.Command) (arcs.Result, error) {
	w := e.addWaiter(subjectOf(&c))
	defer e.removeWaiter(subjectOf(&c))
	w.binds++
	result, err := e.repeat(patience, &c, subjectOf(&c), func(r arcs.Result) bool { return r.Code == arcs.Refused })
	w.binds--

	left := context.Cause(ctx)
	switch stopping := errors.Is(left, ErrStopping); {
	case stopping && result.Code == arcs.Success:
		return result, err // The server still sends the replies that it owes.
	case stopping: // The place is kept.
	case result.Code == arcs.Success && left != nil:
		e.clearUp(undoOf(&c, arcs.Release, result.Fence))
	case err == nil && result.Code != arcs.Success && result.Code != arcs.WrongToken && w.binds == 0:
		// The last of a user's waits gives up the place that they shared.
		if result.Code == arcs.Refused {
			e.options.Observer.Refused(c.Application, e.state.Group(c.Application, c.Resource))
		}
		e.clearUp(undoOf(&c, arcs.Unqueue, 0))
	}
	return result, cmp.Or(left, err)
}
