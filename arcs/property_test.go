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
)

// TestRulesMatchModel plays random histories on a State and on the model. For
// other or more histories, pass -rapid.seed and -rapid.checks, or set
// RAPID_SEED and RAPID_CHECKS.
func TestRulesMatchModel(t *testing.T) {
	setDefault(t, "seed", "1")
	setDefault(t, "checks", "200")
	setDefault(t, "steps", "50")
	for name, w := range map[string]world{
		"one crowded pool": {applications: 1, users: 8, resources: 1},
		"two applications": {applications: 2, users: 3, resources: 2},
		"tight limits":     {applications: 1, users: 6, resources: 4, limited: true},
		"little data":      {applications: 1, users: 4, resources: 2, scarceData: true},
		"many bindings":    {applications: 1, users: 3, resources: 20, hoarding: true},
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
}

var (
	thresholds = rapid.SampledFrom([]float64{2, 0.5, 5, 0.25, 25, 1000, 0, 1e-12, 1e-9, 3e9, 4e9, 1e18})
	// The pauses often add up to a threshold, with or without its window.
	pauses = rapid.SampledFrom([]time.Duration{
		250 * time.Millisecond, time.Second, 2 * time.Second, 1, 20 * time.Millisecond, 80 * time.Millisecond,
		500 * time.Millisecond, 1500 * time.Millisecond, 5 * time.Second, 26 * time.Second, 1030 * time.Second, 24 * time.Hour,
	})
	bindCapacities = rapid.SampledFrom([]int32{0, 3, -3, 2, -2, 1, -1, 5, -5, math.MaxInt32, math.MinInt32})
	gateCapacities = rapid.SampledFrom([]int32{2, 1, 3, 5, 0, arcs.Unlimited})
	ops            = rapid.SampledFrom([]arcs.Op{
		arcs.Bind, arcs.Begin, arcs.Enter, arcs.Bind, arcs.Begin, arcs.Enter, arcs.Bind,
		arcs.CheckIn, arcs.Renew, arcs.Release, arcs.End,
	})
)

// history is one run: the state under test, and a model of each application.
type history struct {
	world
	state                    *arcs.State
	models                   []*model
	moment                   arcs.Moment
	limits                   arcs.Limits
	userNames, resourceNames []string
	// later has checks of Reports and Snapshots, made once the state has moved on.
	later []func(*rapid.T)
}

func (w world) check(t *rapid.T) {
	h := &history{world: w, state: arcs.NewState(), moment: at(0), userNames: numbered("u", w.users), resourceNames: numbered("r", w.resources)}
	for _, name := range numbered(app, w.applications) {
		h.models = append(h.models, &model{name: name})
	}
	h.advance(t, false)
	h.changeLimits(t)
	t.Repeat(map[string]func(*rapid.T){
		"calls":            h.calls,
		"wait, then calls": func(t *rapid.T) { h.wait(t); h.calls(t) },
		"disturbance":      h.disturb,
		"":                 func(t *rapid.T) { h.compare(t, h.state, h.models) },
	})
	for _, check := range h.later {
		check(t)
	}
}

func (h *history) disturb(t *rapid.T) {
	disturbances := []func(*rapid.T){h.hoard, h.outage, h.keepViews, h.restart, h.changeLimits, h.stepWallClock}
	disturbances[rapid.IntRange(0, len(disturbances)-1).Draw(t, "disturbance")](t)
}

func (h *history) wait(t *rapid.T) {
	pause := pauses.Draw(t, "pause")
	h.moment.Time += arcs.Time(pause)
	h.moment.Wall += arcs.Wall(pause.Milliseconds())
	h.advance(t, false)
}

func (h *history) outage(t *rapid.T) { h.advance(t, true) }

func (h *history) stepWallClock(t *rapid.T) {
	h.moment.Wall += arcs.Wall(rapid.IntRange(-7_200_000, 7_200_000).Draw(t, "step"))
	h.advance(t, false)
}

func (h *history) restart(t *rapid.T) {
	h.state = restore(t, h.state.Snapshot())
	h.compare(t, h.state, h.models)
	h.advance(t, false)
}

func (h *history) changeLimits(t *rapid.T) {
	if h.scarceData {
		h.limits.DataBytes = rapid.IntRange(3, 6).Draw(t, "data")
	}
	if h.limited {
		limit := func(most int, name string) int { return rapid.IntRange(0, most).Draw(t, name) }
		h.limits = arcs.Limits{Users: limit(5, "users"), UserBindings: limit(3, "user bindings"), Bindings: limit(6, "bindings"), DataBytes: limit(8, "data")}
	}
}

func (h *history) hoard(t *rapid.T) {
	if !h.hoarding {
		return
	}
	m, c := h.models[0], begin(rapid.SampledFrom(h.userNames).Draw(t, "hoarder"), thresholds.Draw(t, "threshold"))
	h.apply(t, m, c)
	for _, resource := range h.resourceNames {
		h.apply(t, m, bind(c.User, resource, 0))
	}
}

func (h *history) calls(t *rapid.T) {
	for range rapid.IntRange(1, 8).Draw(t, "calls") {
		m := h.models[rapid.IntRange(0, len(h.models)-1).Draw(t, "application")]
		c := h.drawCommand(t)
		c.Application = m.name
		if c.Op == arcs.Enter {
			h.foresee(t, m, c, m.now)
			h.foresee(t, m, c, m.now+arcs.Time(pauses.Draw(t, "ahead")))
		}
		h.apply(t, m, c)
	}
}

func (h *history) drawCommand(t *rapid.T) arcs.Command {
	c := arcs.Command{Op: ops.Draw(t, "op"), User: rapid.SampledFrom(h.userNames).Draw(t, "user"), Limits: h.limits}
	gives := func(argument arcs.Given) bool {
		if rapid.IntRange(0, 3).Draw(t, "omitted if 3") < 3 {
			c.Given |= argument
		}
		return c.Given.Has(argument)
	}
	if c.Op != arcs.Begin && c.Op != arcs.CheckIn && c.Op != arcs.End {
		c.Resource = rapid.SampledFrom(h.resourceNames).Draw(t, "resource")
	}
	if c.Op == arcs.Begin && gives(arcs.GivenThreshold) {
		c.Threshold = thresholds.Draw(t, "threshold")
	}
	if c.Op == arcs.Bind && gives(arcs.GivenCapacity) {
		c.Capacity = bindCapacities.Draw(t, "capacity")
	}
	if c.Op == arcs.Bind && gives(arcs.GivenData) {
		c.Data = strings.Repeat("d", rapid.IntRange(1, 4).Draw(t, "data"))
	}
	if c.Op == arcs.Enter || c.Op == arcs.Renew {
		c.Capacity, c.Threshold = gateCapacities.Draw(t, "capacity"), thresholds.Draw(t, "threshold")
	}
	return c
}

func (h *history) advance(t *rapid.T, outage bool) {
	moment := h.moment
	moment.Outage = outage
	t.Logf("advance to %+v", moment)
	h.state.Advance(moment)
	for _, m := range h.models {
		m.advance(moment)
	}
	h.compareEvents(t)
}

func (h *history) apply(t *rapid.T, m *model, c arcs.Command) {
	c.Application = m.name
	t.Logf("apply %+v", c)
	if got, want := describeResult(h.state.Apply(c), true), describeResult(m.apply(c), true); got != want {
		t.Fatalf("the result is %s, want %s", got, want)
	}
	h.compareEvents(t)
}

// foresee checks WouldEnter against an Enter on a copy of the model.
func (h *history) foresee(t *rapid.T, m *model, c arcs.Command, when arcs.Time) {
	future := m.clone()
	future.now = when
	if got, want := describeResult(h.state.WouldEnter(c, when), false), describeResult(future.apply(c), false); got != want {
		t.Fatalf("WouldEnter(%+v, %d) = %s, want %s", c, when, got, want)
	}
}
