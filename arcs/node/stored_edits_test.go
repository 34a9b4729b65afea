package node_test

import (
	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/edits"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// edit leaves one save that has ended, and one that is pending on top of it.
func (a author) edit() {
	onPlan := func(op arcs.Op, user string, args edits.Args) arcs.Command {
		return arcs.Command{Op: op, User: user, Resource: "plan", Edit: &args}
	}
	a.expect(rules.Success, onPlan(arcs.Open, "sam", edits.Args{Source: edits.Script}), onPlan(arcs.Open, "tess", edits.Args{}))
	number := a.expect(rules.Success, onPlan(arcs.BeginSave, "uma", edits.Args{Page: 7, Version: 1})).Fence
	a.expect(rules.Success, onPlan(arcs.EndSave, "uma", edits.Args{Save: number, Outcome: edits.Saved}))
	a.expect(rules.Refused, onPlan(arcs.BeginSave, "sam", edits.Args{}))
	a.Inspect(a.application, func(v arcs.View) { number = v.Edits().Version("plan", v.Moment().Time) })
	a.expect(rules.Success, onPlan(arcs.BeginSave, "tess", edits.Args{Save: number}))
}

func (d *description) readEdits(v arcs.View) {
	d.section("stale saves")
	for _, user := range []string{"sam", "tess", "uma", "stranger"} {
		if latest, stale := v.Edits().Conflict(user, "plan", &edits.Args{}); stale {
			d.line("%s is behind %s at %s, outcome %d", user, latest.User, wallText(int64(latest.Wall)), latest.Outcome)
		}
	}
}
