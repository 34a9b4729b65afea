package capacity_test

import (
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func TestACountWaitsOutACeilingThatWillRise(t *testing.T) {
	// The fake clock starts at midnight.
	night, err := capacity.ParseRule("mon-sun", "00:00-00:02", 2)
	nodetest.NoError(t, err)
	gate := capacity.PlannedGate{Gate: capacity.Gate{Application: nodetest.App, Name: "gpus"}, Capacity: 4, Binds: true}
	override := func(r *nodetest.Rig) {
		r.Expect(rules.Success, arcs.Command{Op: arcs.Set, Application: nodetest.App, Resource: "gpus", Terms: rules.Terms{Capacity: 2}, Control: &controls.Args{}})
		time.AfterFunc(2*time.Minute, func() {
			r.Expect(rules.Success, arcs.Command{Op: arcs.Reset, Application: nodetest.App, Resource: "gpus", Control: &controls.Args{}})
		})
	}
	for name, c := range map[string]struct {
		capacity int32
		lower    func(*nodetest.Rig)
	}{
		"an override of the callers' capacity": {4, override},
		"an override of the config's": {0, func(r *nodetest.Rig) {
			nodetest.NoError(r.T, r.Capacities.Follow(capacity.Plan{Gates: []capacity.PlannedGate{gate}}))
			override(r)
		}},
		"a schedule": {0, func(r *nodetest.Rig) {
			scheduled := gate
			scheduled.Schedule = &capacity.Schedule{Zone: time.UTC, Rules: []capacity.Rule{night}}
			nodetest.NoError(r.T, r.Capacities.Follow(capacity.Plan{Gates: []capacity.PlannedGate{scheduled}}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				r.Expect(rules.Success, nodetest.Begin("big", 0), nodetest.Begin("small", 0))
				c.lower(r)
				bind := nodetest.Bind("big", "gpus", c.capacity)
				bind.Count = 5
				if result, err := r.Calls.Wait(r.Context(), bind, time.Minute); err != nil || result.Code != rules.Refused || result.Units == nil {
					r.Errorf("a Count that will never fit got %+v, %v", result, err)
				}
				time.AfterFunc(time.Second, func() { r.Expect(rules.Success, nodetest.Bind("small", "gpus", 4)) })
				bind.Count = 3
				if result, err := r.Calls.Wait(r.Context(), bind, 5*time.Minute); err != nil || result.Code != rules.Success {
					r.Errorf("a Count that will fit later got %+v, %v", result, err)
				}
				time.Sleep(5 * time.Minute)
			})
		})
	}
}

func TestAScheduleThatRaisesTheCeilingKeepsTheOrderOfWaitingBinds(t *testing.T) {
	night, err := capacity.ParseRule("mon-sun", "00:00-00:02", 2)
	nodetest.NoError(t, err)
	gate := capacity.PlannedGate{
		Gate: capacity.Gate{Application: nodetest.App, Name: "gpus"}, Capacity: 4, Binds: true,
		Schedule: &capacity.Schedule{Zone: time.UTC, Rules: []capacity.Rule{night}},
	}
	// With a second gate of another capacity, the schedule changes nothing but the ceiling.
	for _, gates := range [][]capacity.PlannedGate{{gate}, {gate, {Gate: gate.Gate, Capacity: 1, Binds: true}}} {
		for _, units := range []struct{ held, wanted int32 }{{2, 1}, {1, 3}} {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				nodetest.NoError(r.T, r.Capacities.Follow(capacity.Plan{Gates: gates}))
				r.Expect(rules.Success, nodetest.Begin("holder", 0), nodetest.Begin("first", 0), nodetest.Begin("late", 0))
				held, first, late := nodetest.Bind("holder", "gpus", 4), nodetest.Bind("first", "gpus", 4), nodetest.Bind("late", "gpus", 4)
				held.Count, first.Count, late.Count = units.held, units.wanted, 2
				r.Expect(rules.Success, held)
				morning := time.Now().Truncate(time.Minute).Add(2 * time.Minute)
				time.AfterFunc(time.Until(morning)+time.Second, func() { r.Expect(rules.Refused, late) })
				// This keeps the waiting Bind from being repeated just as the schedule changes.
				time.Sleep(5 * time.Second)
				if result, err := r.Calls.Wait(r.Context(), first, 3*time.Minute); err != nil || result.Code != rules.Success {
					r.Errorf("the first in line, with Count %d, got %+v, %v", units.wanted, result, err)
				}
				time.Sleep(time.Minute)
			})
		}
	}
}

func TestACountThatCannotFitYetHoldsUpNoTakeover(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		takeover := nodetest.Enter("bob")
		takeover.Op = arcs.Takeover
		big := nodetest.Bind("big", takeover.Resource, 4)
		big.Count = 3
		r.Expect(rules.Success, nodetest.Begin("big", 0), nodetest.Enter("alice"),
			arcs.Command{Op: arcs.Set, Application: nodetest.App, Resource: takeover.Resource, Terms: rules.Terms{Capacity: 1}, Control: &controls.Args{}})
		time.AfterFunc(time.Second, func() { r.Expect(rules.Success, takeover) })
		_, err := r.Calls.Wait(r.Context(), big, time.Minute)
		nodetest.NoError(r.T, err)
	})
}
