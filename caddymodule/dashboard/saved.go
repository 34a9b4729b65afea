package dashboard

import (
	"net/http"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

func (h *Handler) serveSaved(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	desk, err := manage.Open(r.Context(), h.app, query.Get("application"))
	if err == nil {
		writeJSON(w, http.StatusOK, desk.Saved(query.Get("prefix"), query.Get("after"), pageSize))
	}
	return err
}

func (h *Handler) serveState(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	desk, err := manage.Open(r.Context(), h.app, query.Get("application"))
	if err != nil {
		return err
	}
	state, err := desk.State(h.actions.With(h.caller(r)...), query.Get("resource"), query.Get("savepoint"))
	if err == nil {
		writeJSON(w, http.StatusOK, state)
	}
	return err
}
