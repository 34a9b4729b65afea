package gate

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
)

const (
	positionHeader = "Arcs-Position"
	// retryAfter is in seconds, and well within the time for which a free seat is kept.
	retryAfter   = "5"
	holdersShown = 10
)

// refusal is an answer that the gate gives itself.
type refusal struct {
	code   int
	status page.Status
}

func (r *refusal) Error() string { return r.status.Summary() }

func badRequest(code int, detail string) *refusal {
	return &refusal{code, page.Status{State: page.BadRequest, Detail: detail}}
}

func (v *visit) noSeat(leases *engine.Engine, outlook engine.Outlook) refusal {
	return refusal{cmp.Or(v.gate.Status, http.StatusTooManyRequests), v.status(leases, outlook)}
}

// status puts an outlook as the visitor may know it.
func (v *visit) status(leases *engine.Engine, o engine.Outlook) page.Status {
	g := v.gate
	s := page.Status{State: page.Full, User: v.user, Resource: v.resource, Exclusive: v.capacity == 1}
	switch {
	case o.Holding:
		s.State, s.Seat, s.Fence = page.Holding, new(o.Seat), o.Fence
		return s
	case o.Free:
		s.State = page.Free
	case o.Limit != nil:
		s.State, s.Detail = page.Limit, o.Limit.Error()
	case o.Position > 0:
		s.State, s.EstimateSeconds = page.Waiting, int(math.Ceil(o.Estimate.Seconds()))
	}
	s.Position, s.Lost, s.Takeover = o.Position, string(o.Lost), g.Takeover
	if g.ShowHolders {
		s.Holders = leases.Holders(v.gate.enter.Application, v.resource, holdersShown)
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
	return err
}

func (v *visit) answer(w http.ResponseWriter, r *http.Request, no refusal) error {
	v.retreat()
	v.setHeaders(w.Header(), &no.status)
	if v.gate.pages == nil {
		w.Header().Set("Cache-Control", "no-store")
		return caddyhttp.Error(no.code, new(no))
	}
	v.gate.pages.Refuse(w, r, no.code, no.status)
	return nil
}

func (v *visit) setHeaders(header http.Header, s *page.Status) {
	values := []string{strconv.Itoa(s.Position), retryAfter}
	if v.position = int32(s.Position); s.Position > 0 {
		header[positionHeader] = values[0:1:1]
	}
	switch s.State {
	case page.Waiting, page.Full, page.Limit, page.Unavailable:
		header["Retry-After"] = values[1:2:2]
	default:
	}
}
