package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/access"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
	"github.com/caddy-arcs/caddy-arcs/protocol/pace"
)

// largestForm has room for three identifiers and a message, with every byte escaped.
const largestForm = 16 << 10

// act carries out what the operator has confirmed.
func (h *Handler) act(w http.ResponseWriter, r *http.Request) error {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(pace.Patience)) // Each of Caddy's protocols can.
	r.Body = http.MaxBytesReader(w, r.Body, largestForm)
	if err := r.ParseForm(); err != nil {
		return fmt.Errorf("%w: %w", errBadRequest, err)
	}
	form := r.PostForm
	action, user, resource := form.Get("action"), form.Get("user"), form.Get("resource")
	if !slices.Contains([]string{"release", "end", "delete", "discard"}, action) && !manage.IsOrder(action) {
		return fmt.Errorf("%w: the form's action is %.100q, not release, end, delete, discard, set, pause, reset, ban or unban", errBadRequest, action)
	}
	shown, shownErr := readShown(form)
	desk, err := manage.Open(r.Context(), h.app, form.Get("application"))
	if err := cmp.Or(shownErr, err); err != nil {
		return err
	}
	switch log := h.actions.With(h.caller(r)...); action {
	case "release":
		err = desk.Release(r.Context(), log, user, resource, shown)
	case "end":
		err = desk.End(r.Context(), log, user, shown)
	case "delete":
		err = desk.Delete(r.Context(), log, resource)
	case "discard":
		err = desk.Discard(r.Context(), log, form.Get("job"))
	default:
		err = desk.Give(r.Context(), log, manage.Order{
			Verb: action, User: user, Resource: resource, Capacity: form.Get("capacity"), For: form.Get("for"),
			Message: form.Get("message"), By: cmp.Or(h.signedIn(r), access.ClientIP(r)),
		})
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// readShown returns the row that the operator acted on, or nil if the form names none. A place has the fence 0.
func readShown(form url.Values) (shown *controls.Shown, err error) {
	if form.Has("fence") {
		shown = &controls.Shown{Resource: form.Get("resource"), Overdue: form.Get("state") == string(rules.Overdue)}
		if shown.Fence, err = strconv.ParseUint(form.Get("fence"), 10, 64); err != nil {
			return nil, fmt.Errorf("%w: the fence must be a whole number", errBadRequest)
		}
	}
	return shown, nil
}
