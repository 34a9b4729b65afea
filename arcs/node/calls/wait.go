package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

const (
	// A call that waits is repeated four times in its session's threshold, which keeps the
	// session current. The upper bound keeps its place or its request alive too.
	repeatsPerThreshold = 4
	quickestRepeat      = 5 * time.Millisecond
	slowestRepeat       = 10 * time.Second
	// lookInterval is how soon it notices what no event announces, such as a worker becoming overdue.
	lookInterval = 500 * time.Millisecond
	maxWaits     = 20_000
)

// ErrStopping is the cause with which to end a Wait's context when the server is stopping.
// The caller has not left, so a Bind keeps its place for when the caller tries again.
var ErrStopping = errors.New("the server is shutting down")

var errTooManyWaits = fmt.Errorf("%w: %d calls wait, which is the limit", engine.ErrBusy, maxWaits)

// Wait runs a Bind, a Claim, an Ask or a Requests, and waits up to the given time for a useful
// answer. If ctx ends first, the caller has left. It then keeps no place and no new lease,
// and the error is the context's.
func (s *Service) Wait(ctx context.Context, c arcs.Command, longest time.Duration) (arcs.Result, error) {
	defer s.waits.Add(-1)
	if s.waits.Add(1) > maxWaits {
		return arcs.Result{}, errTooManyWaits
	}
	tx := s.engine.Lock()
	err := tx.CheckBacklog()
	tx.Unlock()
	if err != nil {
		return arcs.Result{}, err
	}

	patience, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	c.Queue = c.Op == arcs.Bind || c.Op == arcs.Claim
	w := &wait{Service: s, command: c, key: c.Key(), caller: ctx, patience: patience}
	switch c.Op {
	case arcs.Bind:
		return w.forLease()
	case arcs.Claim:
		return w.forChunk()
	case arcs.Ask:
		return w.forReply()
	}
	result, err := w.repeatWhile(func(r arcs.Result) bool { return r.Code == rules.Success && r.Mail.Requests == nil })
	return result, cmp.Or(context.Cause(ctx), err)
}

// wait is one call that waits.
type wait struct {
	*Service
	command arcs.Command
	// key is what the offers that concern this call name.
	key arcs.Key
	// caller ends when the caller leaves, and patience then too, or when its time is up.
	caller, patience context.Context
}

// repeatWhile runs the command again and again, for as long as its result is not useful and patience lasts.
func (w *wait) repeatWhile(notYet func(arcs.Result) bool) (arcs.Result, error) {
	w.offers.Add(w.key)
	defer w.offers.Remove(w.key)
	for {
		offered := w.offers.Next(w.key)
		result, err := w.commit(w.command)
		if err != nil || result.Err != nil || !notYet(result) {
			return result, err
		}
		if w.awaitReason(offered); w.patience.Err() != nil {
			return result, nil
		}
	}
}

func (w *wait) commit(c arcs.Command) (arcs.Result, error) {
	tx := w.engine.Lock()
	// If the whole session was ended, the Bind goes on to learn that, and takes no place.
	if _, begun := tx.View(c.Application).Session(c.User); begun && c.Op == arcs.Bind && w.dismissed[w.key] {
		tx.Unlock()
		return arcs.Result{Decision: rules.Decision{Err: rules.ErrDismissed}}, nil
	}
	w.capacities.Apply(tx, &c)
	pending := tx.Submit(engine.Call{Command: c})
	tx.Unlock()
	return pending.Wait()
}

// awaitReason returns when there is a reason to repeat the command, or patience has ended.
func (w *wait) awaitReason(offered <-chan struct{}) {
	var session rules.Standing
	w.engine.Inspect(w.command.Application, func(v arcs.View) { session, _ = v.Session(w.command.User) })
	repeat := time.After(min(max(time.Duration(session.Threshold)/repeatsPerThreshold, quickestRepeat), slowestRepeat))
	for {
		select {
		case <-w.patience.Done():
			return
		case <-repeat:
			return
		case <-offered:
			// An offer to a Bind is for this caller alone. Others wake many, so each looks before it writes.
			if w.command.Op == arcs.Bind {
				return
			}
			offered = w.offers.Next(w.key)
		case <-time.After(lookInterval):
		}
		if w.hasNews() {
			return
		}
	}
}

func (w *wait) hasNews() bool {
	tx := w.engine.Lock()
	defer tx.Unlock()
	return tx.Err() != nil || tx.View(w.command.Application).HasNews(&w.command)
}

// undo returns the call that takes back what a caller who has gone was given. If that fails
// it is not tried again, since by then the caller may have come back through another node.
func (w *wait) undo(op arcs.Op, fence uint64) engine.Call {
	c := w.command.Key().Command(op)
	c.Token, c.Fence, c.Reason = w.command.Token, fence, rules.ReasonUndone
	return engine.Call{Command: c}
}

func (w *wait) forLease() (arcs.Result, error) {
	tx := w.engine.Lock()
	w.waitingBinds[w.key]++
	tx.Unlock()
	result, err := w.repeatWhile(func(r arcs.Result) bool { return r.Code == rules.Refused && r.Units == nil })

	tx = w.engine.Lock()
	if w.waitingBinds[w.key]--; w.waitingBinds[w.key] == 0 {
		delete(w.waitingBinds, w.key)
		delete(w.dismissed, w.key)
	}
	var undoing engine.Pending
	left := context.Cause(w.caller)
	switch stopping := errors.Is(left, ErrStopping); {
	case stopping && result.Code == rules.Success:
		left = nil // A server that is stopping still sends the replies that it owes.
	case stopping: // The place is kept.
	case result.Code == rules.Success && left != nil:
		undoing = tx.Submit(w.undo(arcs.Release, result.Fence))
	case err == nil && result.Code != rules.Success && result.Code != rules.WrongToken && w.waitingBinds[w.key] == 0:
		// The last of a user's waits gives up the place that they shared.
		w.countRefusal(tx, &w.command, result)
		undoing = tx.Submit(w.undo(arcs.Unqueue, 0))
	}
	tx.Unlock()
	_, _ = undoing.Wait()
	return result, cmp.Or(left, err)
}

func (w *wait) forChunk() (arcs.Result, error) {
	w.key = arcs.Key{Application: w.command.Application, Resource: w.command.Work.Job}
	result, err := w.repeatWhile(func(r arcs.Result) bool { return r.Code == rules.Refused && r.Work != nil && r.Work.Remaining > 0 })
	left := context.Cause(w.caller)
	if left != nil && result.Code == rules.Success {
		w.command.Resource = result.Work.Resource
		_, _ = w.engine.Commit(w.undo(arcs.Release, result.Fence))
	}
	return result, cmp.Or(left, err)
}

func (w *wait) forReply() (arcs.Result, error) {
	to := w.command.Mail.To
	w.command.Mail = &messages.Args{To: to, Text: w.command.Mail.Text, Waits: true}
	unanswered := func(r arcs.Result) bool { return r.Code == rules.Refused && r.Mail != nil && r.Mail.ID != 0 }
	result, err := w.repeatWhile(func(r arcs.Result) bool {
		if unanswered(r) {
			// The request has been made, so from now on the command only looks for its reply.
			w.command.Mail = &messages.Args{ID: r.Mail.ID, To: to, Waits: true}
		}
		return unanswered(r)
	})
	if unanswered(result) {
		// The log decides between giving up and a late reply, so that both sides hear the same.
		w.command.Mail = &messages.Args{ID: result.Mail.ID, To: to}
		result, err = w.commit(w.command)
	}
	return result, cmp.Or(context.Cause(w.caller), err)
}
