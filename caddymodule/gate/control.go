package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

const (
	actionHeader   = "Arcs-Action"
	resourceHeader = "Arcs-Resource"
	// longestWait is shorter than the timeouts of common proxies.
	longestWait = 25 * time.Second
)

// The values of actionHeader.
const (
	statusAction   = "status"
	waitAction     = "wait"
	releaseAction  = "release"
	takeoverAction = "takeover"
)

// controlRequest is a request for the gates themselves, which never gets to the app.
type controlRequest struct {
	// first is the visit to the first gate that applies.
	first  *visit
	action string
	// next is only for a lock's own question, which is a plain GET.
	next caddyhttp.Handler
}

func newControlRequest(r *http.Request, first *visit, next caddyhttp.Handler) controlRequest {
	return controlRequest{first, strings.ToLower(strings.Join(r.Header[actionHeader], ", ")), next}
}

func (c controlRequest) serve(w http.ResponseWriter, r *http.Request) error {
	if err := reply.RefuseInclude(r); err != nil {
		return err
	}
	code, status, err := c.answer(w, r)
	if no, own := errors.AsType[*refusal](err); own {
		code, status = no.code, no.status
	} else if errors.Is(err, errAnswered) {
		return nil
	} else if err != nil {
		reply.ForbidCaching(w)
		return err
	}
	c.first.setHeaders(w.Header(), &status)
	page.WriteJSON(w, code, status)
	return nil
}

func (c controlRequest) answer(w http.ResponseWriter, r *http.Request) (int, page.Status, error) {
	if !slices.Contains([]string{statusAction, waitAction, releaseAction, takeoverAction}, c.action) {
		return 0, page.Status{}, badRequest(http.StatusBadRequest,
			fmt.Sprintf("%s is %.40q: it must be status, wait, release or takeover.", actionHeader, c.action))
	}
	// A browser sends these headers across sites only if the app's CORS rules
	// let it, and those were not written with seats in mind.
	if r.Header.Get("Sec-Fetch-Site") == "cross-site" {
		return 0, page.Status{}, badRequest(http.StatusForbidden, "Another site may not send control requests.")
	}
	arrived := *r.URL
	picked, err := c.pickGate(w, r)
	if err == nil {
		// The handlers between the gates have run once, and the question passes them again.
		*r.URL = arrived
		err = c.admit(w, r, picked)
	}
	if err != nil {
		return 0, page.Status{}, err
	}
	code, status, err := picked.act(w, r, c.action)
	picked.lock.hideHolders(w, r, &status)
	return code, status, err
}

// pickGate returns the visit of the gate that the request names, or else of the first.
func (c controlRequest) pickGate(w http.ResponseWriter, r *http.Request) (*visit, error) {
	wanted := r.Header.Get(resourceHeader)
	failure := badRequest(http.StatusNotFound, fmt.Sprintf("No gate at this URL has the resource %.100q.", wanted))
	var picked *visit
	consider := func(candidate *visit, r *http.Request) (found bool, err error) {
		if err := candidate.describe(r); errors.Is(err, errUncounted) {
			failure = errAnonymous
			return false, nil
		} else if err != nil {
			return false, err
		}
		if wanted == "" || candidate.isCalled(wanted) {
			picked = candidate
		}
		return picked != nil, nil
	}

	found, err := consider(c.first, r)
	if !found && err == nil {
		err = c.first.gate.eachLaterGate(w, r, func(g *Gate, r *http.Request) (bool, error) { return consider(g.newVisit(r), r) })
	}
	if picked == nil && err == nil {
		err = failure
	}
	return picked, err
}

// isCalled takes the resource's name as it is or percent-encoded, since a script
// can only put ASCII in a header.
func (a *applicant) isCalled(name string) bool {
	decoded, _ := url.PathUnescape(name)
	return slices.ContainsFunc([]string{name, decoded}, func(name string) bool {
		folded, err := identifier(name, a.gate.FoldCase)
		return err == nil && folded == a.resource
	})
}

func (a *applicant) act(w http.ResponseWriter, r *http.Request, action string) (int, page.Status, error) {
	if action == takeoverAction && !a.gate.Takeover {
		return 0, page.Status{}, badRequest(http.StatusForbidden, "This gate does not have the takeover option.")
	}
	leases, err := a.gate.app.Node(r.Context())
	if err != nil {
		return 0, page.Status{}, errUnavailable
	}

	var outlook seats.Outlook
	switch action {
	case takeoverAction:
		outlook, err = leases.Seats.Takeover(a.command())
	case waitAction:
		reply.LiftTimeouts(w)
		outlook, err = a.await(r, leases)
	case releaseAction:
		if err = leases.Seats.GiveUp(a.command().Key(), rules.ReasonRelease); err == nil {
			outlook, err = leases.Seats.Look(a.command())
		}
	default:
		outlook, err = leases.Seats.Look(a.command())
	}
	if err != nil {
		return 0, page.Status{}, errUnavailable
	}

	if no := a.keptOut(outlook.Notice); no != nil {
		return 0, page.Status{}, no
	}
	status := a.status(leases, outlook)
	if action == takeoverAction && !outlook.Holding {
		if status.Detail == "" {
			status.Detail = "Someone else waits ahead, or taking over one seat would not be enough."
		}
		return http.StatusConflict, status, nil
	}
	return http.StatusOK, status, nil
}

var errConfigEnded = errors.New("the config has been replaced or stopped")

func (a *applicant) await(r *http.Request, leases *node.Node) (seats.Outlook, error) {
	ctx, cancel := context.WithTimeout(r.Context(), longestWait)
	defer cancel()
	// A plain cancellation would say that the client has hung up.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(a.gate.app.Running(), func() { stop(errConfigEnded) })()
	known, err := strconv.Atoi(r.Header.Get(positionHeader))
	if err != nil {
		known = -1
	}
	return leases.Seats.Await(ctx, a.command(), known)
}
