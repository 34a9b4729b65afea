package gate

import (
	"errors"
	"math"
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/signout"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/traffic"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

// logoutRequest is what the gates know of a request that is a logout.
type logoutRequest struct {
	// byQuery says that the request would be no logout without its query.
	byQuery bool
	// trimQuery leaves what a user with no seat may send of the query.
	trimQuery func(query string) string
	// trimmed says that a gate has found no seat, and has cut the request down.
	trimmed bool
	// givenUp has the seats that this request has freed, which later gates can no longer find.
	givenUp []seat
}

type seat struct{ application, user, resource string }

// beginLogout takes a request that matches a logout option, and reports whether
// it counts as a logout. It does not if only a repeated parameter made it match.
func (v *visit) beginLogout(r *http.Request) bool {
	g := v.gate
	stillMatches := func(edit func(query string) string) bool {
		defer signout.EditQuery(r, edit)()
		own, _ := g.matches(g.logout, r) // A matcher that fails does not match.
		return own || g.logsOutLater(r)
	}
	if !stillMatches(signout.PlainQuery) {
		return false
	}
	logout := &logoutRequest{byQuery: !stillMatches(func(string) string { return "" }), trimQuery: signout.PlainQuery}
	// A parameter such as _method=delete stays if it is what the matcher asks for.
	if logout.byQuery && stillMatches(signout.PlainQueryWithoutMethod) {
		logout.trimQuery = signout.PlainQueryWithoutMethod
	}
	v.stack.logout = logout
	return true
}

// serveLogout passes the request whatever else goes wrong, at every gate on its
// way. own says that it matches this gate's logout option, and not only another's.
func (v *visit) serveLogout(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, own bool) error {
	g := v.gate
	unnamed := v.identify(r)
	if own {
		v.stack.cookies.DropAll(w.Header())
	}
	whole := g.WhenFull == allow || errors.Is(unnamed, errUncounted) || unnamed == nil && v.hasSeat(r)
	if unnamed == nil && own {
		if leases, err := g.app.Node(r.Context()); err != nil {
			v.logUnrecordedLogout(err)
		} else if v.noteSeats(leases); v.logOut(leases) {
			// Until the app has ended the session, a poll or a socket that
			// reconnects can take the seat again.
			defer v.logOut(leases)
		}
	}
	if g.whoami != nil {
		// The app must have ended the session first, or it would name the user again.
		defer g.whoami.Forget(r.Clone(r.Context()))
		g.tellOtherNodes(r, w.Header())
	}

	var err error
	if whole || v.stack.logout.trimmed {
		err = v.watch.Serve(w, r, next, streamCutter{&v.watch})
	} else {
		err = v.serveTrimmed(w, r, next)
	}
	if errors.Is(err, traffic.ErrCut) {
		return v.answer(w, r, *badRequest(http.StatusBadRequest, "A sign-out cannot open a socket or a stream."))
	}
	return err
}

// hasSeat reports whether a named user could use the app through this gate as it
// is. A seat that is only free does not count, since a logout does not take it.
func (v *visit) hasSeat(r *http.Request) bool {
	g := v.gate
	v.stack.latest = v.earlier // The resource's placeholders describe that gate.
	err := v.describe(r)
	if v.stack.latest = v; err != nil {
		return false
	}
	if slices.Contains(v.stack.logout.givenUp, seat{g.enter.Application, v.user, v.resource}) {
		return true
	}
	var outlook seats.Outlook
	leases, err := g.app.Node(r.Context())
	if err == nil {
		outlook, err = leases.Seats.Follow(v.command(), &v.onSeat)
		v.onSeat.Leave()
	}
	return outlook.Holding || err != nil && g.FailOpen
}

// noteSeats remembers the seats that the user is about to give up.
func (v *visit) noteSeats(leases *node.Node) {
	application, logout := v.gate.enter.Application, v.stack.logout
	leases.Inspect(application, func(view arcs.View) {
		memberships, _ := view.Memberships(v.user, math.MaxInt)
		for _, member := range memberships {
			if member.ByGate {
				logout.givenUp = append(logout.givenUp, seat{application, v.user, member.Resource})
			}
		}
	})
}

// serveTrimmed lets a user with no seat sign out, and do nothing else.
func (v *visit) serveTrimmed(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	v.stack.logout.trimmed = true
	signout.TrimRequest(w, r, v.stack.logout.byQuery, v.stack.logout.trimQuery)
	var answer signout.Reply
	if err := v.watch.Serve(&answer, r, next, streamCutter{&v.watch}); err != nil {
		return err
	}
	answer.Send(w, func(status int) {
		if v.gate.pages == nil {
			reply.Own(w).WriteHeader(status)
		} else {
			v.gate.pages.Refuse(w, r, status, page.Status{State: page.Logout})
		}
	})
	return nil
}

// streamCutter ends a logout that becomes a stream, which would outlast the seat.
type streamCutter struct{ watch *traffic.Watch }

// Streaming implements traffic.Listener.
func (c streamCutter) Streaming() { c.watch.Cut() }

// Answered implements traffic.Listener.
func (streamCutter) Answered(int) {}

// Heard implements traffic.Listener.
func (streamCutter) Heard() {}

func (v *visit) logOut(leases *node.Node) (recorded bool) {
	err := leases.Seats.GiveUp(arcs.Key{Application: v.gate.enter.Application, User: v.user}, rules.ReasonLogout)
	if err != nil {
		v.logUnrecordedLogout(err)
	}
	return err == nil
}

func (v *visit) logUnrecordedLogout(err error) {
	v.gate.log.Warn("logout is not recorded yet", zap.String("user", v.user), zap.Error(err))
}
