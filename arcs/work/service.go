package work

import (
	"encoding/json"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// The reasons that jobs add to those of the rules. Finish gives its Outcome as the reason.
const (
	// ReasonDiscarded means that the job was discarded.
	ReasonDiscarded rules.Reason = "discarded"
	// ReasonDone means that the job's last chunk is finished.
	ReasonDone rules.Reason = "done"
)

// Service runs the commands about saved state and jobs for one application, and keeps
// its Ledger in step with the leases.
type Service struct {
	Ledger Ledger
	leases *rules.Leases
	feed   *events.Feed
	wake   func(job string)
}

// NewService returns a service with an empty Ledger. It calls wake for a job whose
// waiting Claims may now have an answer.
func NewService(leases *rules.Leases, feed *events.Feed, wake func(job string)) *Service {
	return &Service{leases: leases, feed: feed, wake: wake}
}

func (s *Service) view() rules.View { return s.leases.View(s.leases.Now()) }

func (s *Service) wall() int64 { return int64(s.leases.Now().Wall) }

// soleHolder records the caller's activity, and returns its lease if it may use the
// resource's state. Only a resource's one holder may, or two could overwrite each other.
func (s *Service) soleHolder(caller *rules.Args) (rules.Member, rules.Decision) {
	if s.leases.CheckIn(caller).Code != rules.Success {
		return rules.Member{}, rules.Decision{Code: rules.NoSuchUser}
	}
	holder, holds := s.view().Holder(caller.User, caller.Resource)
	chunk, isChunk := s.Ledger.ChunkOf(caller.Resource)
	return holder, rules.SuccessIf(holds && s.view().PoolOf(caller.Resource).Holders() == 1 &&
		(caller.Fence == 0 || caller.Fence == holder.Fence) && (!isChunk || !chunk.Finished()))
}

// Load returns a resource's saved state to its holder.
func (s *Service) Load(caller *rules.Args, args *Args) (rules.Decision, *Answer) {
	_, decision := s.soleHolder(caller)
	if decision.Code != rules.Success {
		return decision, nil
	}
	saved := s.Ledger.Saved(caller.Resource)
	return decision, &Answer{State: saved.Find(args.Savepoint).State, LastSavepoint: saved.LastSavepoint()}
}

// Save keeps state for a resource's next holder.
func (s *Service) Save(caller *rules.Args, args *Args) (rules.Decision, *Answer) {
	holder, decision := s.soleHolder(caller)
	if decision.Code != rules.Success {
		return decision, nil
	}
	if err := s.Ledger.Save(caller.Resource, holder.Fence, args, s.wall(), s.leases.TextRoom(caller.Limits)); err != nil {
		return rules.Decision{Err: err}, nil
	}
	return decision, nil
}

// Finish releases a resource, and says what becomes of its state.
func (s *Service) Finish(caller *rules.Args, args *Args) (rules.Decision, *Answer) {
	holder, decision := s.soleHolder(caller)
	if decision.Code != rules.Success {
		return decision, nil
	}
	switch args.Outcome {
	case Suspend:
	case Reset:
		s.Ledger.Reset(holder.Resource, args.Savepoint)
	case Undo:
		s.Ledger.Undo(holder.Resource, holder.Fence)
	case Close, Fail:
		if chunk, isChunk := s.Ledger.ChunkOf(holder.Resource); isChunk {
			return s.finishChunk(holder, chunk, *args, caller.Limits)
		}
		s.Ledger.Drop(holder.Resource)
		// Subscribers hear of the release first.
		defer s.announce("", finishedBy(holder), rules.Reason(args.Outcome), args.Notice())
	default:
		return rules.Decision{Code: rules.Refused}, nil
	}
	s.leases.Free(holder.User, holder.Resource, rules.Reason(args.Outcome))
	return decision, nil
}

func (s *Service) finishChunk(holder rules.Member, chunk Chunk, args Args, limits rules.Limits) (rules.Decision, *Answer) {
	if s.feed.Full(chunk.Job.Subscription) {
		return rules.Decision{Err: limit.Reached("an application", events.MaxOwedBytes, "bytes of events that its jobs' callbacks have yet to take, and one job may use half of that")}, nil
	}
	var answer *Answer
	if args.Outcome == Close {
		if cause := chunk.Job.Missing(args.Outputs); cause != "" {
			args.Outcome, args.Error, args.Code, answer = Fail, cause, 0, &Answer{Error: cause}
		}
	}
	if err := s.Ledger.Conclude(chunk, &args, s.leases.TextRoom(limits)); err != nil {
		return rules.Decision{Err: err}, nil
	}
	s.leases.Free(holder.User, holder.Resource, rules.Reason(args.Outcome))
	s.announceChunk(holder, chunk)
	return rules.Decision{Code: rules.Success}, answer
}

// Forget is an operator's deletion of a resource's state.
func (s *Service) Forget(caller *rules.Args, _ *Args) (rules.Decision, *Answer) {
	return rules.SuccessIf(s.Ledger.Drop(caller.Resource)), nil
}

// LeaseEnding is called while a lease that is ending can still be read. If a worker
// leaves a chunk without Finish, the chunk has used an attempt, unless the job's callback
// is too far behind to be told of it.
func (s *Service) LeaseEnding(e *rules.Event) {
	if s.Ledger.Empty() {
		return
	}
	s.Ledger.Settle(e.Resource, e.Fence)
	chunk, isChunk := s.Ledger.ChunkOf(e.Resource)
	if !isChunk || chunk.Finished() || s.feed.Full(chunk.Job.Subscription) {
		return
	}
	holder, _ := s.view().Holder(e.User, e.Resource)
	workersFault := e.Reason == "" || e.Reason == rules.ReasonEnd || e.Reason == rules.ReasonIdle || e.Reason == rules.ReasonLimit
	if workersFault && holder.ByAPI && s.view().PoolOf(e.Resource).Holders() == 1 {
		s.Ledger.Abandon(chunk)
		s.announceChunk(holder, chunk)
	}
}

func finishedBy(holder rules.Member) events.Event {
	return events.Event{User: holder.User, Resource: holder.Resource, Seat: holder.Seat, Fence: holder.Fence}
}

// announce adds a finished event, and keeps it until the given subscription has had it.
func (s *Service) announce(subscription string, e events.Event, why rules.Reason, notice *Notice) {
	data, _ := json.Marshal(notice) // Only Outputs could fail, and the protocols check those.
	e.Time, e.Type, e.Reason, e.Data = s.wall(), events.Finished, string(why), string(data)
	s.feed.Address(subscription, e)
}

// announceChunk tells of a chunk if it is finished, and then of its job if that is too.
func (s *Service) announceChunk(holder rules.Member, chunk Chunk) {
	switch chunk.Record().Status {
	case Closed:
		s.announce(chunk.Job.Subscription, finishedBy(holder), rules.Reason(Close), chunk.Notice())
	case Failed:
		s.announce(chunk.Job.Subscription, finishedBy(holder), rules.Reason(Fail), chunk.Notice())
	default:
		return
	}
	if chunk.Job.Remaining() == 0 {
		s.endJob(chunk.Job, ReasonDone)
	}
}

func (s *Service) endJob(j *Job, why rules.Reason) {
	s.announce(j.Subscription, events.Event{Resource: j.ID}, why, j.Notice())
	s.feed.Conclude(j.Subscription, 0)
	s.wake(j.ID)
}
