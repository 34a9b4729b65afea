package gate

import (
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/whoami"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/metrics"
)

var errUnrecognized = &refusal{http.StatusServiceUnavailable, page.Status{
	State: page.Unavailable, Detail: "The app's reply to whoami has no name in it, and does not match the gate's nobody option.",
}}

func (g *Gate) whoamiConfig() whoami.Config {
	return whoami.Config{Sources: g.Whoami, Nobody: g.Nobody}
}

func (g *Gate) provisionWhoami() (err error) {
	if len(g.Whoami) > 0 || g.Nobody != "" {
		g.whoami, err = whoami.New(g.whoamiConfig(), g.log, metrics.WhoamiErrors(g.enter.Application))
	}
	return err
}

func (f *userFinder) byWhoami(r *http.Request) (string, error) {
	g := f.gate
	identity, err := g.whoami.Identify(f.stack.response, r)
	if f.nameIsOld = identity.Old; identity.Changed {
		g.tellOtherNodes(r, f.stack.response.Header(), whoami.SignInCookie)
	}
	switch user := strings.TrimSpace(identity.User); {
	case errors.Is(err, whoami.ErrUnnamed) && g.Anonymous == pass:
		return "", errUncounted
	case errors.Is(err, whoami.ErrUnnamed):
		g.log.Error("whoami names nobody: check how it reads the name, or add `nobody <regexp>` if the app answers so when nobody is signed in", zap.Error(err))
		return "", errUnavailable
	case errors.Is(err, whoami.ErrUnrecognized):
		return "", errUnrecognized
	case err != nil:
		return "", errUnavailable
	case user != "":
		return user, nil
	case g.Anonymous != refuse:
		return "", errUncounted
	}
	g.log.Warn("request has no user", zap.String("likely_cause", "whoami says that nobody is signed in, and anonymous is refuse"))
	return "", errAnonymous
}

// tellOtherNodes gives one of whoami's cookies a new value, which makes every node of a cluster ask again.
func (g *Gate) tellOtherNodes(r *http.Request, reply http.Header, name string) {
	if leases, err := g.app.Node(r.Context()); err == nil && leases.Clustered() && len(r.Header["Cookie"]) > 0 {
		cookie := http.Cookie{Name: name, Value: rand.Text(), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
		reply.Add("Set-Cookie", cookie.String())
	}
}
