package gate

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
)

// String names the gate in the messages of package routes.
func (g *Gate) String() string { return "arcs_gate " + g.Resource }

// OwnMatchers implements routes.Gate.
func (g *Gate) OwnMatchers() caddyhttp.RawMatcherSets { return g.MatchRaw }

// Reads implements routes.Reader.
func (g *Gate) Reads() []routes.Reading {
	readings := []routes.Reading{{Text: g.Resource, Required: true}, {Text: string(g.Capacity), Required: true}, {Text: string(g.Priority)}, {Text: g.Group}}
	if len(g.Whoami) == 0 {
		readings = append(readings, routes.Reading{Text: cmp.Or(g.User, defaultUser), Required: g.Anonymous != pass})
	}
	return readings
}

// Provides implements routes.Provider.
func (*Gate) Provides(key string) bool {
	name, ours := strings.CutPrefix(key, "arcs.")
	return key == loggedUserKey || ours &&
		(slices.Contains([]string{"user", "resource", "seat", "fence", "position", "visitor", "holders"}, name) || strings.HasPrefix(name, "form."))
}

// Asks implements routes.Asker.
func (g *Gate) Asks() (urls []string) {
	for _, source := range g.Whoami {
		urls = append(urls, source.URL)
	}
	return urls
}

// applies reports whether the request is any of the gate's business.
func (g *Gate) applies(r *http.Request) (bool, error) {
	matched, err := g.position.Match(r, g.match)
	if !matched && err == nil && standsForPost(r) {
		defer func(method string) { r.Method = method }(r.Method)
		r.Method = http.MethodPost
		matched, err = g.position.Match(r, g.match)
	}
	return matched && err == nil && !g.position.EndsUngated(r), err
}

// matches is for the matchers of an option, which match nothing if there are none.
func (g *Gate) matches(sets caddyhttp.MatcherSets, r *http.Request) (bool, error) {
	if len(sets) == 0 {
		return false, nil
	}
	return g.position.Match(r, sets)
}

// logsOutLater reports whether a later gate will take the request for a logout.
func (g *Gate) logsOutLater(r *http.Request) bool {
	for _, gate := range g.position.LaterGates(r) {
		// The later gate reports a matcher's error itself, if the request gets there.
		later := gate.(*Gate)
		if logout, _ := later.matches(later.logout, r); logout && g.position.Reaches(r, later) {
			if applies, _ := later.applies(r); applies {
				return true
			}
		}
	}
	return false
}

// errAnswered says that a handler on the way to a later gate, such as a login, has replied.
var errAnswered = errors.New("the request has been answered")

// eachLaterGate offers the request to the later gates that apply to it, until one
// is the gate that was looked for. The request never gets to the app.
func (g *Gate) eachLaterGate(w http.ResponseWriter, r *http.Request, offer func(*Gate, *http.Request) (found bool, err error)) error {
	var offerErr error
	answered, err := g.position.Follow(w, r, func(gate routes.Gate, r *http.Request) bool {
		later := gate.(*Gate)
		var applies, found bool
		if applies, offerErr = later.applies(r); applies {
			found, offerErr = offer(later, r)
		}
		return !found && offerErr == nil
	})
	if answered {
		return errAnswered
	}
	return cmp.Or(offerErr, err)
}
