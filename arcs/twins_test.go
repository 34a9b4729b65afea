package arcs_test

import (
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// twins are three readers of one log, which must agree exactly: one that is
// left alone, one that is asked about the future, and one that restarts.
type twins struct{ plain, questioned, restarted *arcs.State }

func newTwins() twins { return twins{arcs.NewState(), arcs.NewState(), arcs.NewState()} }

func (w *twins) restart(t failer) { w.restarted = restore(t, w.restarted.Snapshot()) }

func (w *twins) others() map[string]*arcs.State {
	return map[string]*arcs.State{"questioned": w.questioned, "restarted": w.restarted}
}

// question makes every read that may tidy the state's orders on the way.
func (w *twins) question(c arcs.Command, at clock.Moment) arcs.Result {
	when := at.Time
	placeOf(w.questioned, c, when)
	w.questioned.View(c.Application, clock.Moment{}).PoolOf(c.Resource).IdlestHolders(3)
	w.questioned.View(c.Application, clock.Moment{Time: when}).Pool(c.Resource)
	for _, job := range jobNames {
		w.questioned.View(c.Application, clock.Moment{Time: when}).HasNews(&arcs.Command{Op: arcs.Claim, Application: c.Application, User: c.User, Work: &work.Args{Job: job}})
	}
	return wouldEnter(w.questioned, c, at)
}

func (w *twins) advance(t failer, m clock.Moment) []arcs.Event {
	_, events := w.agree(t, func(s *arcs.State) string {
		due := s.Due(m.Time)
		s.Advance(m)
		return describeResult(codeOf(due), false)
	})
	return events
}

func (w *twins) apply(t failer, c arcs.Command) (result string, events []arcs.Event) {
	return w.agree(t, func(s *arcs.State) string { return describeFully(s.Apply(&c)) })
}

func (w *twins) agree(t failer, step func(*arcs.State) string) (string, []arcs.Event) {
	want, wantEvents := step(w.plain), slices.Clone(w.plain.TakeEvents())
	for name, s := range w.others() {
		if got, events := step(s), s.TakeEvents(); got != want || !slices.Equal(events, wantEvents) {
			t.Fatalf("the %s state gives %s and\n%v, but the plain one %s and\n%v", name, got, events, want, wantEvents)
		}
	}
	return want, wantEvents
}

func describeFully(r arcs.Result) string {
	if r.WalkedIn {
		return describeResult(r, true) + " walked in"
	}
	return describeWords(describeResult(r, true), describeAnswer(r))
}
