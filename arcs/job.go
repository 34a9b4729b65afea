package arcs

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

func (a *application) submit(c *Command) Result {
	r := c.work()
	switch j := a.work.Job(r.Job); {
	case r.Terms == nil:
		return Result{Code: Refused}
	case j != nil && j.Equal(r.Terms):
		return Result{Code: Success}
	case j != nil, r.Job == "", r.Terms.ChunkCount < 1, r.Terms.ChunkCount > work.MaxChunks:
		return Result{Code: Refused}
	}
	if err := a.work.Admit(r.Terms, a.room(c)); err != nil {
		return Result{Err: err}
	}
	h := work.Header{ID: r.Job, Terms: *r.Terms, Submitted: int64(a.state.wall)}
	if h.Callback != "" {
		// The number tells it from that of an earlier job of this name, which may have a backlog yet.
		h.Subscription = fmt.Sprintf("job:%s#%d", h.ID, a.feed.After(0).LastID)
		subscribe := Command{Op: Subscribe, Feed: &events.Request{ID: h.Subscription, Filter: work.Filter(h.ID), Callback: h.Callback, Addressed: true}}
		if result := a.applyToFeed(&subscribe); result.Code != Success {
			return result
		}
	}
	a.occupyChunks(a.work.Add(h))
	return Result{Code: Success}
}

// countChunkLike follows a pool's coming or going, which spares most jobs a search.
func (a *application) countChunkLike(resource string, change int32) {
	if job, numbered := strings.CutSuffix(strings.TrimRightFunc(resource, unicode.IsDigit), "/"); numbered {
		hash := a.poolByName.hash(job)
		if a.chunkLike[hash] += change; a.chunkLike[hash] == 0 {
			delete(a.chunkLike, hash)
		}
	}
}

// occupyChunks tells a new job which of its chunks are resources already, by the
// shorter of two searches.
func (a *application) occupyChunks(j *work.Job) {
	if a.chunkLike[a.poolByName.hash(j.ID)] == 0 {
		return
	} else if a.pools.Len() < 8*int(j.ChunkCount) {
		for _, p := range a.pools.All() {
			if strings.HasPrefix(p.name, j.ID) {
				a.stirChunk(p.name)
			}
		}
		return
	}
	for n := range j.ChunkCount {
		if chunk := (work.Chunk{Job: j, Number: n}); a.poolByName.find(chunk.Resource()) != 0 {
			chunk.Occupy()
		}
	}
}

// stirChunk follows a change to who holds or waits for a resource, or until when.
func (a *application) stirChunk(resource string) {
	if chunk, isChunk := a.work.ChunkOf(resource); isChunk {
		chunk.Occupy()
	}
}

// vacateChunk follows a resource that nobody holds or waits for any longer.
func (a *application) vacateChunk(resource string) {
	if chunk, isChunk := a.work.ChunkOf(resource); isChunk && chunk.Vacate() {
		a.nudge("", chunk.Job.ID)
	}
}

func (a *application) claim(c *Command) Result {
	if a.checkIn(c).Code != Success {
		return Result{Code: NoSuchUser}
	}
	j := a.work.Job(c.work().Job)
	if j == nil {
		return Result{Code: Refused, Work: new(work.Answer)}
	}
	for {
		chunk, bind, found := a.claimable(c, j, a.state.now)
		if !found {
			return Result{Code: Refused, Work: &work.Answer{ChunkCount: int(j.ChunkCount), Remaining: j.Remaining()}}
		}
		if err := a.work.MayRecord(chunk); err != nil {
			return Result{Err: err}
		}
		// The job could never end if a last attempt were left to its overdue holder.
		if holders := a.holdersByAge(bind.Resource); holders != nil && chunk.OnLastAttempt() {
			for _, holder := range holders {
				a.evictBinding(holder.Slot, ReasonIdle)
			}
			continue
		}
		result := a.bind(&bind)
		if result.Code == Success {
			saved := a.work.Saved(bind.Resource)
			result.Work = &work.Answer{
				State: saved.Find("").State, LastSavepoint: saved.LastSavepoint(), ChunkCount: int(j.ChunkCount), Remaining: j.Remaining(),
				Resource: bind.Resource, Experiment: j.Experiment, Chunk: int(chunk.Number), Attempt: int(chunk.Record().Attempts) + 1,
				Description: chunk.Description(),
			}
		}
		return result
	}
}

// claimable returns the lowest chunk that is open to a Claim, and the Bind that
// takes it: as a lock, since a second holder would stop the worker from saving. None
// is open while the job's callback is far behind.
func (a *application) claimable(c *Command, j *work.Job, now Time) (chunk work.Chunk, bind Command, found bool) {
	bind = Command{Op: Bind, User: c.User, Given: GivenCapacity, Capacity: -1, Limits: c.Limits, Queue: c.Queue, Work: c.Work}
	deadline := func(chunk work.Chunk) int64 { return a.chunkDeadline(chunk, now) }
	for from := int32(0); ; from = chunk.Number + 1 {
		if chunk, found = j.Next(from, int64(now), deadline); !found || a.feed.Behind(j.Subscription) {
			return chunk, bind, false
		}
		bind.Resource = chunk.Resource()
		// Those who wait for the chunk by name come first.
		if _, own := a.find(c.User, bind.Resource); own == 0 {
			if _, fits := a.roomInPool(&bind, 1, 0, now); fits {
				return chunk, bind, true
			}
		}
	}
}

// chunkDeadline is a time until which some holder is current, if one is now.
func (a *application) chunkDeadline(chunk work.Chunk, now Time) int64 {
	p := a.pools.At(a.poolByName.find(chunk.Resource()))
	if a.currentHolders(p, now) == 0 {
		return math.MinInt64
	}
	last, _ := p.holders.At(p.holders.Len() - 1)
	return last.Key
}

func (a *application) discard(c *Command) Result {
	j := a.work.Job(c.work().Job)
	if j == nil {
		return Result{Code: Refused}
	}
	a.work.Discard(j)
	// Otherwise its workers would go on, and save state that belongs to no job.
	for _, n := range j.Occupied() {
		resource := work.Chunk{Job: j, Number: n}.Resource()
		for _, holder := range a.holdersByAge(resource) {
			a.free(holder.Slot, ReasonDiscarded)
		}
	}
	if j.Remaining() > 0 {
		a.endJob(j, ReasonDiscarded)
	}
	a.feed.Conclude(j.Subscription, time.Duration(a.state.now)+1)
	return Result{Code: Success}
}

// holdersByAge gives an order that every node shares, unlike that in which holders are filed.
func (a *application) holdersByAge(resource string) []ranked.Entry {
	ps := a.poolByName.find(resource)
	if ps == 0 {
		return nil
	}
	return slices.SortedFunc(a.pools.At(ps).holders.All(), func(x, y ranked.Entry) int { return cmp.Compare(x.Tie, y.Tie) })
}

func (a *application) endJob(j *work.Job, why Reason) {
	a.feed.Address(j.Subscription, events.Event{Time: int64(a.state.wall), Type: events.Finished, Resource: j.ID, Reason: string(why), Data: dataOf(j.Notice())})
	a.feed.Conclude(j.Subscription, 0)
	a.nudge("", j.ID)
}
