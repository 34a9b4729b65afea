package gate

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

const (
	positionHeader = "Arcs-Position"
	// usualRetryAfter is in seconds. It is for refusals that no queue has a time for.
	usualRetryAfter = 5
	holdersShown    = 10
)

// refusal is an answer that the gate gives itself.
type refusal struct {
	code   int
	status page.Status
}

// Error leaves out the holders' names and a pause's message. People chose those, and an error route
// may put the message into a page or a template.
func (r *refusal) Error() string {
	status := r.status
	status.PauseMessage = ""
	if status.Holders = nil; status.Saved != nil {
		status.Saved = new(*status.Saved)
		status.Saved.By = ""
	}
	return status.Summary()
}

var errUnavailable = &refusal{http.StatusServiceUnavailable, page.Status{State: page.Unavailable}}

func badRequest(code int, detail string) *refusal {
	return &refusal{code, page.Status{State: page.BadRequest, Detail: detail}}
}

func (a *applicant) noSeat(leases *node.Node, outlook seats.Outlook) refusal {
	if no := a.keptOut(outlook.Notice); no != nil {
		return *no
	}
	return refusal{a.noSeatCode(), a.status(leases, outlook)}
}

func (a *applicant) noSeatCode() int { return cmp.Or(a.gate.Status, http.StatusTooManyRequests) }

// status puts an outlook as the visitor may know it.
func (a *applicant) status(leases *node.Node, o seats.Outlook) page.Status {
	g := a.gate
	s := page.Status{State: page.Full, User: a.user, Resource: a.resource, Exclusive: a.capacity == 1, Lock: a.isLock(), Subject: a.subject()}
	switch {
	case o.Holding:
		s.State, s.Seat, s.Fence = page.Holding, new(o.Seat), o.Fence
		return s
	case o.Free:
		s.State = page.Free
	case o.Limit != nil:
		s.State, s.Detail = page.Limit, o.Limit.Error()
	case o.Waits:
		s.State, s.EstimateSeconds = page.Waiting, wholeSeconds(o.Estimate)
	}
	s.Position, s.Lost, s.Takeover = o.Position, string(o.Lost), g.Takeover && o.OpensIn == 0
	s.RetryAfterSeconds, s.FarBack, s.OpensInSeconds = wholeSeconds(o.ComeBack), o.FarBack, wholeSeconds(o.OpensIn)
	s.Paused, s.PauseMessage = o.Paused, o.Message
	if g.ShowHolders {
		leases.Inspect(g.enter.Application, func(view arcs.View) { s.Holders = view.PoolOf(a.resource).IdlestHolders(holdersShown) })
		slices.Sort(s.Holders)
	}
	return s
}

// refuse answers with a refusal, or hands any other error to Caddy.
func (v *visit) refuse(w http.ResponseWriter, r *http.Request, err error) error {
	if no, own := errors.AsType[*refusal](err); own {
		return v.answer(w, r, *no)
	}
	v.retreat()
	reply.ForbidCaching(w)
	return err
}

// badValue is the error for an option whose placeholder gave something unusable.
// The value may be the caller's text, so it goes only to the log.
func (g *Gate) badValue(option string, cause error) error {
	g.log.Error("a placeholder gave an unusable "+option, zap.Error(cause))
	return caddyhttp.Error(http.StatusInternalServerError, fmt.Errorf("the gate's %s is not a whole number", option))
}

func (v *visit) answer(w http.ResponseWriter, r *http.Request, no refusal) error {
	v.retreat()
	v.lock.hideHolders(w, r, &no.status)
	v.describeResend(r, &no.status)
	v.setHeaders(w.Header(), &no.status)
	no.status.Unattended = no.status.Lost != "" && no.status.State != page.Waiting && v.isAutomatic(r)
	if no.status.Lost != "" && v.gate.Status == 0 && v.isFromScriptedPage(r) {
		// An app that is running takes this status for an outage and tries again, but may give up for good after a 429.
		no.code = http.StatusServiceUnavailable
	}
	if v.gate.pages == nil {
		reply.ForbidCaching(w)
		if len(no.status.Holders) > 0 {
			v.stack.repl.Set("arcs.holders", no.status.HolderNames())
		}
		return caddyhttp.Error(no.code, new(no))
	}
	v.gate.pages.Refuse(w, r, no.code, no.status)
	return nil
}

func (v *visit) setHeaders(header http.Header, s *page.Status) {
	values := []string{strconv.Itoa(s.Position), strconv.Itoa(cmp.Or(s.RetryAfterSeconds, usualRetryAfter))}
	if s.FarBack {
		hangUpAfter(header, v.stack.request)
	}
	if v.position = int32(s.Position); s.Position > 0 {
		header[positionHeader] = values[0:1:1]
	}
	switch s.State {
	case page.Waiting, page.Full, page.Limit, page.Unavailable:
		header["Retry-After"] = values[1:2:2]
	default:
	}
}

func (a *applicant) logRefusal(message string, outlook seats.Outlook) {
	if line := a.gate.log.Check(zap.InfoLevel, message); line != nil {
		line.Write(zap.String("user", a.user), zap.String("resource", a.resource),
			zap.Int("position", outlook.Position), zap.Error(outlook.Limit))
	}
}
