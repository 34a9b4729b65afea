package node_test

import (
	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// usePages leaves one seat with an open page, and one whose last page has closed.
func (a author) usePages() {
	about := func(op arcs.Op, resource string, page rules.PageArgs) arcs.Command {
		return arcs.Command{Op: op, User: "reader", Resource: resource, Page: &page}
	}
	a.expect(rules.Success, arcs.Command{Op: arcs.KeepSecret, Data: "a secret"})
	for _, resource := range []string{"open page", "closed page"} {
		a.expect(rules.Success, atGate(arcs.Enter, "reader", resource), about(arcs.NotePage, resource, rules.PageArgs{ID: 7, Input: true}))
	}
	a.expect(rules.Success, about(arcs.ClosePage, "closed page", rules.PageArgs{ID: 7, Grace: 30}))
}
