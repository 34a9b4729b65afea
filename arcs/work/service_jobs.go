package work

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Submit makes a job. Submitting the same job again succeeds and changes nothing.
func (s *Service) Submit(caller *rules.Args, args *Args) (rules.Decision, *Answer) {
	switch j := s.Ledger.Job(args.Job); {
	case args.Spec == nil:
		return rules.Decision{Code: rules.Refused}, nil
	case j != nil:
		return rules.SuccessIf(j.Equal(args.Spec)), nil
	case args.Job == "", args.Spec.ChunkCount < 1, args.Spec.ChunkCount > MaxChunks:
		return rules.Decision{Code: rules.Refused}, nil
	}
	if err := s.Ledger.Admit(args.Spec, s.leases.TextRoom(caller.Limits)); err != nil {
		return rules.Decision{Err: err}, nil
	}
	h := Header{ID: args.Job, Spec: *args.Spec, Submitted: s.wall()}
	if h.Callback != "" {
		// An earlier job of this name may still be delivering its events, so the ID has a number too.
		h.Subscription = fmt.Sprintf("job:%s#%d", h.ID, s.feed.After(0).LastID)
		subscription := &events.Args{ID: h.Subscription, Filter: Filter(h.ID), Callback: h.Callback, Addressed: true}
		if decision := s.feed.ApplySubscribe(subscription, s.leases.Now()); decision.Code != rules.Success {
			return decision, nil
		}
	}
	s.occupyChunks(s.Ledger.Add(h))
	return rules.Decision{Code: rules.Success}, nil
}

// poolsPerLookup is about how many pools can be scanned in the time of looking one up by name.
const poolsPerLookup = 8

// occupyChunks tells a new job which of its chunks someone already holds or waits for.
// It goes through the pools or through the chunks, whichever is quicker.
func (s *Service) occupyChunks(j *Job) {
	view := s.view()
	if view.Counts().Pools < poolsPerLookup*int(j.ChunkCount) {
		for resource := range view.ResourcesInUse() {
			if strings.HasPrefix(resource, j.ID) {
				s.PoolChanged(resource)
			}
		}
		return
	}
	for n := range j.ChunkCount {
		if chunk := (Chunk{j, n}); view.InUse(chunk.Resource()) {
			chunk.Occupy()
		}
	}
}

// PoolChanged follows a change to who holds or waits for a resource, or until when.
func (s *Service) PoolChanged(resource string) {
	if chunk, isChunk := s.Ledger.ChunkOf(resource); isChunk {
		chunk.Occupy()
	}
}

// PoolClosed follows a resource that nobody holds or waits for any longer.
func (s *Service) PoolClosed(resource string) {
	if chunk, isChunk := s.Ledger.ChunkOf(resource); isChunk && chunk.Vacate() {
		s.wake(chunk.Job.ID)
	}
}

// Claim binds the lowest chunk of a job that is open to the caller.
func (s *Service) Claim(caller *rules.Args, args *Args) (rules.Decision, *Answer) {
	if s.leases.CheckIn(caller).Code != rules.Success {
		return rules.Decision{Code: rules.NoSuchUser}, nil
	}
	j := s.Ledger.Job(args.Job)
	if j == nil {
		return rules.Decision{Code: rules.Refused}, new(Answer)
	}
	for {
		chunk, bind, found := s.claimable(s.view(), caller, j)
		if !found {
			return rules.Decision{Code: rules.Refused}, &Answer{ChunkCount: int(j.ChunkCount), Remaining: j.Remaining()}
		}
		if err := s.Ledger.MayRecord(chunk); err != nil {
			return rules.Decision{Err: err}, nil
		}
		// Evicting an overdue worker from its last attempt finishes the chunk, so that
		// there is nothing left to bind. It must be evicted even so, or the job would never end.
		if overdue := s.view().PoolOf(bind.Resource).HoldersByAge(); overdue != nil && chunk.OnLastAttempt() {
			for _, worker := range overdue {
				s.leases.Evict(worker, bind.Resource, rules.ReasonIdle)
			}
			continue
		}
		decision := s.leases.Bind(bind)
		if decision.Code != rules.Success {
			return decision, nil
		}
		saved := s.Ledger.Saved(bind.Resource)
		return decision, &Answer{
			State: saved.Find("").State, LastSavepoint: saved.LastSavepoint(), ChunkCount: int(j.ChunkCount), Remaining: j.Remaining(),
			Resource: bind.Resource, Experiment: j.Experiment, Chunk: int(chunk.Number), Attempt: int(chunk.Record().Attempts) + 1,
			Description: chunk.Description(),
		}
	}
}

// WouldClaimEnd reports whether a Claim that is waiting would now get a chunk, or hear that none is left.
func (s *Service) WouldClaimEnd(view rules.View, caller *rules.Args, job string) bool {
	j := s.Ledger.Job(job)
	if j == nil || j.Remaining() == 0 {
		return true
	}
	_, _, found := s.claimable(view, caller, j)
	return found
}

// claimable returns the lowest chunk that is open to a Claim, and the Bind that takes it.
// That Bind imposes a capacity of 1, since a second holder would stop the worker from saving.
// No chunk is open while the job's callback is far behind.
func (s *Service) claimable(view rules.View, caller *rules.Args, j *Job) (chunk Chunk, bind *rules.Args, found bool) {
	bind = &rules.Args{
		User: caller.User, Given: rules.GivenCapacity, Terms: rules.Terms{Capacity: -1},
		Limits: caller.Limits, Queue: caller.Queue, Assigned: true,
	}
	heldThrough := func(chunk Chunk) int64 {
		if pool := view.PoolOf(chunk.Resource()); pool.Current() > 0 {
			return int64(pool.CurrentThrough(1))
		}
		return math.MinInt64
	}
	for from := int32(0); ; from = chunk.Number + 1 {
		if chunk, found = j.Next(from, int64(view.Moment().Time), heldThrough); !found || s.feed.Behind(j.Subscription) {
			return chunk, nil, false
		}
		// Someone may be waiting for this chunk by name, and then comes first.
		if bind.Resource = chunk.Resource(); view.WouldFit(bind, 1) {
			return chunk, bind, true
		}
	}
}

// Discard removes a job, with its saved state and its workers' leases.
func (s *Service) Discard(_ *rules.Args, args *Args) (rules.Decision, *Answer) {
	j := s.Ledger.Job(args.Job)
	if j == nil {
		return rules.Decision{Code: rules.Refused}, nil
	}
	s.Ledger.Discard(j)
	// Workers who kept their leases would go on, and save state that belongs to no job.
	for _, n := range j.Occupied() {
		resource := Chunk{j, n}.Resource()
		for _, worker := range s.view().PoolOf(resource).HoldersByAge() {
			s.leases.Free(worker, resource, ReasonDiscarded)
		}
	}
	if j.Remaining() > 0 {
		s.endJob(j, ReasonDiscarded)
	}
	s.feed.Conclude(j.Subscription, time.Duration(s.leases.Now().Time)+1)
	return rules.Decision{Code: rules.Success}, nil
}
