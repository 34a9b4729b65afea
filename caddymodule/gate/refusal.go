package gate

import (
	"cmp"
	"net/http"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

const retryAfterSeconds = "5"

func (g *Gate) refuseAnonymous(w http.ResponseWriter, empty emptyPlaceholder) error {
	if line := g.log.Check(zap.WarnLevel, "request has no user"); line != nil {
		line.Write(zap.String("placeholder", "{"+empty.key+"}"), zap.String("likely_cause", empty.likelyCause()))
	}
	return reply(w, http.StatusForbidden, "This site needs to know who you are, and your request does not say.")
}

func (e emptyPlaceholder) likelyCause() string {
	switch {
	case "{"+e.key+"}" == defaultUser:
		return "no authentication ran before the gate: check the order, and put arcs_gate in the same block as basic_auth; " +
			"after forward_auth, set user to a header that it copies"
	case !e.known:
		return "Caddy does not know the placeholder: check its spelling, and the order of the directive that sets it"
	}
	return "the request lacks that value: check that authentication sets it before the gate, or write `anonymous pass`"
}

func (g *Gate) refuseFull(w http.ResponseWriter, enter *arcs.Command, result arcs.Result) error {
	if line := g.log.Check(zap.InfoLevel, "refused"); line != nil {
		line.Write(zap.String("user", enter.User), zap.String("resource", enter.Resource), zap.Error(result.Err))
	}
	w.Header().Set("Retry-After", retryAfterSeconds)
	return reply(w, cmp.Or(g.Status, http.StatusTooManyRequests), "All seats are taken. Please try again shortly.")
}

func refuseUnavailable(w http.ResponseWriter) error {
	w.Header().Set("Retry-After", retryAfterSeconds)
	return reply(w, http.StatusServiceUnavailable, "Seats cannot be given out just now. Please try again shortly.")
}

func reply(w http.ResponseWriter, status int, text string) error {
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, text, status)
	return nil
}
