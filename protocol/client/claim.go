package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Chunk is a lease on one of a job's chunks.
type Chunk struct {
	*Lease
	Job, Experiment string
	// ID counts from 0, and Attempt from 1.
	ID, ChunkCount, Attempt int
	Description
	// Saved is what earlier holders left.
	Saved
}

// Claim leases the lowest chunk that is unfinished, and free or overdue. It gives
// ErrFull if for the whole wait the unfinished chunks stay held or the job's callback
// stays far behind, ErrJobDone once all are finished, and ErrNoJob. ctx bounds only this call.
func (s *Session) Claim(ctx context.Context, job string, wait time.Duration) (*Chunk, error) {
	job = strings.TrimSpace(job) // as its chunks' names will have it
	bounded := s.within(ctx)
	defer bounded.release()
	ctx = bounded
	for until := time.Now().Add(wait); ; {
		r, err := s.awaitChunk(ctx, job, until)
		switch {
		case err != nil:
			return nil, err
		case s.endedBy(r):
			return nil, context.Cause(s.ctx)
		case r.Success == done:
			if chunk, err := s.adopt(ctx, job, r); !errors.Is(err, errGrantGone) {
				return chunk, err
			}
		case r.More.ChunkCount == 0:
			return nil, fmt.Errorf("%w: %q", ErrNoJob, job)
		case r.More.Remaining == 0:
			return nil, fmt.Errorf("%w: %q", ErrJobDone, job)
		default:
			return nil, fmt.Errorf("%w: the %d chunks that remain of %q are held, or its callback is far behind", ErrFull, r.More.Remaining, job)
		}
	}
}

// awaitChunk gives back what an unanswered Claim got before it makes another, which
// would otherwise be granted a second chunk.
func (s *Session) awaitChunk(ctx context.Context, job string, until time.Time) (*result, error) {
	var unanswered bool
	return s.await(ctx, until, func(wait float64) (*result, error) {
		if unanswered {
			if err := s.awaitStrays(ctx); err != nil {
				return nil, err
			}
		}
		// A silent connection hides a grant for as long as the call may wait.
		r, err := s.send(ctx, call{Method: "Claim", JobID: job, Wait: min(wait, s.config.Threshold.Seconds())})
		unanswered = mayHaveArrived(err)
		if unanswered {
			s.doubt(job)
		}
		return r, err
	}, func(r *result) bool { return r.Success == refused && r.More.Remaining > 0 })
}

func (s *Session) awaitStrays(ctx context.Context) error {
	r, err := s.send(ctx, call{Method: "Info"})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.config.attemptTimeout())
	defer cancel()
	for _, stray := range s.freeStrays(r) {
		select {
		case <-stray.over:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// errGrantGone never reaches a caller, for whom Claim tries again.
var errGrantGone = errors.New("the grant ended before it became a lease")

// adopt makes a lease of a Claim's grant, or gives the grant back.
func (s *Session) adopt(ctx context.Context, job string, grant *result) (*Chunk, error) {
	giveBack := func() { s.giveBack(grant.More.ResourceID, grant.Fence) }
	if err := s.reserve(ctx, grant.More.ResourceID, grant.Fence); errors.Is(err, ErrHeld) {
		return nil, errGrantGone
	} else if err != nil {
		go giveBack()
		return nil, err
	}
	lease, err := s.prove(ctx, grant)
	if err != nil {
		s.unreserveAfter(grant.More.ResourceID, giveBack)
		return nil, err
	}
	lease.chunk = &Chunk{
		Lease: lease, Job: job, Experiment: grant.More.Experiment, ID: grant.More.ChunkID, ChunkCount: grant.More.ChunkCount, Attempt: grant.More.Attempt,
		Description: grant.More.Description, Saved: grant.More.Saved,
	}
	s.keep(lease)
	return lease.chunk, nil
}

// prove dates a lease, since the Claim may have waited for long.
func (s *Session) prove(ctx context.Context, grant *result) (*Lease, error) {
	r, sent, err := s.retry(ctx, call{Method: "CheckIn", ResourceID: grant.More.ResourceID, Fence: grant.Fence})
	if err != nil {
		return nil, err
	}
	if r.Success != done {
		return nil, errGrantGone
	}
	return s.newLease(grant.More.ResourceID, grant, sent)
}
