package client

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"math"
)

// Job is work in chunks that are numbered from 0. Only ID and ChunkCount are required.
type Job struct {
	ID         string `json:"-"`
	ChunkCount int
	// Experiment is a label, which workers and the callback get.
	Experiment string `json:",omitempty"`
	// Chunks describes the first chunks, or all.
	Chunks []Description `json:",omitempty"`
	// Requires names the outputs that a Close must have.
	Requires []string `json:",omitempty"`
	// Attempts is how many each chunk gets in all. The default is 3.
	Attempts int `json:",omitzero"`
	// Callback is a URL that is told of each finished chunk, and of the job's end.
	Callback string `json:",omitempty"`
}

// Description tells a worker what a chunk is. The server gives it no meaning.
type Description struct {
	Location           string `json:",omitempty"`
	Size               int64  `json:",omitzero"`
	StartTime, EndTime string `json:",omitempty"`
	Source             string `json:",omitempty"`
}

// Progress counts a job's chunks.
type Progress struct {
	ChunkCount, Pending, Running, Closed, Failed int
}

// Done reports whether every chunk has closed or has failed for good.
func (p Progress) Done() bool { return p.Closed+p.Failed == p.ChunkCount }

// Status is where a chunk stands.
type Status string

// The statuses. A chunk has Failed once it has no attempt left.
const (
	Pending Status = "pending"
	Running Status = "running"
	Closed  Status = "closed"
	Failed  Status = "failed"
)

// Report tells what has become of a chunk.
type Report struct {
	ID     int `json:"ChunkID"`
	Status Status
	// Attempts counts those that have ended. The rest tells of the latest.
	Attempts int
	Outputs  json.RawMessage
	Error    string
	Code     int32
}

// Submit makes a job, which outlives the session. A repeat is harmless, but one
// with other terms gives ErrJobDiffers.
func (s *Session) Submit(ctx context.Context, job Job) error {
	r, _, err := s.retry(ctx, call{Method: "Submit", JobID: job.ID, Job: &job, anonymous: true})
	if err == nil && r.Success != done {
		return fmt.Errorf("%w: %q", ErrJobDiffers, job.ID)
	}
	return err
}

// Discard removes a job and its state, and ends the leases of its workers. It
// gives ErrNoJob if there was none.
func (s *Session) Discard(ctx context.Context, job string) error {
	r, unanswered, err := s.retryDoubting(ctx, call{Method: "Discard", JobID: job, anonymous: true})
	if err == nil && r.Success != done && !unanswered {
		return fmt.Errorf("%w: %q", ErrNoJob, job)
	}
	return err
}

// Progress counts a job's chunks, or gives ErrNoJob.
func (s *Session) Progress(ctx context.Context, job string) (Progress, error) {
	page, err := s.page(ctx, job, pastEveryChunk)
	if err != nil {
		return Progress{}, err
	}
	return page.Progress, nil
}

// pastEveryChunk asks for a page without reports.
const pastEveryChunk = math.MaxInt32

// Reports yields, in order, the chunks of which an attempt has ended. It fetches a
// page at a time, so a running job may change meanwhile. An error is the last value.
func (s *Session) Reports(ctx context.Context, job string) iter.Seq2[Report, error] {
	return func(yield func(Report, error) bool) {
		for from := 0; ; {
			page, err := s.page(ctx, job, from)
			if err != nil {
				yield(Report{}, err)
				return
			}
			for _, report := range page.Chunks {
				if !yield(report, nil) {
					return
				}
			}
			from = page.Next
			if from == 0 {
				return
			}
		}
	}
}

func (s *Session) page(ctx context.Context, job string, from int) (*details, error) {
	r, _, err := s.retry(ctx, call{Method: "Progress", JobID: job, From: from, anonymous: true})
	if err != nil {
		return nil, err
	}
	if r.Success != done {
		return nil, fmt.Errorf("%w: %q", ErrNoJob, job)
	}
	return r.More, nil
}
