package work

import (
	"cmp"
	"slices"
)

// Counts are a job's chunks by status.
type Counts struct{ Pending, Running, Closed, Failed int }

// Summary describes a job. Any goroutine may read it.
type Summary struct {
	ID, Experiment string
	ChunkCount     int
	// Submitted is in Unix milliseconds.
	Submitted int64
	Counts
}

// Summary counts the job's chunks.
func (j *Job) Summary() Summary {
	running := len(j.watched)
	return Summary{j.ID, j.Experiment, int(j.ChunkCount), j.Submitted, Counts{j.Remaining() - running, running, j.closed, j.failed}}
}

// Running counts the running chunks of all jobs.
func (l *Ledger) Running() (chunks int) {
	for _, j := range l.jobs.Scan {
		chunks += len(j.watched)
	}
	return chunks
}

// Summaries lists the jobs: the unfinished first, and the latest first among each.
func (l *Ledger) Summaries(most int) []Summary {
	jobs := l.jobs.Values()
	slices.SortStableFunc(jobs, func(x, y *Job) int {
		return cmp.Or(min(y.Remaining(), 1)-min(x.Remaining(), 1), cmp.Compare(y.Submitted, x.Submitted))
	})
	summaries := make([]Summary, max(min(most, len(jobs)), 0))
	for i := range summaries {
		summaries[i] = jobs[i].Summary()
	}
	return summaries
}

// A page of Progress ends at either bound.
const (
	PageRecords = 1000
	pageBytes   = 1 << 20
)

// Query asks for a job's Progress. The records that it lists begin at the chunk numbered From.
type Query struct {
	Job  string
	From int32
}

// Progress is a job's counts, and a page of the chunks of which an attempt has ended.
type Progress struct {
	Summary
	Records []Record
	// Next is the From of the next page, or 0 if this is the last.
	Next int32
}

// Progress is nil if there is no such job.
func (l *Ledger) Progress(q Query) *Progress {
	j := l.Job(q.Job)
	if j == nil {
		return nil
	}
	p, bytes := &Progress{Summary: j.Summary()}, 0
	j.records.Ascend(q.From, func(n int32, r Record) bool {
		if len(p.Records) == PageRecords || bytes >= pageBytes {
			p.Next = n
			return false
		}
		if _, running := j.watched[n]; running {
			r.Status = Running
		}
		p.Records, bytes = append(p.Records, r), bytes+r.bytes()
		return true
	})
	return p
}
