package gate

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/presence"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
)

// closeDelay lets the requests of a page that has gone end, and those of the next page
// begin. The former would otherwise count as later traffic.
const closeDelay = 500 * time.Millisecond

var errBadTicket = badRequest(http.StatusGone, "The ticket is not this browser's, or is no longer good.")

// serveScript answers a request from the script or for it, whichever gate it is about. Like
// control, it has no next handler, so nothing in the request can get it to the app.
func (v *visit) serveScript(w http.ResponseWriter, r *http.Request) error {
	report := presence.ReadReport(originalURL(r).Query())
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
		err = v.greet(w, r, report)
	default:
		err = v.hear(w, r, report)
	}
	if no, own := errors.AsType[*refusal](err); own {
		page.WriteJSON(w, no.code, no.status)
		return nil
	} else if err != nil {
		reply.ForbidCaching(w)
	}
	return err
}

// greet takes the page's URL through the routes, and gives a ticket for each gate that it meets.
func (v *visit) greet(w http.ResponseWriter, r *http.Request, report presence.Report) error {
	target, err := url.ParseRequestURI(report.URL)
	if err != nil || !strings.HasPrefix(report.URL, "/") {
		return badRequest(http.StatusBadRequest, "A page's URL must be a path.")
	}
	if v.stack.cookies.HasInput() {
		report.Action = presence.Input
	}
	greeting := presence.Greeting{Seats: []presence.Answer{}, Locks: slices.ContainsFunc(v.gate.position.Gates(r), mayBeLock)}
	var failure error
	answered, err := v.gate.position.FollowPage(w, r, target, func(met routes.Gate, asPage *http.Request) bool {
		g := met.(*Gate)
		if applies, _ := g.applies(asPage); !applies {
			return true
		}
		at := g.newVisit(asPage)
		at.stack.cookies, at.stack.response = v.stack.cookies, w
		// Even a gate with no script describes the request, since a later gate may go by its user.
		named := at.describe(asPage)
		if named == nil || errors.Is(named, errUncounted) && at.borrowUser(asPage) {
			failure = at.addSeat(&greeting, w, asPage, report)
		} else {
			greeting.Partial = true
		}
		v.stack.cookies = at.stack.cookies
		return failure == nil
	})
	if err = errors.Join(err, failure); err == nil && !answered {
		page.WriteJSON(w, http.StatusOK, greeting)
	}
	return err
}

func mayBeLock(gate routes.Gate) bool { return !gate.(*Gate).resource.constant() }

func (v *visit) addSeat(greeting *presence.Greeting, w http.ResponseWriter, r *http.Request, report presence.Report) error {
	if v.gate.scripting == nil {
		return nil
	}
	answer, err := v.answerReport(w, r, report, report.URL)
	if err != nil {
		return err
	}
	// A ticket can take a lock, so it is only for someone who has had that lock.
	if v.isLock() && answer.State != page.Holding && answer.Lost == "" {
		greeting.Partial = true
		return nil
	}
	if answer.Ticket, err = v.issueTicket(w.Header(), r, report.URL); err != nil {
		return errUnavailable
	}
	greeting.Seats = append(greeting.Seats, answer)
	return nil
}

// hear answers a report that shows a ticket.
func (v *visit) hear(w http.ResponseWriter, r *http.Request, report presence.Report) error {
	if !slices.Contains([]string{presence.Input, presence.Enter, presence.Close, statusAction, waitAction, releaseAction, takeoverAction}, report.Action) {
		return badRequest(http.StatusBadRequest, "The report's action is not known.")
	}
	at, ticket, err := v.redeem(r, report.Ticket)
	if err != nil {
		return err
	}
	answer, err := at.answerReport(w, r, report, ticket.Editor)
	if err == nil {
		page.WriteJSON(w, http.StatusOK, answer)
	}
	return err
}

// redeem returns the visit that a ticket stands for.
func (v *visit) redeem(r *http.Request, sealed presence.Sealed) (*visit, presence.Ticket, error) {
	claims := sealed.Claims()
	var g *Gate
	// Several gates may share a pool on different terms. If a reload has changed the ticket's own, the first will do.
	for _, met := range v.gate.position.Gates(r) {
		if own := met.(*Gate).scripting; own != nil && own.id == claims.Gate && (g == nil || own.options == claims.Options) {
			g = met.(*Gate)
		}
	}
	key := v.stack.cookies.Key(claims.Gate)
	if g == nil || key == "" {
		return nil, presence.Ticket{}, errBadTicket
	}
	secret, err := g.secret(r)
	if err != nil {
		return nil, presence.Ticket{}, errUnavailable
	}
	ticket, good := sealed.Open(secret, key, time.Now())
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

// answerReport does what a report asks, and says where its user then stands. Only someone
// whom the app still lets open the editor may see who holds a lock, take it, or queue for it.
func (v *visit) answerReport(w http.ResponseWriter, r *http.Request, report presence.Report, editorURI string) (presence.Answer, error) {
	leases, err := v.gate.app.Node(r.Context())
	if err != nil {
		return presence.Answer{}, errUnavailable
	}
	own := rules.PageArgs{ID: report.Tab, Input: report.Action == presence.Input, Grace: (presence.PoolGrace - closeDelay).Seconds()}
	if v.isLock() {
		own.ID, own.Grace = report.Page, (presence.LockGrace - closeDelay).Seconds()
	}
	action, permission := statusAction, v.reporterPermission(w, r, leases, report.Action, editorURI)
	vouched, outsider := permission == granted, permission == denied
	switch report.Action {
	case presence.Close:
		time.Sleep(closeDelay)
		_ = leases.Seats.ClosePage(v.command().Key(), own) // If this fails, the seat keeps its whole threshold.
		return presence.Answer{}, nil
	case presence.Input, presence.Enter:
		v.touch(leases, report.Action == presence.Enter && !outsider)
	case takeoverAction:
		if vouched {
			action = takeoverAction
		}
	case waitAction:
		if !outsider {
			action = waitAction
		}
	case releaseAction:
		action = releaseAction
	}
	_, status, err := v.act(w, r, action)
	if no, own := errors.AsType[*refusal](err); own && (no.status.State == page.Banned || no.status.State == page.Removed) {
		answer := v.newAnswer(no.status)
		answer.Panel = v.gate.pages.Paint(page.Seatless(r.Header.Get("Accept-Language"), no.status, page.WishToWait))
		return answer, nil
	} else if err != nil {
		return presence.Answer{}, err
	}
	if !vouched {
		status.Takeover, status.Holders = false, nil
	}
	if outsider && (status.State == page.Free || status.State == page.Waiting) {
		status.State, status.Position = page.Full, 0
	}
	answer := v.newAnswer(status)
	if outsider {
		// With no place there is no long poll, so the script must pause between its questions.
		answer.FarBack, answer.RetryAfterSeconds = true, usualRetryAfter
	}
	if status.State == page.Holding {
		own.Grace = 0
		_ = leases.Seats.NotePage(v.command().Key(), own) // If this fails, the next report tries again.
		v.warn(&answer, leases, r)
	} else if wish := wishIn(report.Action); v.gate.WhenFull != allow && (status.Lost != "" || wish != page.NoWish || report.WasRefused(answer.Refusals)) {
		// A page whose user gave the seat up, as by saving, has lost nothing and is left in peace.
		answer.Panel = v.gate.pages.Paint(page.Seatless(r.Header.Get("Accept-Language"), status, wish))
	}
	return answer, nil
}

func wishIn(action string) page.Wish {
	switch action {
	case presence.Enter, waitAction:
		return page.WishToWait
	case takeoverAction:
		return page.FailedTakeover
	}
	return page.NoWish
}

// touch is traffic that lasts no time. Unless mayEnter is set, it takes no seat and no place.
func (v *visit) touch(leases *node.Node, mayEnter bool) {
	c := v.command()
	if !mayEnter {
		held, holds := v.heldSeat(leases)
		if !holds {
			return
		}
		c.Fence, c.Queue = held.Fence, false
	}
	var instant seats.Request
	_, _ = leases.Seats.Enter(c, &instant) // The look that follows meets any failure.
	instant.Leave()
}

func (v *visit) heldSeat(leases *node.Node) (held rules.Seat, holds bool) {
	leases.Inspect(v.gate.enter.Application, func(view arcs.View) { held, holds = view.Seat(v.command().Args()) })
	return held, holds
}

func (v *visit) newAnswer(status page.Status) presence.Answer {
	return presence.Answer{
		Status: status, Pace: presence.Pace(v.gate.enter.Terms).Seconds(),
		Refusals: []int{v.noSeatCode(), http.StatusServiceUnavailable},
	}
}

// warn adds to a holder's answer when to ask again, and the warning if one is due.
func (v *visit) warn(answer *presence.Answer, leases *node.Node, r *http.Request) {
	if v.gate.WhenFull == allow {
		return
	}
	var risk rules.Risk
	leases.Inspect(v.gate.enter.Application, func(view arcs.View) { risk = view.Risk(v.user, v.resource) })
	due, check := presence.Plan(risk, v.gate.enter.Terms)
	if answer.Check = check.Seconds(); due {
		answer.Panel = v.gate.pages.Paint(page.Warning(r.Header.Get("Accept-Language"), risk.Reason == rules.ReasonMaxHold, risk.Left))
		answer.Urgent = risk.Reason == rules.ReasonIdle
	}
}
