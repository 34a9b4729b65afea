package routes

import (
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// walk takes a request through a tree as Caddy's router would, but runs no handler.
type walk struct {
	request *http.Request
	// earlierGroups are the groups of which Caddy has already entered a block,
	// and groups are those of which the walk has.
	earlierGroups map[string]struct{}
	groups        []string
	// err is set if a matcher failed, which ends the walk.
	err error
}

// walkOn starts a walk at the point that the request has come to.
func walkOn(r *http.Request) walk {
	entered, _ := r.Context().Value(caddy.CtxKey("route_group")).(map[string]struct{})
	return walk{request: r, earlierGroups: entered}
}

// through calls meet with each handler that the request comes to, for as long as
// that returns true. It reports whether the request came out at the end.
func (w *walk) through(t tree, meet func(node) bool) bool {
	for i := range t {
		n := &t[i]
		if n.handler != nil {
			if !meet(*n) {
				return false
			}
		} else if w.enters(n) && (!w.through(n.inside, meet) || n.terminal) || w.err != nil {
			return false
		}
	}
	return true
}

func (w *walk) enters(block *node) (matched bool) {
	if _, entered := w.earlierGroups[block.group]; entered || slices.Contains(w.groups, block.group) {
		return false
	}
	if matched, w.err = block.matchers.AnyMatchWithError(w.request); matched && block.group != "" {
		w.groups = append(w.groups, block.group)
	}
	return matched
}

// EndsUngated reports whether the request is certain to end at an Ungated handler.
func (p Position) EndsUngated(r *http.Request) (certain bool) {
	// If several routes invoke the handler, which one did is only a good guess.
	all := p.surroundings()
	if len(all) > 1 || len(all[0].toUngated) == 0 {
		return false
	}
	w := walkOn(r)
	w.through(all[0].toUngated, func(n node) bool {
		// Past a handler that changes the request, the matchers could not be trusted.
		certain = n.endsUngated
		return n.kind == neutral && !certain
	})
	return certain
}

// LaterGates lists the gates that some request could meet after the handler.
func (p Position) LaterGates(r *http.Request) []Gate { return p.around(r).laterGates }

// Reaches reports whether the request is certain to get to a later gate's
// handler as it is now, unless another gate refuses it.
func (p Position) Reaches(r *http.Request, later Gate) (reached bool) {
	w := walkOn(r)
	w.through(p.around(r).toGates, func(n node) bool {
		gate, _ := n.handler.(Gate)
		reached = gate == later
		return n.kind == neutral && !reached
	})
	return reached
}

// Follow offers the request to each later gate until offer returns false. Handing
// it to Caddy's next handler would take it to the app if no gate came, so Follow
// itself runs the handlers between the gates, and stops at any that could serve
// the app. answered says that one of them, such as a login, has replied.
func (p Position) Follow(reply http.ResponseWriter, r *http.Request, offer func(Gate, *http.Request) bool) (answered bool, err error) {
	w := walkOn(r)
	// A subroute stands for its error routes, which are not followed.
	return w.follow(p.around(r).toGates, reply, is[*caddyhttp.Subroute], offer)
}

// follow passes over the handlers that are neutral or skippable.
func (w *walk) follow(t tree, reply http.ResponseWriter, skippable func(node) bool, offer func(Gate, *http.Request) bool) (answered bool, err error) {
	w.through(t, func(n node) bool {
		if gate, ok := n.handler.(Gate); ok {
			return offer(gate, w.request)
		} else if n.kind != preparing {
			return n.kind == neutral || skippable(n)
		}
		passed := false
		w.err = n.handler.ServeHTTP(reply, w.request, caddyhttp.HandlerFunc(func(_ http.ResponseWriter, prepared *http.Request) error {
			w.request, passed = prepared, true
			return nil
		}))
		answered = !passed && w.err == nil
		return passed && w.err == nil
	})
	return answered, w.err
}
