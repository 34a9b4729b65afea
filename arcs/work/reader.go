package work

// Reader is the part of a Ledger that changes nothing.
type Reader interface {
	Summaries(most int) []Summary
	Describe(job string, most int) (summary Summary, running []string, found bool)
	Progress(Query) *Progress
	Running() (chunks int)
	Saved(resource string) *Saved
	SavedFrom(prefix, after string, most int) []*Saved
}

// Describe summarises a job, if it exists, and names up to most of its running chunks, lowest first.
func (l *Ledger) Describe(job string, most int) (summary Summary, running []string, found bool) {
	j := l.Job(job)
	if j == nil {
		return summary, nil, false
	}
	occupied := j.Occupied()
	for _, n := range occupied[:min(most, len(occupied))] {
		running = append(running, Chunk{j, n}.Resource())
	}
	return j.Summary(), running, true
}
