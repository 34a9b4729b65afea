package gate

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/visitor"
)

var (
	// errUncounted marks a request with no user that may pass all the same.
	errUncounted = errors.New("the request has no user")
	errAnonymous = &refusal{http.StatusForbidden, page.Status{State: page.Anonymous}}
	errNoCookie  = &refusal{http.StatusForbidden, page.Status{State: page.CookiesNeeded}}
)

// describe fills in the visit's command from the request.
func (v *visit) describe(r *http.Request) error {
	v.stack.request = r
	if g := v.gate; g.readsURL {
		return g.position.AsMatched(r, g.match, func() error { return v.fillCommand(r) })
	}
	return v.fillCommand(r)
}

func (v *visit) fillCommand(r *http.Request) error {
	g := v.gate
	if err := g.readForm(r); err != nil {
		return err
	}
	user, err := v.userOf(r)
	if err != nil {
		return err
	}
	// Until the visit is the latest, {arcs.*} describes the earlier gate.
	resource, err := g.resourceOf(r, v.stack)
	if err == nil {
		resource, err = g.renamed(resource)
	}
	if empty, ok := errors.AsType[emptyPlaceholder](err); ok && empty.key == visitorKey {
		return g.errWithoutCookie()
	} else if err != nil {
		if ok && !empty.known {
			g.log.Warn("request has no resource", zap.String("placeholder", "{"+empty.key+"}"), zap.String("likely_cause", empty.likelyCause()))
		}
		return badRequest(http.StatusBadRequest, "The resource's name "+err.Error()+".")
	}
	v.user, v.resource, v.stack.latest = user, resource, v
	if g.byVisitor || v.byAddress || g.PerAddress > 0 {
		v.address = visitor.Address(r)
	}

	if !g.capacity.constant() {
		text, err := g.capacity.fill(v.stack)
		if err != nil {
			return caddyhttp.Error(http.StatusInternalServerError, fmt.Errorf("the capacity %w", err))
		}
		if v.capacity, err = parseCapacity(text); err != nil {
			return g.badValue("capacity", err)
		}
	}
	v.fillOperatorOptions()
	// Someone for whom the priority's placeholder is empty has the default.
	if g.priority.constant() {
		return nil
	} else if text, empty := g.priority.fill(v.stack); empty == nil {
		if v.priority, err = parsePriority(text); err != nil {
			return g.badValue("priority", err)
		}
	}
	return nil
}

func (v *visit) userOf(r *http.Request) (string, error) {
	if v.borrowed {
		return v.user, nil
	}
	finder := userFinder{gate: v.gate, stack: v.stack, earlier: v.earlier}
	user, err := finder.find(r)
	v.byAddress, v.nameIsOld = finder.byAddress, finder.nameIsOld
	return user, err
}

// identify fills in the user alone.
func (v *visit) identify(r *http.Request) (err error) {
	if v.user, err = v.userOf(r); err == nil {
		v.stack.latest = v
	}
	return err
}
