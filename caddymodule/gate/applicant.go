package gate

import (
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
)

// applicant is who asks a gate for which seat, and on what terms. It comes from a request, or from a page's ticket.
type applicant struct {
	gate               *Gate
	user, resource     string
	group              string
	capacity, priority int32
	// address is 0 unless the gate counts addresses.
	address uint64
	// anonymous keeps the user out of the ledger.
	anonymous bool
	// byAddress says that the user is an address, since the request has no visitor cookie.
	byAddress bool
}

// command is the applicant's Enter. It is inlined, and so stays on the caller's stack.
func (a *applicant) command() *arcs.Command {
	c := a.gate.enter
	c.User, c.Resource, c.Capacity, c.Priority = a.user, a.resource, a.capacity, a.priority
	c.Group, c.Anonymous = a.group, c.Anonymous || a.anonymous
	// A place would be of no use to a client that cannot be told from the next.
	c.Address, c.Queue = a.address, c.Queue && !a.byAddress
	return &c
}

func (a *applicant) key() arcs.Key {
	return arcs.Key{Application: a.gate.enter.Application, User: a.user, Resource: a.resource}
}

// isLock is false under when_full allow, which is for trying a gate out and so must refuse nobody.
func (a *applicant) isLock() bool {
	return a.capacity == 1 && !a.gate.resource.constant() && a.gate.WhenFull != allow
}

// subject tells a user's devices from a document by a resource that is named after some user, in a gate that counts browsers.
func (a *applicant) subject() page.Subject {
	g := a.gate
	switch {
	case g.user.reads(visitorKey) && slices.ContainsFunc(g.resource.placeholders, func(p placeholder) bool { return strings.Contains(strings.ToLower(p.key), "user") }):
		return page.Account
	case a.isLock():
		return page.Document
	}
	return page.Seats
}

func (a *applicant) heldSeat(leases *node.Node) (held rules.Seat, holds bool) {
	leases.Inspect(a.gate.enter.Application, func(view arcs.View) { held, holds = view.Seat(a.command().Args()) })
	return held, holds
}
