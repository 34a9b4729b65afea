package routes

import (
	"iter"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// node is either one handler, or a block of nodes that only some requests enter.
// A route that every request enters has no node: its handlers stand in its place.
type node struct {
	handler caddyhttp.MiddlewareHandler
	kind    kind
	// endsUngated says that every request that gets here, and is not turned
	// away, goes on to an Ungated handler.
	endsUngated bool

	matchers caddyhttp.MatcherSets
	// A request enters at most one block of each group.
	group string
	// A request that enters a terminal block meets nothing after it.
	terminal bool
	inside   tree
}

// tree lists nodes in the order in which a request comes to them.
type tree []node

func treeOf(server *caddyhttp.Server) tree {
	whole := build(server.Routes, server.NamedRoutes, nil)
	whole.markUngated(false)
	return whole
}

// build puts each named route where it is invoked. invoking has the names that
// are being built, since a named route can invoke itself.
func build(routes caddyhttp.RouteList, named map[string]*caddyhttp.Route, invoking []string) (built tree) {
	for _, route := range routes {
		block := node{matchers: matchersOf(route), group: route.Group, terminal: route.Terminal}
		for _, handler := range handlersOf(route) {
			leaf := node{handler: handler, kind: kindOf(handler)}
			invoke, _ := handler.(*caddyhttp.Invoke)
			if subroute, ok := handler.(*caddyhttp.Subroute); ok {
				if subroute.Errors != nil {
					// An error in its routes can take the request anywhere.
					block.inside = append(block.inside, leaf)
				}
				block.inside = append(block.inside, build(subroute.Routes, named, invoking)...)
			} else if invoke != nil && named[invoke.Name] != nil && !slices.Contains(invoking, invoke.Name) {
				block.inside = append(block.inside, build(caddyhttp.RouteList{*named[invoke.Name]}, named, append(invoking, invoke.Name))...)
			} else {
				block.inside = append(block.inside, leaf)
			}
		}
		if len(block.matchers) == 0 && block.group == "" && !block.terminal {
			built = append(built, block.inside...)
		} else {
			built = append(built, block)
		}
	}
	return built
}

// markUngated sets endsUngated, working backwards from its value for what follows
// the tree. It returns the value for the tree's start.
func (t tree) markUngated(endsUngated bool) bool {
	for i, n := range slices.Backward(t) {
		switch {
		case n.handler == nil:
			endsUngated = n.inside.markUngated(endsUngated && !n.terminal) && endsUngated
		case n.kind != neutral && n.kind != preparing:
			endsUngated = n.kind == ungated
		}
		t[i].endsUngated = endsUngated
	}
	return endsUngated
}

// handlers yields the node of each handler, at any depth.
func (t tree) handlers() iter.Seq[node] {
	return func(yield func(node) bool) { t.each(yield) }
}

func (t tree) each(yield func(node) bool) bool {
	for _, n := range t {
		if n.handler != nil && !yield(n) || !n.inside.each(yield) {
			return false
		}
	}
	return true
}

// has reports whether a handler at any depth is wanted.
func (t tree) has(wanted func(node) bool) bool {
	return !t.each(func(n node) bool { return !wanted(n) })
}

// through returns the tree up to the last node that has a wanted handler.
func (t tree) through(wanted func(node) bool) tree {
	for len(t) > 0 && !t[len(t)-1:].has(wanted) {
		t = t[:len(t)-1]
	}
	return t
}

// without returns a copy that lacks the unwanted nodes, at any depth.
func (t tree) without(unwanted func(node) bool) (kept tree) {
	for _, n := range t {
		if !unwanted(n) {
			n.inside = n.inside.without(unwanted)
			kept = append(kept, n)
		}
	}
	return kept
}

// isDeadEnd reports whether no request that enters the block comes out again.
func isDeadEnd(block node) bool {
	return block.terminal || slices.ContainsFunc(block.inside, func(n node) bool { return n.kind == serving || n.kind == ungated })
}

// spot is a handler, with what a request that gets to it can meet on either side.
type spot struct {
	handler       caddyhttp.MiddlewareHandler
	before, after tree
	// passed has all the earlier nodes at each level, with those that a request cannot come out of.
	passed tree
	// blocks are those that the handler is in, from the outermost.
	blocks []enclosure
}

// enclosure is a block that a handler is in.
type enclosure struct {
	node
	// start is how many nodes of the spot's before come ahead of the block.
	start int
}

// spots finds the wanted handlers. One in a named route has a spot for each
// place that invokes it.
func (t tree) spots(wanted func(node) bool, outer spot) (found []spot) {
	for i, n := range t {
		if !t[i : i+1].has(wanted) {
			continue
		}
		isRival := func(other node) bool { return n.group != "" && other.group == n.group }
		earlier := t[:i].without(func(other node) bool { return isRival(other) || isDeadEnd(other) })
		here := spot{handler: n.handler, blocks: outer.blocks, before: slices.Concat(outer.before, earlier)}
		here.passed = slices.Concat(outer.passed, t[:i])
		if !n.terminal {
			here.after = slices.Concat(t[i+1:].without(isRival), outer.after)
		}
		if n.handler != nil {
			found = append(found, here)
		} else {
			here.blocks = append(slices.Clip(here.blocks), enclosure{n, len(here.before)})
			found = append(found, n.inside.spots(wanted, here)...)
		}
	}
	return found
}
