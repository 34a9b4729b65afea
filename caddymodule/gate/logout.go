package gate

import (
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

// laterLogout is the logout option of a gate that is stacked after another.
type laterLogout struct{ route, logout caddyhttp.MatcherSets }

// logoutsAmong stops where a request might be changed or served.
func logoutsAmong(after caddyhttp.RouteList) (found []laterLogout) {
	for _, route := range after {
		for _, handler := range route.Handlers {
			if matters(handler) || route.Group != "" {
				return found
			}
			if g, isGate := handler.(*Gate); isGate && len(g.logout) > 0 {
				found = append(found, laterLogout{route.MatcherSets, g.logout})
			}
		}
		if route.Terminal {
			break
		}
	}
	return found
}

// logsOutLater reports whether a later gate will take the request for a logout.
func (g *Gate) logsOutLater(r *http.Request) bool {
	for _, later := range g.surroundingsOf(r).logouts {
		// That gate reports a matcher's error, if the request gets there.
		if logout, _ := later.logout.AnyMatchWithError(r); logout {
			if reaches, _ := later.route.AnyMatchWithError(r); reaches {
				return true
			}
		}
	}
	return false
}

// serveLogout passes the request whatever else goes wrong, at later gates too. If
// the logout is a later gate's, this one only names the user for it.
func (v *visit) serveLogout(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, own bool) error {
	g := v.gate
	v.stack.loggingOut = true
	if v.identify(r) == nil && own {
		if leases, err := g.app.Engine(r.Context()); err != nil {
			v.logUnrecordedLogout(err)
		} else if v.logOut(leases) {
			// Until the app has ended the session, a poll or a socket that
			// reconnects can take the seat again.
			defer v.logOut(leases)
		}
	}
	if g.whoami != nil {
		// The app must have ended the session first, or it would name the user again.
		defer g.whoami.Forget(r.Clone(r.Context()))
	}
	return next.ServeHTTP(w, r)
}

func (v *visit) logOut(leases *engine.Engine) (recorded bool) {
	err := leases.GiveUp(v.gate.enter.Application, v.user, "", arcs.ReasonLogout)
	if err != nil {
		v.logUnrecordedLogout(err)
	}
	return err == nil
}

func (v *visit) logUnrecordedLogout(err error) {
	v.gate.log.Warn("logout is not recorded yet", zap.String("user", v.user), zap.Error(err))
}
