package gate

import (
	"cmp"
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

// identify fills in the user alone.
func (v *visit) identify(r *http.Request) (err error) {
	if v.user, err = v.userOf(r); err == nil {
		v.stack.latest = v
	}
	return err
}

func (v *visit) userOf(r *http.Request) (string, error) {
	g := v.gate
	if v.borrowed {
		return v.user, nil
	}
	if header := g.position.ForgedHeader(r); header != "" {
		g.log.Warn("request has no user", zap.String("likely_cause",
			"the client sent the "+header+" header itself, in a request that the matcher of forward_auth leaves out"))
		return "", errAnonymous
	}
	find := v.userByPlaceholder
	if g.whoami != nil && g.whoami.Asked(r) {
		g.log.Error("the whoami URL leads back to this gate: give the app's own address, as reverse_proxy has it")
		return "", &refusal{http.StatusLoopDetected, page.Status{State: page.Unavailable}}
	} else if g.whoami != nil {
		find = v.userByWhoami
	}
	user, err := find(r)
	if err != nil {
		return "", err
	}
	if user, err = identifier(user, g.FoldCase); err != nil {
		return "", badRequest(http.StatusBadRequest, "The user's name "+err.Error()+".")
	}
	return user, nil
}

func (v *visit) userByPlaceholder(r *http.Request) (string, error) {
	g := v.gate
	user, err := g.user.fill(v.stack)
	empty, anonymous := errors.AsType[emptyPlaceholder](err)
	switch {
	case !anonymous:
		return user, cmp.Or(err, v.inheritAddress())
	case empty.key == visitorKey:
		return v.userWithoutCookie(r)
	case g.Anonymous == pass:
		return "", errUncounted
	}
	if line := g.log.Check(zap.WarnLevel, "request has no user"); line != nil {
		line.Write(zap.String("placeholder", "{"+empty.key+"}"), zap.String("likely_cause", empty.likelyCause()))
	}
	return "", errAnonymous
}

func (e emptyPlaceholder) likelyCause() string {
	switch {
	case "{"+e.key+"}" == defaultUser:
		return "no authentication ran before the gate: check the order, and put arcs_gate in the same block as basic_auth; " +
			"after forward_auth, set user to a header that it copies"
	case e.key == "arcs.user":
		return "no earlier gate named a user: check the order of the gates, or write `anonymous pass`"
	case !e.known:
		return "Caddy does not know the placeholder: check its spelling, and the order of the directive that sets it"
	}
	return "the request lacks that value: check that authentication sets it before the gate, or write `anonymous pass`"
}
