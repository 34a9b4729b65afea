package node_test

import (
	"fmt"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/ledger"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

// oversee leaves each kind of control, a ledger and an alert.
func (a author) oversee() {
	order := func(op arcs.Op, user, resource string, control controls.Args) arcs.Command {
		control.By = "root"
		return arcs.Command{Op: op, User: user, Resource: resource, Reason: rules.ReasonOperator, Control: &control}
	}
	inGroup := func(user string) arcs.Command {
		return changed(atGate(arcs.Enter, user, "lab"), func(c *arcs.Command) { c.Group, c.KeepsShown = "physics", true })
	}
	time.Sleep(time.Second)
	a.expect(rules.Success, nodetest.Begin("napper", 0.5), nodetest.Bind("napper", "couch", 1), atGate(arcs.Enter, "early-visitor", "lobby"),
		arcs.Command{Op: arcs.Configure, Settings: &arcs.Settings{Ledger: true, AnonymousGates: []string{"lobby"}, AlertAfter: time.Second}},
		changed(atGate(arcs.Enter, "visitor", "foyer"), func(c *arcs.Command) { c.Anonymous = true }))
	fence := a.expect(rules.Success, inGroup("sam")).Fence
	a.expect(rules.Refused, inGroup("tess"), inGroup("uma"))
	time.Sleep(3 * time.Second)
	a.expect(rules.Refused, order(arcs.Release, "tess", "lab", controls.Args{Shown: &controls.Shown{Resource: "lab", Fence: fence}}),
		order(arcs.Release, "sam", "lab", controls.Args{Shown: &controls.Shown{Resource: "lab", Fence: fence, Overdue: true}}))
	a.expect(rules.Success, order(arcs.Release, "sam", "lab", controls.Args{Shown: &controls.Shown{Resource: "lab", Fence: fence}}), inGroup("tess"),
		changed(order(arcs.Set, "", "annex", controls.Args{For: 100 * 24 * time.Hour}), func(c *arcs.Command) { c.Capacity, c.Ceiling = 3, 5 }),
		order(arcs.Pause, "", "annex", controls.Args{Message: "Back at noon."}), order(arcs.Ban, "mallory", "", controls.Args{}),
		order(arcs.Pause, "", "lab", controls.Args{}), order(arcs.Reset, "", "lab", controls.Args{}),
		order(arcs.Ban, "pardoned", "", controls.Args{}), order(arcs.Unban, "pardoned", "", controls.Args{}))
}

// oversight adds nothing for a state that has neither controls nor a ledger.
func (d *description) oversight(v arcs.View) {
	for _, c := range v.Controls() {
		fmt.Fprintf(&d.text, "control %+v\n", c)
	}
	statement := v.Ledger()
	for _, line := range statement.Lines(true, func(a ledger.Account) ledger.Account { return a }) {
		fmt.Fprintf(&d.text, "ledger %s %+v %+v\n", line.Start.Format(time.DateOnly), line.Account, line.Use)
	}
}
