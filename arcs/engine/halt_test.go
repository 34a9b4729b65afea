package engine_test

import (
	"io"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func expectHalted(r *nodetest.Rig) {
	r.Helper()
	time.Sleep(time.Minute)
	for _, c := range []arcs.Command{nodetest.Enter("alice"), nodetest.Enter("bob"), nodetest.CheckIn("carol"), nodetest.Begin("dave", 0)} {
		r.ExpectError(engine.ErrUnavailable, c)
	}
	if _, err := r.Info(r.Context(), nodetest.App, "", ""); err == nil {
		r.Error("Info answered from a state that may be half changed")
	}
	if err := r.Node.Export(io.Discard, ""); err == nil {
		r.Error("a state that may be half changed was exported")
	}
	r.ExpectCause("leases are halted")
}

func TestAPanicInTheRulesHaltsOnlyTheLeases(t *testing.T) {
	test := func(nodes ...*nodetest.Rig) {
		first := nodes[0]
		first.Expect(rules.Success, nodetest.Enter("alice"), nodetest.Begin("carol", 60))
		engine.PanicAt(first.T, "poison")
		first.ExpectError(engine.ErrUnavailable, nodetest.Begin("poison", 0))
		for _, node := range nodes {
			expectHalted(node)
			node.Health, node.Causes = nil, nil
			node.Crash(0)
			expectHalted(node)
		}
		// A version without the fault opens the store whole.
		engine.PanicAt(first.T, "")
		first.Crash(0)
		first.AwaitInfo()
		first.Expect(rules.Success, nodetest.Enter("alice"), nodetest.CheckIn("poison"))
	}
	nodetest.WithRig(t, func(r *nodetest.Rig) { test(r) })
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) { test(a, b) })
}

func TestAPanicLeavesAnAnsweredArraysMemoryAlone(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		engine.PanicAt(r.T, "poison")
		answered, later := []engine.Call{{Command: nodetest.Begin("alice", 0)}}, nodetest.End("carol")
		// The first array's caller has its answer by then, and may use the memory for another.
		reuse := func(engine.Tx) { answered[0].Command = later }
		tx := r.Lock()
		for _, calls := range [][]engine.Call{answered, {{Command: nodetest.Begin("poison", 0), Before: reuse}}} {
			if err := tx.SubmitArray(engine.NewArray(calls)); err != nil {
				r.Error(err)
			}
		}
		tx.Unlock()
		expectHalted(r)
		tx = r.Lock()
		defer tx.Unlock()
		if tx.InDoubt(later.Key()) {
			r.Error("a command that was never in the batch was read as part of it")
		}
	})
}
