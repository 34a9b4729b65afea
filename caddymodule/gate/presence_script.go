package gate

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/presence"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
)

var errBadTicket = badRequest(http.StatusGone, "The ticket is not this browser's, or is no longer good.")

// scriptRequest is a request from the script or for it, at the first gate that it meets. It may be about any gate.
type scriptRequest struct {
	gate   *Gate
	stack  *stack
	report presence.Report
}

// serveScript has no next handler, so nothing in the request can get it to the app.
func (g *Gate) serveScript(w http.ResponseWriter, r *http.Request) error {
	report := presence.ReadReport(originalURL(r).Query())
	s := scriptRequest{g, g.newVisit(r).stack, report}
	if report.Action == "" {
		presence.ServeScript(w, r, report.Version)
		return nil
	}
	if err := reply.RefuseInclude(r); err != nil {
		return err
	}
	var err error
	switch site := r.Header.Get("Sec-Fetch-Site"); {
	case site != "" && site != "same-origin":
		err = badRequest(http.StatusForbidden, "Only the site's own pages may send reports.")
	case report.Action == presence.Hello:
		err = s.greet(w, r)
	case report.Action == presence.Abandon:
		err = s.abandon(w, r)
	default:
		err = s.hear(w, r)
	}
	if no, own := errors.AsType[*refusal](err); own {
		page.WriteJSON(w, no.code, no.status)
		return nil
	} else if err != nil {
		reply.ForbidCaching(w)
	}
	return err
}

// greet gives a ticket for each gate that the page's URL meets.
func (s scriptRequest) greet(w http.ResponseWriter, r *http.Request) error {
	if s.stack.cookies.HasInput() {
		s.report.Action = presence.Input
	}
	greeting := presence.Greeting{Seats: []presence.Answer{}, Locks: slices.ContainsFunc(s.gate.position.Gates(r), mayBeLock)}
	answered, err := s.followPage(w, r, func(at reporter, asPage *http.Request, named bool) error {
		if !named {
			greeting.Partial = true
			return nil
		}
		return at.addSeat(&greeting, w, asPage)
	})
	if err == nil && !answered {
		page.WriteJSON(w, http.StatusOK, greeting)
	}
	return err
}

// abandon closes a page at each lock that its URL meets. It leaves pools alone, since a page
// that goes so soon is more likely on its way to another site than in a tab that was closed.
func (s scriptRequest) abandon(w http.ResponseWriter, r *http.Request) error {
	// An image or a link could send this report with the user's credentials, but cannot set the cookie.
	if !s.stack.cookies.HasLeft(s.report.Page) {
		page.WriteJSON(w, http.StatusOK, presence.Answer{})
		return nil
	}
	leases, err := s.gate.app.Node(r.Context())
	if err != nil {
		return errUnavailable
	}
	var locks []reporter
	answered, err := s.followPage(w, r, func(at reporter, _ *http.Request, named bool) error {
		if named && at.isLock() && at.gate.scripting != nil {
			locks = append(locks, at)
		}
		return nil
	})
	if err != nil || answered {
		return err
	}
	if len(locks) > 0 {
		time.Sleep(closeDelay)
	}
	for _, at := range locks {
		// Only a page that is listed can be closed, and its Hello may never have come.
		at.notePage(leases)
		at.closePage(leases)
	}
	page.WriteJSON(w, http.StatusOK, presence.Answer{})
	return nil
}

// followPage takes the page's URL through the routes, and calls meet at each gate that applies, with whether
// that gate found a user. It reports whether a handler on the way, such as a login, has answered.
func (s scriptRequest) followPage(w http.ResponseWriter, r *http.Request, meet func(at reporter, asPage *http.Request, named bool) error) (bool, error) {
	target, err := url.ParseRequestURI(s.report.URL)
	if err != nil || !strings.HasPrefix(s.report.URL, "/") {
		return false, badRequest(http.StatusBadRequest, "A page's URL must be a path.")
	}
	var failure error
	answered, err := s.gate.position.FollowPage(w, r, target, func(met routes.Gate, asPage *http.Request) bool {
		g := met.(*Gate)
		if applies, _ := g.applies(asPage); !applies {
			return true
		}
		at := g.newVisit(asPage)
		at.stack.cookies, at.stack.response = s.stack.cookies, w
		// Even a gate with no script describes the request, since a later gate may go by its user.
		unnamed := at.describe(asPage)
		named := unnamed == nil || errors.Is(unnamed, errUncounted) && at.borrowUser(asPage)
		failure = meet(reporter{at, s.report, s.report.URL}, asPage, named)
		s.stack.cookies = at.stack.cookies
		return failure == nil
	})
	return answered, errors.Join(err, failure)
}

func mayBeLock(gate routes.Gate) bool { return !gate.(*Gate).resource.constant() }

// hear answers a report that shows a ticket.
func (s scriptRequest) hear(w http.ResponseWriter, r *http.Request) error {
	if !slices.Contains([]string{presence.Input, presence.Enter, presence.Close, statusAction, waitAction, releaseAction, takeoverAction}, s.report.Action) {
		return badRequest(http.StatusBadRequest, "The report's action is not known.")
	}
	at, ticket, err := s.redeem(r)
	if err != nil {
		return err
	}
	answer, err := reporter{at, s.report, ticket.Editor}.reply(w, r)
	if err == nil {
		page.WriteJSON(w, http.StatusOK, answer)
	}
	return err
}

// redeem returns the visit that the report's ticket stands for.
func (s scriptRequest) redeem(r *http.Request) (*visit, presence.Ticket, error) {
	claims := s.report.Ticket.Claims()
	var g *Gate
	// Several gates may share a pool on different terms. If a reload has changed the ticket's own, the first will do.
	for _, met := range s.gate.position.Gates(r) {
		if own := met.(*Gate).scripting; own != nil && own.id == claims.Gate && (g == nil || own.options == claims.Options) {
			g = met.(*Gate)
		}
	}
	key := s.stack.cookies.Key(claims.Gate)
	if g == nil || key == "" {
		return nil, presence.Ticket{}, errBadTicket
	}
	secret, err := g.secret(r)
	if err != nil {
		return nil, presence.Ticket{}, errUnavailable
	}
	ticket, good := s.report.Ticket.Open(secret, key, time.Now())
	if !good {
		return nil, presence.Ticket{}, errBadTicket
	}
	at := g.newVisit(r)
	at.group, at.anonymous = ticket.Group, ticket.Anonymous
	at.user, at.resource, at.address = ticket.User, ticket.Resource, ticket.Address
	if !g.capacity.constant() {
		at.capacity = ticket.Capacity
	}
	if !g.priority.constant() {
		at.priority = ticket.Priority
	}
	return at, ticket, nil
}
