package api

import (
	"errors"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/access"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/protocol"
)

// denial is a refusal by the access rules.
type denial struct {
	status int
	cause  string
}

var (
	needsKey = &denial{http.StatusUnauthorized,
		"send the application's `api_key` as a Bearer token or Basic password; an application without one answers only direct loopback clients, or those in `allow`"}
	fromWebPage = &denial{http.StatusForbidden,
		"a request with an Origin header may come from any web page: set `api_key` on the application, and send it"}
	rememberedKey = &denial{http.StatusForbidden,
		"this request came from another site, and the browser may have added its Basic password by itself: send the `api_key` as a Bearer token"}
)

// authorize applies the access rules. application is nil if the URL names none.
func (h *Handler) authorize(r *http.Request, application *host.Application) *denial {
	keyed := hasKeys(application)
	if keyed && !h.policy.Explicit() {
		return checkKey(r, application)
	}
	switch err := h.policy.Check(r); {
	case err == nil:
	case errors.Is(err, access.ErrTooEarly):
		return &denial{http.StatusTooEarly, err.Error()}
	case h.anyKeys && !h.policy.Explicit():
		// An application with a key would challenge this client, so every other
		// name does too: a different answer would show which names exist.
		return needsKey
	default:
		return &denial{http.StatusForbidden, err.Error()}
	}
	if keyed {
		return checkKey(r, application)
	}
	if _, fromBrowser := r.Header["Origin"]; fromBrowser {
		return fromWebPage
	}
	return nil
}

func hasKeys(application *host.Application) bool {
	return application != nil && len(application.Keys) > 0
}

func checkKey(r *http.Request, application *host.Application) *denial {
	_, secret, basic := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		secret = strings.TrimSpace(token)
	}
	if !application.Accepts(host.NewKey(secret)) {
		return needsKey
	}
	if site := r.Header.Get("Sec-Fetch-Site"); basic && (site == "cross-site" || site == "same-site") {
		return rememberedKey
	}
	return nil
}

func (h *Handler) deny(w http.ResponseWriter, r *http.Request, denied *denial) {
	if entry := h.refusals.Check(zap.WarnLevel, "access denied"); entry != nil {
		entry.Write(zap.String("client_ip", access.ClientIP(r)), zap.Int("status", denied.status), zap.String("cause", denied.cause))
	}
	if denied.status == http.StatusUnauthorized {
		// Basic is first because some SOAP clients read only one challenge.
		w.Header().Add("WWW-Authenticate", `Basic realm="ARCS", charset="UTF-8"`)
		w.Header().Add("WWW-Authenticate", `Bearer realm="ARCS"`)
	}
	protocol.Refuse(w, r, denied.status, denied.cause)
}
