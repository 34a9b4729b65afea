package arcs_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// This is the part of the model that keeps saved state and jobs.

type modelWork struct {
	states map[string]modelState
	// found has the state that each grant began with, by its fence.
	found  map[uint64]modelState
	jobs   map[string]work.Spec
	chunks map[string]work.Record
	// notices are the asked and finished events, as describeNotice gives them.
	notices []string
}

type modelState struct {
	current    string
	savepoints []savepoint // oldest first, and never changed in place
}

type savepoint struct{ name, state string }

func (s modelState) lastSavepoint() string {
	if len(s.savepoints) == 0 {
		return ""
	}
	return s.savepoints[len(s.savepoints)-1].name
}

func (s modelState) position(name string) int {
	return slices.IndexFunc(s.savepoints, func(p savepoint) bool { return p.name == name })
}

func newModelWork() modelWork {
	return modelWork{map[string]modelState{}, map[uint64]modelState{}, map[string]work.Spec{}, map[string]work.Record{}, nil}
}

func (w modelWork) clone() modelWork {
	return modelWork{maps.Clone(w.states), maps.Clone(w.found), maps.Clone(w.jobs), maps.Clone(w.chunks), slices.Clone(w.notices)}
}

func (m *model) setState(resource string, s modelState) {
	if m.states[resource] = s; s.current == "" {
		delete(m.states, resource)
	}
}

func (m *model) chunksOf(job string) []string { return numbered(job+"/", int(m.jobs[job].ChunkCount)) }

func (m *model) jobOf(resource string) string {
	for job := range m.jobs {
		if slices.Contains(m.chunksOf(job), resource) {
			return job
		}
	}
	return ""
}

func (m *model) finished(resource string) bool { return m.chunks[resource].Status != work.Pending }

func (m *model) remaining(job string) int {
	return count(m.chunksOf(job), func(chunk string) bool { return !m.finished(chunk) })
}

func (m *model) notify(words ...string) { m.notices = append(m.notices, describeWords(words...)) }

func (m *model) asHolder(c arcs.Command) arcs.Result {
	holders, r, s := m.matching("", c.Resource), c.Work, m.states[c.Resource]
	if len(holders) != 1 || holders[0].User != c.User || c.Fence != 0 && c.Fence != holders[0].fence || m.finished(c.Resource) {
		return codeOf(false)
	}
	b, result, i := holders[0], codeOf(true), s.position(r.Savepoint)
	switch c.Op {
	case arcs.Load:
		result.Work = &work.Answer{LastSavepoint: s.lastSavepoint()}
		if r.Savepoint == "" {
			result.Work.State = s.current
		} else if i >= 0 {
			result.Work.State = s.savepoints[i].state
		}
		return result
	case arcs.Save:
		if _, saved := m.found[b.fence]; !saved {
			m.found[b.fence] = s
		}
		if s.current = r.State; r.Savepoint != "" {
			others := slices.DeleteFunc(slices.Clone(s.savepoints), func(p savepoint) bool { return p.name == r.Savepoint })
			s.savepoints = slices.Concat(others, []savepoint{{r.Savepoint, r.State}})
		}
		m.setState(c.Resource, s)
		return result
	}

	outcome := r.Outcome
	switch found, saved := m.found[b.fence]; {
	case outcome == work.Undo && saved:
		s = found
	case outcome == work.Reset && i >= 0:
		s = modelState{s.savepoints[i].state, s.savepoints[:i+1]}
	case outcome != work.Suspend && outcome != work.Undo:
		s = modelState{}
	}
	m.setState(c.Resource, s)
	if outcome == work.Close || outcome == work.Fail {
		record := work.Record{Outputs: r.Outputs, Error: r.Error, Code: r.Code}
		if required := m.jobs[m.jobOf(c.Resource)].Requires; outcome == work.Close && required != nil && !strings.Contains(r.Outputs, required[0]) {
			outcome, record.Error = work.Fail, fmt.Sprintf("a required output is missing: %q", required[0])
			result.Work = &work.Answer{Error: record.Error}
		}
		m.endAttempt(b, outcome, record)
	}
	m.drop(b, rules.Released, rules.Reason(outcome))
	return result
}

func (m *model) endAttempt(b modelBinding, outcome work.Outcome, record work.Record) {
	job := m.jobOf(b.Resource)
	if job != "" {
		record.Attempts = m.chunks[b.Resource].Attempts + 1
		if outcome == work.Close {
			record.Status = work.Closed
		} else if record.Attempts == cmp.Or(m.jobs[job].Attempts, 3) {
			record.Status = work.Failed
		}
		if m.chunks[b.Resource] = record; record.Status == work.Pending {
			return
		}
	}
	m.notify("finished", b.User, b.Resource, string(outcome), record.Outputs, record.Error)
	if job != "" && m.remaining(job) == 0 {
		m.notify("finished", job, "done")
	}
}

// noteAbandoned follows a binding that has gone.
func (m *model) noteAbandoned(b modelBinding, why rules.Reason) {
	unannounced := slices.Contains([]rules.Reason{"", rules.ReasonEnd, rules.ReasonIdle, rules.ReasonLimit}, why)
	if unannounced && b.byAPI && m.jobOf(b.Resource) != "" && !m.finished(b.Resource) && m.matching("", b.Resource) == nil {
		m.endAttempt(b, work.Fail, work.Record{Error: "abandoned"})
	}
}

func (m *model) submit(r *work.Args) arcs.Result {
	terms, known := m.jobs[r.Job]
	if !known {
		m.jobs[r.Job] = *r.Spec
	}
	return codeOf(!known || fmt.Sprint(terms) == fmt.Sprint(*r.Spec))
}

func (m *model) claim(c arcs.Command) arcs.Result {
	job := c.Work.Job
	answer := &work.Answer{ChunkCount: int(m.jobs[job].ChunkCount)}
	for n, chunk := range m.chunksOf(job) {
		c.Op, c.Resource, c.Given, c.Capacity = arcs.Bind, chunk, rules.GivenCapacity, -1
		holders := m.matching("", chunk)
		if m.finished(chunk) || len(overdue(holders, m.now, m.bindingDeadline)) < len(holders) || m.binding(c.User, chunk) != nil || !m.admits(c) {
			continue
		}
		if holders != nil && m.chunks[chunk].Attempts+1 == cmp.Or(m.jobs[job].Attempts, 3) {
			for _, b := range holders {
				if m.drop(b, rules.Evicted, rules.ReasonIdle); b.byAPI {
					m.wipeOut(b.User)
				}
			}
			return m.claim(c)
		}
		result, s := m.bind(c), m.states[chunk]
		if result.Err == nil {
			answer.Resource, answer.Chunk, answer.Attempt = chunk, n, int(m.chunks[chunk].Attempts)+1
			answer.State, answer.LastSavepoint, answer.Remaining, result.Work = s.current, s.lastSavepoint(), m.remaining(job), answer
		}
		return result
	}
	answer.Remaining = m.remaining(job)
	return arcs.Result{Work: answer}
}

func (m *model) discard(job string) arcs.Result {
	chunks := m.chunksOf(job)
	if m.remaining(job) > 0 {
		m.notify("finished", job, "discarded")
	}
	for _, chunk := range chunks {
		for _, b := range m.matching("", chunk) {
			if !m.finished(chunk) {
				m.drop(b, rules.Released, work.ReasonDiscarded)
			}
		}
		m.forget(chunk)
		delete(m.chunks, chunk)
	}
	delete(m.jobs, job)
	return codeOf(len(chunks) > 0)
}

func (m *model) forget(resource string) arcs.Result {
	_, had := m.states[resource]
	delete(m.states, resource)
	for _, b := range m.matching("", resource) {
		delete(m.found, b.fence)
	}
	return codeOf(had)
}

func (m *model) progress(job string) *work.Progress {
	if _, known := m.jobs[job]; !known {
		return nil
	}
	p := &work.Progress{Summary: work.Summary{ID: job, ChunkCount: len(m.chunksOf(job))}}
	for n, chunk := range m.chunksOf(job) {
		record := m.chunks[chunk]
		if record.Number = int32(n); !m.finished(chunk) && len(m.matching("", chunk))+len(m.line(chunk)) > 0 {
			record.Status = work.Running
		}
		*[]*int{work.Pending: &p.Pending, work.Closed: &p.Closed, work.Failed: &p.Failed, work.Running: &p.Running}[record.Status]++
		if record.Attempts > 0 {
			p.Records = append(p.Records, record)
		}
	}
	return p
}
