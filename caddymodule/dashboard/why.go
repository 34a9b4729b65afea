package dashboard

import (
	"net/http"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

func (h *Handler) serveWhy(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	desk, err := manage.Open(r.Context(), h.app, query.Get("application"))
	if err != nil {
		return err
	}
	why, err := desk.Why(query.Get("user"))
	if err == nil {
		writeJSON(w, http.StatusOK, why)
	}
	return err
}
