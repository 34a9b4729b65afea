package api

import (
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/protocol"
)

// hideToken keeps a token in a header out of the access log. Caddy copies the
// headers for that log before any handler runs, and hides only those it knows,
// so its entry is skipped and the handler logs the request in its place.
func (h *Handler) hideToken(r *http.Request) {
	if _, sent := r.Header[protocol.TokenHeader]; !sent {
		return
	}
	skipped, _ := caddyhttp.GetVar(r.Context(), caddyhttp.LogSkipVar).(bool)
	caddyhttp.SetVar(r.Context(), caddyhttp.LogSkipVar, true)
	if server, ok := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); ok && server.Logs != nil && !skipped {
		shown := r.Clone(r.Context())
		shown.Header.Set(protocol.TokenHeader, "REDACTED")
		h.logger.Info("request with a token", zap.Object("request", caddyhttp.LoggableHTTPRequest{Request: shown}))
	}
}
