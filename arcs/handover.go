package arcs

import (
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// applyAsHolder runs Save, Load or Finish, which only a resource's only holder may.
func (a *application) applyAsHolder(c *Command) Result {
	if a.checkIn(c).Code != Success {
		return Result{Code: NoSuchUser}
	}
	_, bs := a.find(c.User, c.Resource)
	if bs == 0 {
		return Result{Code: Refused}
	}
	b, r := a.bindings.At(bs), c.work()
	chunk, isChunk := a.work.ChunkOf(c.Resource)
	if a.pools.At(b.pool).holders.Len() > 1 || c.Fence != 0 && c.Fence != b.fence || isChunk && chunk.Finished() {
		return Result{Code: Refused}
	}
	switch c.Op {
	case Load:
		saved := a.work.Saved(c.Resource)
		return Result{Code: Success, Work: &work.Answer{State: saved.Find(r.Savepoint).State, LastSavepoint: saved.LastSavepoint()}}
	case Save:
		if err := a.work.Save(c.Resource, b.fence, r, int64(a.state.wall), a.room(c)); err != nil {
			return Result{Err: err}
		}
		return Result{Code: Success}
	}
	if isChunk && (r.Outcome == work.Close || r.Outcome == work.Fail) {
		return a.finishChunk(c, bs, chunk)
	}
	return a.finish(bs, c.Resource, r)
}

func (a *application) finish(bs slot, resource string, r *work.Request) Result {
	switch r.Outcome {
	case work.Suspend:
	case work.Reset:
		a.work.Reset(resource, r.Savepoint)
	case work.Undo:
		a.work.Undo(resource, a.bindings.At(bs).fence)
	case work.Close, work.Fail:
		a.work.Drop(resource)
		defer a.announce("", a.finishedEvent(bs), r.Outcome, r.Notice())
	default:
		return Result{Code: Refused}
	}
	a.free(bs, Reason(r.Outcome))
	return Result{Code: Success}
}

func (a *application) finishChunk(c *Command, bs slot, chunk work.Chunk) Result {
	if a.feed.Full(chunk.Job.Subscription) {
		return Result{Err: limit.Reached("an application", events.MaxOwedBytes, "bytes of events for jobs' callbacks, and half as many for one")}
	}
	r, result := *c.Work, Result{Code: Success}
	if r.Outcome == work.Close {
		if cause := chunk.Job.Missing(r.Outputs); cause != "" {
			r.Outcome, r.Error, r.Code, result.Work = work.Fail, cause, 0, &work.Answer{Error: cause}
		}
	}
	if err := a.work.Conclude(chunk, &r, a.room(c)); err != nil {
		return Result{Err: err}
	}
	event := a.finishedEvent(bs)
	a.free(bs, Reason(r.Outcome))
	a.announceChunk(event, chunk)
	return result
}

// free releases a binding, however it is held.
func (a *application) free(bs slot, why Reason) {
	us := a.bindings.At(bs).user
	a.removeBinding(bs, Released, why)
	a.settleUser(us)
}

// letGo follows the end of a binding that is about to be removed. A chunk that
// its last holder leaves without Finish has used an attempt, if there is room to tell of it.
func (a *application) letGo(bs slot, why Reason) {
	if a.work.Empty() {
		return
	}
	b := a.bindings.At(bs)
	p := a.pools.At(b.pool)
	a.work.Settle(p.name, b.fence)
	abandoned := b.byAPI() && p.holders.Len() == 1 && (why == "" || why == ReasonEnd || why == ReasonIdle || why == ReasonLimit)
	if chunk, isChunk := a.work.ChunkOf(p.name); isChunk && abandoned && !chunk.Finished() && !a.feed.Full(chunk.Job.Subscription) {
		a.work.Abandon(chunk)
		a.announceChunk(a.finishedEvent(bs), chunk)
	}
}

func (a *application) finishedEvent(bs slot) events.Event {
	b := a.bindings.At(bs)
	return events.Event{User: a.users.At(b.user).name, Resource: a.pools.At(b.pool).name, Seat: int(b.seat), Fence: b.fence}
}

func (a *application) announce(subscription string, e events.Event, how work.Outcome, notice *work.Notice) {
	e.Time, e.Type, e.Reason, e.Data = int64(a.state.wall), events.Finished, string(how), dataOf(notice)
	a.feed.Address(subscription, e)
}

// announceChunk tells of a chunk if it is finished, and of its job if that is.
func (a *application) announceChunk(e events.Event, chunk work.Chunk) {
	switch chunk.Record().Status {
	case work.Closed:
		a.announce(chunk.Job.Subscription, e, work.Close, chunk.Notice())
	case work.Failed:
		a.announce(chunk.Job.Subscription, e, work.Fail, chunk.Notice())
	default:
		return
	}
	if chunk.Job.Remaining() == 0 {
		a.endJob(chunk.Job, ReasonDone)
	}
}

// forget is an operator's deletion of a resource's state.
func (a *application) forget(c *Command) Result {
	if a.work.Drop(c.Resource) {
		return Result{Code: Success}
	}
	return Result{Code: Refused}
}

// Jobs lists up to most: the unfinished first, and the latest first among each.
func (v View) Jobs(most int) []work.Summary { return v.a.work.Summaries(most) }

// Progress is nil if there is no such job.
func (v View) Progress(q work.Query) *work.Progress { return v.a.work.Progress(q) }

// Saved returns a resource's state, which has no Points if there is none.
func (v View) Saved(resource string) *work.Saved { return v.a.work.Saved(resource) }

// SavedFrom returns up to most of the resources that have state and whose names
// have the prefix, in order, from the first past after.
func (v View) SavedFrom(prefix, after string, most int) []*work.Saved {
	return v.a.work.SavedFrom(prefix, after, most)
}
