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
