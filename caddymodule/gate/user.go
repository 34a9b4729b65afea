package gate

import (
	"cmp"
	"errors"
	"net/http"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
)

// userFinder finds out whose request it is, by a placeholder, by whoami or by the client's address.
type userFinder struct {
	gate    *Gate
	stack   *stack
	earlier *visit
	// byAddress and nameIsOld are what it has learnt on the way, for the visit's fields of those names.
	byAddress, nameIsOld bool
}

func (f *userFinder) find(r *http.Request) (string, error) {
	g := f.gate
	if header := g.position.ForgedHeader(r); header != "" {
		g.log.Warn("request has no user", zap.String("likely_cause",
			"the client sent the "+header+" header itself, in a request that the matcher of forward_auth leaves out"))
		return "", errAnonymous
	}
	ask := f.byPlaceholder
	if g.whoami != nil && g.whoami.Asked(r) {
		g.log.Error("the whoami URL leads back to this gate: give the app's own address, as reverse_proxy has it")
		return "", &refusal{http.StatusLoopDetected, page.Status{State: page.Unavailable}}
	} else if g.whoami != nil {
		ask = f.byWhoami
	}
	user, err := ask(r)
	if err != nil {
		return "", err
	}
	if user, err = identifier(user, g.FoldCase); err != nil {
		return "", badRequest(http.StatusBadRequest, "The user's name "+err.Error()+".")
	}
	return user, nil
}

func (f *userFinder) byPlaceholder(r *http.Request) (string, error) {
	g := f.gate
	user, err := g.user.fill(f.stack)
	empty, anonymous := errors.AsType[emptyPlaceholder](err)
	switch {
	case !anonymous:
		return user, cmp.Or(err, f.inheritAddress())
	case empty.key == visitorKey:
		return f.withoutCookie(r)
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
