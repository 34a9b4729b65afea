package engine_test

import (
	"io"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

func (r *rig) expectHalted() {
	r.Helper()
	time.Sleep(time.Minute)
	for _, c := range []arcs.Command{enter("alice"), enter("bob"), checkIn("carol"), begin("dave", 0)} {
		r.expectError(engine.ErrUnavailable, c)
	}
	if _, err := r.Info(r.Context(), app, "", ""); err == nil {
		r.Error("Info answered from a state that may be half changed")
	}
	if err := r.Export(io.Discard, ""); err == nil {
		r.Error("a state that may be half changed was exported")
	}
	r.expectCause("leases are halted")
}

func TestAPanicInTheRulesHaltsOnlyTheLeases(t *testing.T) {
	test := func(nodes ...*rig) {
		first := nodes[0]
		first.expect(arcs.Success, enter("alice"), begin("carol", 60))
		engine.PanicAt(first.T, "poison")
		first.expectError(engine.ErrUnavailable, begin("poison", 0))
		for _, node := range nodes {
			node.expectHalted()
			node.health, node.causes = nil, nil
			node.crash(0)
			node.expectHalted()
		}
		// A version without the fault opens the store whole.
		engine.PanicAt(first.T, "")
		first.crash(0)
		first.awaitInfo()
		first.expect(arcs.Success, enter("alice"), checkIn("poison"))
	}
	withRig(t, func(r *rig) { test(r) })
	withCluster(t, func(a, b *rig) { test(a, b) })
}
