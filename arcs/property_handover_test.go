package arcs_test

import (
	"reflect"
	"slices"

	"pgregory.net/rapid"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

var (
	// The second job's name is a chunk of the first, and the last resource is no chunk.
	jobNames   = []string{"j", "j/1"}
	chunkNames = []string{"j/0", "j/1", "j/2", "j/1/0", "j/3", "j/01"}

	workOps = rapid.SampledFrom([]arcs.Op{
		arcs.Claim, arcs.Save, arcs.Finish, arcs.Submit, arcs.Claim, arcs.Save, arcs.Finish, arcs.Load,
		arcs.Claim, arcs.Save, arcs.Finish, arcs.Submit, arcs.Load, arcs.Save, arcs.Discard, arcs.Forget,
	})
	mailOps    = rapid.SampledFrom([]arcs.Op{arcs.Ask, arcs.Reply, arcs.Ask, arcs.Requests})
	texts      = rapid.SampledFrom([]string{"a", "b", "c", "d"})
	savepoints = rapid.SampledFrom([]string{"", "p", "q", "r"})
)

func (h *history) drawWork(t *rapid.T, m *model, c arcs.Command) arcs.Command {
	r := &work.Args{Job: rapid.SampledFrom(jobNames).Draw(t, "job")}
	c.Op, c.Work, c.Resource = workOps.Draw(t, "op"), r, rapid.SampledFrom(h.resourceNames).Draw(t, "resource")
	if len(m.bindings) > 0 && rapid.IntRange(0, 4).Draw(t, "a stranger if 4") < 4 {
		b := rapid.SampledFrom(m.bindings).Draw(t, "binding")
		if c.Op != arcs.Claim {
			c.User, c.Resource, c.Fence = b.User, b.Resource, rapid.SampledFrom([]uint64{0, b.fence, m.fence}).Draw(t, "fence")
		}
	}
	switch c.Op {
	case arcs.Submit:
		r.Spec = &work.Spec{ChunkCount: rapid.Int32Range(2, 4).Draw(t, "chunks"), Attempts: rapid.Int32Range(0, 2).Draw(t, "attempts")}
		if rapid.Bool().Draw(t, "requires") {
			r.Spec.Requires = []string{"sum"}
		}
	case arcs.Save, arcs.Load:
		r.State, r.Savepoint = texts.Draw(t, "state"), savepoints.Draw(t, "savepoint")
	case arcs.Finish:
		switch r.Outcome = rapid.SampledFrom(work.Outcomes).Draw(t, "outcome"); r.Outcome {
		case work.Reset:
			r.Savepoint = savepoints.Draw(t, "savepoint")
		case work.Close:
			r.Outputs = rapid.SampledFrom([]string{`{"sum":1}`, `{"other":1}`, ""}).Draw(t, "outputs")
		case work.Fail:
			r.Error, r.Code = texts.Draw(t, "error"), 7
		}
	}
	return c
}

func (h *history) drawMail(t *rapid.T, m *model, c arcs.Command) arcs.Command {
	n := &messages.Args{To: rapid.SampledFrom(h.userNames).Draw(t, "to"), Text: texts.Draw(t, "text"), Waits: rapid.Bool().Draw(t, "waits")}
	c.Op, c.Mail = mailOps.Draw(t, "op"), n
	if len(m.requests) > 0 && (c.Op == arcs.Reply || rapid.Bool().Draw(t, "listens")) {
		r := rapid.SampledFrom(m.requests).Draw(t, "request")
		n.ID, n.To, c.User = r.id, r.to, rapid.SampledFrom([]string{r.to, r.from, c.User}).Draw(t, "caller")
	}
	return c
}

// compareWork checks what operators and Progress read of the ledger.
func (h *history) compareWork(t *rapid.T, s *arcs.State, m *model) {
	v := s.View(m.name, h.moment)
	for _, job := range jobNames {
		got := v.Work().Progress(work.Query{Job: job})
		if got != nil {
			got.Submitted = 0
		}
		if want := m.progress(job); !reflect.DeepEqual(got, want) {
			t.Fatalf("the progress of %s is %+v, want %+v", job, got, want)
		}
	}
	states := map[string]modelState{}
	for _, saved := range v.Work().SavedFrom("", "", 100) {
		state := modelState{current: saved.Find("").State}
		for _, p := range saved.Savepoints() {
			state.savepoints = append(state.savepoints, savepoint{p.Name, p.State})
		}
		states[saved.Resource] = state
	}
	if !reflect.DeepEqual(states, m.states) {
		t.Fatalf("the saved states are %+v, want %+v", states, m.states)
	}
}

// compareNotices checks the asked and finished events that follow an ID.
func (h *history) compareNotices(t *rapid.T, m *model, after uint64) {
	got := noticesAfter(t, h.plain.View(m.name, h.moment), after)
	slices.Sort(got)
	if slices.Sort(m.notices); !slices.Equal(got, m.notices) {
		t.Fatalf("the notices are %q, want %q", got, m.notices)
	}
	m.notices = nil
}
