package gate

import (
	"net/http"
	"sync"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// surroundings are what a gate needs to know of its server's other routes.
type surroundings struct {
	find     sync.Once
	exits    []exit
	pathVars []pathVar
	logouts  []laterLogout
}

// surroundingsOf takes a request, since the routes are not ready when a gate is provisioned.
func (g *Gate) surroundingsOf(r *http.Request) *surroundings {
	s := &g.surroundings
	s.find.Do(func() {
		server, ok := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
		if !ok {
			return
		}
		before, after := routesAround(g, server.Routes)
		s.exits, s.logouts = exitsAmong(before, after), logoutsAmong(after)
		for _, named := range server.NamedRoutes {
			s.pathVars = append(s.pathVars, pathVarsIn(*named)...)
		}
		s.pathVars = append(s.pathVars, pathVarsIn(server.Routes...)...)
	})
	return s
}
