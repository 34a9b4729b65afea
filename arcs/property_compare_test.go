package arcs_test

import (
	"cmp"
	"slices"

	"pgregory.net/rapid"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// compareEvents leaves the order within one step to the scenarios.
func (h *history) compareEvents(t *rapid.T, got []arcs.Event) {
	var want []arcs.Event
	for _, m := range h.models {
		want, m.events = append(want, m.events...), nil
	}
	order := func(a, b arcs.Event) int {
		return cmp.Or(cmp.Compare(a.Application, b.Application), cmp.Compare(a.Fence, b.Fence), cmp.Compare(a.User, b.User), cmp.Compare(a.Resource, b.Resource))
	}
	got = slices.DeleteFunc(got, isNudge)
	for i := range got {
		got[i].Gate = "" // It shows in the Group.
	}
	for i := 0; h.working && i < min(len(got), len(want)); i++ {
		// Claims stay out of the usage history, which the model does not follow so far.
		got[i].Group, want[i].Group = "", ""
	}
	slices.SortStableFunc(got, order)
	slices.SortStableFunc(want, order)
	if !slices.Equal(got, want) {
		t.Fatalf("the events are\n%v, want\n%v", got, want)
	}
}

// keepViews takes a Snapshot and every Report now, and reads them at the end.
func (h *history) keepViews(*rapid.T) {
	var models []*model
	for _, m := range h.models {
		then := m.clone()
		models = append(models, &then)
		for _, q := range h.queries() {
			report := h.plain.View(m.name, clock.Moment{Wall: m.wall}).Report(q.user, q.resource)
			h.later = append(h.later, func(t *rapid.T) { compareReport(t, report, &then, q) })
		}
	}
	snapshot := h.plain.Snapshot()
	h.later = append(h.later, func(t *rapid.T) { h.compare(t, restore(t, snapshot), models) })
}

type query struct{ user, resource string }

// queries lists every form of Info, for each user and the first few resources.
func (h *history) queries() (all []query) {
	for _, user := range append([]string{""}, h.userNames...) {
		for _, resource := range append([]string{""}, h.resourceNames[:min(h.resources, 3)]...) {
			all = append(all, query{user, resource})
		}
	}
	return all
}

func (h *history) compare(t *rapid.T, s *arcs.State, models []*model) {
	for _, m := range models {
		if s.Now() != m.now {
			t.Fatalf("Now is %d, want %d", s.Now(), m.now)
		}
		if m.counting() && !s.TimeMatters() {
			t.Fatalf("time is not counted, though someone in %s is current or waits", m.name)
		}
		h.comparePools(t, s, m)
		h.compareWork(t, s, m)
		for _, q := range h.queries() {
			compareReport(t, s.View(m.name, clock.Moment{Wall: m.wall}).Report(q.user, q.resource), m, q)
		}
		for _, user := range h.userNames {
			compareStanding(t, s, m, user)
		}
	}
}

func compareReport(t *rapid.T, report rules.Report, m *model, q query) {
	if got, want := read(report), m.info(q.user, q.resource); !got.equal(want) || !report.Time.Equal(m.wall.Time()) {
		t.Fatalf("Info %+v in %s at %v is\n%q, want\n%q", q, m.name, report.Time, got.lines(), want.lines())
	}
}

func compareStanding(t *rapid.T, s *arcs.State, m *model, user string) {
	var session lease
	if u := m.user(user); u != nil {
		session = u.session
	}
	if got, ok := s.View(m.name, clock.Moment{}).Session(user); ok != session.held || ok && (got.Deadline != session.deadline() || got.Excused != session.graced) {
		t.Fatalf("the session of %s is %+v, %t; want %+v", user, got, ok, session)
	}
	var gated []string
	for _, b := range m.matching(user, "") {
		got, ok := s.View(m.name, clock.Moment{}).Seat(&rules.Args{User: user, Resource: b.Resource})
		if ok != b.gate.held || ok && (got.Deadline != b.gate.deadline() || got.Fence != b.fence || got.Number != b.seat) {
			t.Fatalf("the gate's seat is %+v, %t; want %+v", got, ok, b)
		}
		if ok {
			gated = append(gated, b.Resource)
		}
	}
	slices.Sort(gated)
	if got := slices.Sorted(s.View(m.name, clock.Moment{}).SeatsOf(user)); !slices.Equal(got, gated) {
		t.Fatalf("%s holds %v through gates, want %v", user, got, gated)
	}
}
