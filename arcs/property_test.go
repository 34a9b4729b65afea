package arcs_test

import (
	"flag"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// TestRulesMatchModel plays random histories on twins and on the model. For
// other or more histories, pass -rapid.seed and -rapid.checks, or set
// RAPID_SEED and RAPID_CHECKS.
func TestRulesMatchModel(t *testing.T) {
	setDefault(t, "seed", "1")
	setDefault(t, "checks", "25")
	setDefault(t, "steps", "50")
	for name, w := range map[string]world{
		"one crowded pool":        {applications: 1, users: 8, resources: 1},
		"two applications":        {applications: 2, users: 3, resources: 2},
		"tight limits":            {applications: 1, users: 6, resources: 4, limited: true},
		"little data":             {applications: 1, users: 4, resources: 2, scarceData: true},
		"many bindings":           {applications: 1, users: 3, resources: 20, hoarding: true},
		"one long queue":          {applications: 1, users: 10, resources: 1, queueing: true},
		"several queues":          {applications: 2, users: 4, resources: 2, queueing: true},
		"queues at limits":        {applications: 1, users: 6, resources: 3, queueing: true, limited: true},
		"queues of hoarders":      {applications: 1, users: 4, resources: 18, queueing: true, hoarding: true},
		"a waiting room":          {applications: 1, users: 10, resources: 1, queueing: true, policed: true},
		"waiting rooms at limits": {applications: 1, users: 7, resources: 2, queueing: true, policed: true, limited: true},
		"units":                   {applications: 1, users: 6, resources: 1, counting: true},
		"units in queues":         {applications: 1, users: 7, resources: 1, counting: true, queueing: true},
		"units at limits":         {applications: 1, users: 4, resources: 2, counting: true, queueing: true, limited: true},
		"jobs":                    {applications: 1, users: 3, working: true},
		"jobs with queues":        {applications: 1, users: 4, working: true, queueing: true},
		"requests":                {applications: 1, users: 3, resources: 1, asking: true},
	} {
		t.Run(name, rapid.MakeCheck(w.check))
	}
}

// setDefault sets an option of rapid, unless a flag or a variable has.
func setDefault(t *testing.T, option, value string) {
	_, given := os.LookupEnv("RAPID_" + strings.ToUpper(option))
	flag.Visit(func(f *flag.Flag) { given = given || f.Name == "rapid."+option })
	if !given {
		if err := flag.Set("rapid."+option, value); err != nil {
			t.Fatal(err)
		}
	}
}

// world is the kind of history to draw.
type world struct {
	applications, users, resources int
	// limited makes all the limits small, and scarceData only that on Data.
	limited, scarceData bool
	// hoarding lets a user bind every resource at once.
	hoarding bool
	// queueing uses all of a gate's operations and options.
	queueing bool
	// policed gives the gates a policy.
	policed bool
	// counting gives Binds a Count and a Wait, and CheckIns a resource and a fence.
	counting bool
	// working makes the resources chunks, and asking lets users ask each other.
	working, asking bool
}

var (
	thresholds = rapid.SampledFrom([]float64{2, 0.5, 5, 0.25, 25, 1000, 0, 1e-12, 1e-9, 3e9, 4e9, 1e18})
	// The pauses often add up to a threshold, with or without its window.
	pauses = rapid.SampledFrom([]time.Duration{
		250 * time.Millisecond, time.Second, 2 * time.Second, 1, 20 * time.Millisecond, 80 * time.Millisecond,
		500 * time.Millisecond, 1500 * time.Millisecond, 5 * time.Second, 26 * time.Second, 1030 * time.Second, 24 * time.Hour,
	})
	bindCapacities = rapid.SampledFrom([]int32{0, 3, -3, 2, -2, 1, -1, 5, -5, math.MaxInt32, math.MinInt32})
	gateCapacities = rapid.SampledFrom([]int32{2, 1, 3, 5, 0, rules.Unlimited})
	ops            = rapid.SampledFrom([]arcs.Op{
		arcs.Bind, arcs.Begin, arcs.Enter, arcs.Bind, arcs.Begin, arcs.Enter, arcs.Bind,
		arcs.CheckIn, arcs.Renew, arcs.Release, arcs.End, arcs.Refuse,
	})
)

// history is one run: the states under test, and a model of each application.
type history struct {
	world
	twins
	models                   []*model
	moment                   clock.Moment
	limits                   rules.Limits
	userNames, resourceNames []string
	// later has checks of Reports and Snapshots, made once the state has moved on.
	later []func(*rapid.T)
}

func (w world) check(t *rapid.T) {
	h := &history{world: w, twins: newTwins(), moment: at(0), userNames: numbered("u", w.users), resourceNames: numbered("r", w.resources)}
	if w.working {
		h.resources, h.resourceNames = len(chunkNames), chunkNames
	}
	for _, name := range numbered(app, w.applications) {
		h.models = append(h.models, &model{name: name, namedBy: map[string]string{}, modelWork: newModelWork()})
	}
	if w.policed {
		h.models[0].policy = drawPolicy(t, h.moment.Wall)
	}
	h.advance(t, false)
	h.changeLimits(t)
	t.Repeat(map[string]func(*rapid.T){
		"calls":            h.calls,
		"wait, then calls": func(t *rapid.T) { h.wait(t); h.calls(t) },
		"disturbance":      h.disturb,
		"":                 func(t *rapid.T) { h.compare(t, h.plain, h.models) },
	})
	h.inspect(t)
	for _, check := range h.later {
		check(t)
	}
}

func (h *history) disturb(t *rapid.T) {
	disturbances := []func(*rapid.T){h.hoard, h.outage, h.keepViews, h.restart, h.changeLimits, h.stepWallClock, h.inspect, h.inspect}
	disturbances[rapid.IntRange(0, len(disturbances)-1).Draw(t, "disturbance")](t)
}

func (h *history) pause(t *rapid.T) time.Duration {
	if h.queueing {
		return queuePauses.Draw(t, "pause")
	}
	return pauses.Draw(t, "pause")
}

func (h *history) threshold(t *rapid.T) float64 {
	if h.queueing {
		return queueThresholds.Draw(t, "threshold")
	}
	return thresholds.Draw(t, "threshold")
}

func (h *history) wait(t *rapid.T) {
	pause := h.pause(t)
	h.moment.Time += clock.Time(pause)
	h.moment.Wall += clock.Wall(pause.Milliseconds())
	h.advance(t, false)
}

func (h *history) outage(t *rapid.T) { h.advance(t, true) }

func (h *history) stepWallClock(t *rapid.T) {
	// The queue may take a second to notice a step past the opening, and the model takes none.
	if h.models[0].policy.Opens != 0 {
		return
	}
	h.moment.Wall += clock.Wall(rapid.IntRange(-7_200_000, 7_200_000).Draw(t, "step"))
	h.advance(t, false)
}

func (h *history) restart(t *rapid.T) {
	h.twins.restart(t)
	h.compare(t, h.restarted, h.models)
	h.advance(t, false)
}

func (h *history) changeLimits(t *rapid.T) {
	if h.scarceData {
		h.limits.DataBytes = rapid.IntRange(3, 6).Draw(t, "data")
	}
	if h.limited {
		limit := func(most int, name string) int { return rapid.IntRange(0, most).Draw(t, name) }
		h.limits = rules.Limits{Users: limit(5, "users"), UserBindings: limit(3, "user bindings"), Bindings: limit(6, "bindings"), DataBytes: limit(8, "data")}
		if h.queueing {
			h.limits.UserSeats, h.limits.GateSeats = limit(2, "user seats"), limit(4, "gate seats")
			h.limits.UserPlaces, h.limits.GatePlaces, h.limits.Places = limit(2, "user places"), limit(4, "gate places"), limit(6, "places")
		}
	}
}

func (h *history) hoard(t *rapid.T) {
	if !h.hoarding {
		return
	}
	m, c := h.models[0], begin(rapid.SampledFrom(h.userNames).Draw(t, "hoarder"), h.threshold(t))
	h.apply(t, m, c)
	for _, resource := range h.resourceNames {
		h.apply(t, m, bind(c.User, resource, 0))
	}
}

func (h *history) calls(t *rapid.T) {
	for range rapid.IntRange(1, 8).Draw(t, "calls") {
		m := h.models[rapid.IntRange(0, len(h.models)-1).Draw(t, "application")]
		c := h.drawCommand(t, m)
		if c.Op == arcs.Enter || c.Op == arcs.Takeover {
			h.foresee(t, m, c, m.now)
			h.foresee(t, m, c, m.now+clock.Time(h.pause(t)))
		}
		h.apply(t, m, c)
	}
}

func (h *history) drawCommand(t *rapid.T, m *model) arcs.Command {
	choice := ops
	if h.queueing {
		choice = queueOps
	}
	c := arcs.Command{Op: choice.Draw(t, "op"), Application: m.name, User: rapid.SampledFrom(h.userNames).Draw(t, "user"), Limits: h.limits}
	switch {
	case h.counting && rapid.Bool().Draw(t, "about units"):
		return h.drawUnits(t, m, c)
	case (h.working || h.asking) && m.user(c.User) == nil && rapid.Bool().Draw(t, "begins"):
		return begin(c.User, h.threshold(t))
	case h.working && rapid.IntRange(0, 3).Draw(t, "a lease's command if 3") < 3:
		return h.drawWork(t, m, c)
	case h.asking && rapid.IntRange(0, 3).Draw(t, "a lease's command if 3") < 3:
		return h.drawMail(t, m, c)
	}
	gives := func(argument rules.Given) bool {
		if rapid.IntRange(0, 3).Draw(t, "omitted if 3") < 3 {
			c.Given |= argument
		}
		return c.Given.Has(argument)
	}
	if c.Op != arcs.Begin && c.Op != arcs.CheckIn && c.Op != arcs.End {
		c.Resource = rapid.SampledFrom(h.resourceNames).Draw(t, "resource")
	}
	if c.Op == arcs.Begin && gives(rules.GivenThreshold) {
		c.Threshold = h.threshold(t)
	}
	if c.Op == arcs.Bind && gives(rules.GivenCapacity) {
		c.Capacity = bindCapacities.Draw(t, "capacity")
	}
	if c.Op == arcs.Bind && gives(rules.GivenData) {
		c.Data = strings.Repeat("d", rapid.IntRange(1, 4).Draw(t, "data"))
	}
	if (c.Op == arcs.Release || c.Op == arcs.End) && rapid.Bool().Draw(t, "forced") {
		c.Reason = rules.ReasonOperator
	}
	if c.Op >= arcs.Enter {
		c.Capacity, c.Threshold = gateCapacities.Draw(t, "capacity"), h.threshold(t)
		if h.queueing {
			h.drawGateOptions(t, m, &c)
		}
	}
	return c
}

func (h *history) advance(t *rapid.T, outage bool) {
	moment := h.moment
	moment.Outage = outage
	t.Logf("advance to %+v", moment)
	due, events := h.plain.Due(moment.Time), h.twins.advance(t, moment)
	for _, m := range h.models {
		before := m.clone()
		if m.advance(moment); !due && !outage && !m.sameRecords(&before) {
			t.Fatalf("Due was false, but %s has changed", m.name)
		}
	}
	h.compareEvents(t, events)
}

func (h *history) apply(t *rapid.T, m *model, c arcs.Command) {
	c.Application = m.name
	t.Logf("apply %+v %+v %+v", c, c.Mail, c.Work)
	lastID := h.plain.View(m.name, h.moment).Feed().After(0).LastID
	got, events := h.twins.apply(t, c)
	if want := describeFully(m.apply(c)); got != want {
		t.Fatalf("the result is %s, want %s", got, want)
	}
	h.compareEvents(t, events)
	h.compareNotices(t, m, lastID)
}

// foresee checks WouldEnter against an Enter on a copy of the model.
func (h *history) foresee(t *rapid.T, m *model, c arcs.Command, when clock.Time) {
	future := m.clone()
	future.now, future.wall = when, m.wall+clock.Wall(time.Duration(when-m.now).Milliseconds())
	got := describeResult(h.question(c, future.moment()), false)
	c.Queue = false
	if want := describeResult(future.apply(c), false); got != want {
		t.Fatalf("WouldEnter(%+v, %d) = %s, want %s", c, when, got, want)
	}
	h.compareQueueReads(t, m, c, future.moment())
}
