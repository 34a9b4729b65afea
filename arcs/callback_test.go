package arcs_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

func TestAJobWaitsForItsOwnCallbackOnly(t *testing.T) {
	const chunks, outputBytes = 6000, 16 << 10
	s := arcs.NewState()
	mustGive(t, s, begin("worker", 0), rules.Success)
	outputs := `{"a":"` + strings.Repeat("a", outputBytes) + `"}`
	task := func(op arcs.Op, job, resource string) arcs.Command {
		terms := &work.Spec{ChunkCount: chunks, Attempts: 1, Callback: "https://example.com/"}
		return arcs.Command{
			Op: op, Application: app, User: "worker", Resource: resource,
			Work: &work.Args{Job: job, Spec: terms, Outcome: work.Close, Outputs: outputs},
		}
	}
	view := func() arcs.View { return s.View(app, at(0)) }
	mustGive(t, s, task(arcs.Submit, "dead", ""), rules.Success)
	mustGive(t, s, task(arcs.Submit, "live", ""), rules.Success)

	running := make([]string, chunks/2)
	for i := range running {
		running[i] = s.Apply(new(task(arcs.Claim, "dead", ""))).Work.Resource
	}
	closed := 0
	claimed := s.Apply(new(task(arcs.Claim, "dead", "")))
	for ; claimed.Code == rules.Success; claimed = s.Apply(new(task(arcs.Claim, "dead", ""))) {
		mustGive(t, s, task(arcs.Finish, "", claimed.Work.Resource), rules.Success)
		closed++
	}
	if most := events.MaxOwedBytes / 4 / outputBytes; closed > most || closed < most*9/10 || claimed.Work.Remaining != chunks-closed {
		t.Fatalf("after %d chunks, Claim gave %+v", closed, claimed.Work)
	}

	var refusal error
	for ; len(running) > 0; running, closed = running[1:], closed+1 {
		if refusal = s.Apply(new(task(arcs.Finish, "", running[0]))).Err; refusal != nil {
			break
		}
	}
	if !errors.Is(refusal, rules.ErrLimit) || closed < events.MaxOwedBytes/2/outputBytes*9/10 {
		t.Fatalf("after %d chunks, Finish gave %v", closed, refusal)
	}
	mustGive(t, s, task(arcs.Release, "", running[0]), rules.Success)

	s = restore(t, s.Snapshot())
	owed := view().Feed().Owed()[0]
	if p := view().Work().Progress(work.Query{Job: "dead"}); len(owed.Events) != closed || p.Closed != closed || p.Failed != 0 {
		t.Fatalf("of %d closed chunks, %d are owed, and the job has %+v", closed, len(owed.Events), p.Counts)
	}
	mustGive(t, s, task(arcs.Claim, "dead", ""), rules.Refused)
	mustGive(t, s, task(arcs.Claim, "live", ""), rules.Success)

	progress := []events.Progress{{ID: owed.Subscription, Cursor: owed.Events[closed-2].ID}}
	mustGive(t, s, arcs.Command{Op: arcs.Deliver, Application: app, Feed: &events.Args{Progress: progress}}, rules.Success)
	mustGive(t, s, task(arcs.Claim, "dead", ""), rules.Success)
	if left := len(view().Feed().Owed()[0].Events); left != 1 {
		t.Errorf("%d events are owed, want the last", left)
	}
	mustGive(t, s, arcs.Command{Op: arcs.Unsubscribe, Application: app, Feed: &events.Args{ID: owed.Subscription}}, rules.Success)
	if view().Feed().Owed() != nil {
		t.Error("events are kept for a subscription that has ended")
	}
}
