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
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/whoami"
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

// logoutVisit is a logout at one gate.
type logoutVisit struct {
	*visit
	*logoutRequest
}

// asLogout takes a request that matches a logout option. It returns nil if only a
// repeated parameter made it match, since it then does not count as a logout.
func (g *Gate) asLogout(r *http.Request) *logoutRequest {
	stillMatches := func(edit func(query string) string) bool {
		defer signout.EditQuery(r, edit)()
		own, _ := g.matches(g.logout, r) // A matcher that fails does not match.
		return own || g.logsOutLater(r)
	}
	if !stillMatches(signout.PlainQuery) {
		return nil
	}
	logout := &logoutRequest{byQuery: !stillMatches(func(string) string { return "" }), trimQuery: signout.PlainQuery}
	// A parameter such as _method=delete stays if it is what the matcher asks for.
	if logout.byQuery && stillMatches(signout.PlainQueryWithoutMethod) {
		logout.trimQuery = signout.PlainQueryWithoutMethod
	}
	return logout
}

// pass lets the request through whatever else goes wrong, at every gate on its
// way. own says that it matches this gate's logout option, and not only another's.
func (l logoutVisit) pass(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, own bool) error {
	g := l.gate
	unnamed := l.identify(r)
	if own {
		l.stack.cookies.DropAll(w.Header())
	}
	whole := g.WhenFull == allow || errors.Is(unnamed, errUncounted) || unnamed == nil && l.hasSeat(r)
	if unnamed == nil && own {
		if leases, err := g.app.Node(r.Context()); err != nil {
			l.logUnrecorded(err)
		} else if l.noteSeats(leases); l.giveUpSeats(leases) {
			// Until the app has ended the session, a poll or a socket that
			// reconnects can take the seat again.
			defer l.giveUpSeats(leases)
		}
	}
	if g.whoami != nil {
		// The app must have ended the session first, or it would name the user again.
		defer g.whoami.Forget(r.Clone(r.Context()))
		g.tellOtherNodes(r, w.Header(), whoami.SignInCookie)
	}

	var err error
	if whole || l.trimmed {
		err = l.watch.Serve(w, r, next, streamCutter{&l.watch})
	} else {
		err = l.serveTrimmed(w, r, next)
	}
	if errors.Is(err, traffic.ErrCut) {
		return l.answer(w, r, *badRequest(http.StatusBadRequest, "A sign-out cannot open a socket or a stream."))
	}
	return err
}

// hasSeat reports whether a named user could use the app through this gate as it
// is. A seat that is only free does not count, since a logout does not take it.
func (l logoutVisit) hasSeat(r *http.Request) bool {
	g := l.gate
	l.stack.latest = l.earlier // The resource's placeholders describe that gate.
	err := l.describe(r)
	if l.stack.latest = l.visit; err != nil {
		return false
	}
	if slices.Contains(l.givenUp, seat{g.enter.Application, l.user, l.resource}) {
		return true
	}
	var outlook seats.Outlook
	leases, err := g.app.Node(r.Context())
	if err == nil {
		outlook, err = leases.Seats.Follow(l.command(), &l.onSeat)
		l.onSeat.Leave()
	}
	return outlook.Holding || err != nil && g.FailOpen
}

// noteSeats remembers the seats that the user is about to give up.
func (l logoutVisit) noteSeats(leases *node.Node) {
	application := l.gate.enter.Application
	leases.Inspect(application, func(view arcs.View) {
		memberships, _ := view.Memberships(l.user, math.MaxInt)
		for _, member := range memberships {
			if member.ByGate {
				l.givenUp = append(l.givenUp, seat{application, l.user, member.Resource})
			}
		}
	})
}

// serveTrimmed lets a user with no seat sign out, and do nothing else.
func (l logoutVisit) serveTrimmed(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	l.trimmed = true
	signout.TrimRequest(w, r, l.byQuery, l.trimQuery)
	var answer signout.Reply
	if err := l.watch.Serve(&answer, r, next, streamCutter{&l.watch}); err != nil {
		return err
	}
	answer.Send(w, func(status int) {
		if l.gate.pages == nil {
			reply.Own(w).WriteHeader(status)
		} else {
			l.gate.pages.Refuse(w, r, status, page.Status{State: page.Logout})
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

func (l logoutVisit) giveUpSeats(leases *node.Node) (recorded bool) {
	err := leases.Seats.GiveUp(arcs.Key{Application: l.gate.enter.Application, User: l.user}, rules.ReasonLogout)
	if err != nil {
		l.logUnrecorded(err)
	}
	return err == nil
}

func (l logoutVisit) logUnrecorded(err error) {
	l.gate.log.Warn("logout is not recorded yet", zap.String("user", l.user), zap.Error(err))
}
