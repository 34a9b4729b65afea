// Package api is the arcs_api handler, which serves the ARCS lease API.
package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/access"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
	"github.com/caddy-arcs/caddy-arcs/protocol"
	"github.com/caddy-arcs/caddy-arcs/protocol/stream"
)

// The pages below an application's URL.
const (
	eventsPage  = "events"
	openAPIPage = "openapi.json"
)

func init() {
	caddy.RegisterModule(new(Handler))
}

// Handler serves the ARCS API of each application at /<ApplicationID>. It
// answers every request that it is given.
type Handler struct {
	// The clients that may call: addresses, CIDR ranges or private_ranges,
	// judged by Caddy's client IP. Without it, an application with an API key
	// answers any address, and the others only direct loopback clients.
	Allow []string `json:"allow,omitempty"`

	app    host.App
	policy access.Policy
	// anyKeys is whether some application has an API key.
	anyKeys  bool
	refusals *zap.Logger
}

// CaddyModule returns the Caddy module information.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.arcs_api", New: func() caddy.Module { return new(Handler) }}
}

// Provision connects the handler to the arcs app.
func (h *Handler) Provision(ctx caddy.Context) error {
	app, err := host.Load(ctx)
	if err != nil {
		return err
	}
	return h.connect(app, ctx.Logger())
}

func (h *Handler) connect(app host.App, logger *zap.Logger) (err error) {
	h.app = app
	h.anyKeys = slices.ContainsFunc(app.Applications(), hasKeys)
	h.refusals = host.NewThrottle(logger)
	h.policy, err = access.NewPolicy(h.Allow)
	return err
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	if err := reply.RefuseInclude(r); err != nil {
		return err
	}
	w = reply.Own(w)
	application, page, unknown := h.find(r.URL.Path)
	// Access comes first, so that only those who have it learn what exists.
	if denied := h.authorize(r, application); denied != nil {
		h.deny(w, r, denied)
		return nil
	}
	if unknown != nil {
		protocol.Refuse(w, r, http.StatusNotFound, unknown.Error())
		return nil
	}
	if page != "" && r.Method != http.MethodGet && (r.Method != http.MethodHead || page == eventsPage) {
		w.Header().Set("Allow", http.MethodGet)
		protocol.Refuse(w, r, http.StatusMethodNotAllowed, page+" is read with GET")
		return nil
	}
	if page == openAPIPage {
		address := strings.TrimRight(publicURL(r), "/")
		protocol.ServeOpenAPI(w, address[:strings.LastIndexByte(address, '/')])
		return nil
	}
	leases, err := h.app.Node(r.Context())
	if err != nil {
		protocol.Refuse(w, r, http.StatusServiceUnavailable, err.Error())
		return nil
	}
	if page == eventsPage {
		reply.LiftTimeouts(w)
		stream.Serve(w, r, leases, application.ID, h.app.Running())
		return nil
	}
	endpoint := protocol.Endpoint{
		Service: leases.Calls, Application: application.ID, Limits: application.Limits, Callbacks: application, Waiting: h.waiting,
	}
	endpoint.Serve(w, r, func() string { return publicURL(r) })
	return nil
}

// Ungated implements routes.Ungated.
func (*Handler) Ungated() {}

// find reads a path. page is empty for the application's own URL.
func (h *Handler) find(path string) (application *host.Application, page string, err error) {
	id, page, _ := strings.Cut(strings.Trim(path, "/"), "/")
	page = strings.ToLower(page)
	if id == "" || page != "" && page != eventsPage && page != openAPIPage {
		return nil, "", fmt.Errorf("the path %.100q is not /<ApplicationID>: to serve the API under a prefix, put arcs_api in handle_path", path)
	}
	application, err = h.app.Application(id)
	return application, page, err
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
