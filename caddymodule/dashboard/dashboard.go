// Package dashboard is the arcs_dashboard handler, where operators see and
// manage seats.
package dashboard

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/access"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
	"github.com/caddy-arcs/caddy-arcs/protocol/pace"
)

func init() {
	caddy.RegisterModule(new(Handler))
}

// Handler serves the dashboard. It answers every request that it is given, and
// never reads the path, so it works wherever it is mounted. With neither option,
// it answers only direct loopback clients. With both, both must pass.
type Handler struct {
	// The clients that may use it: addresses, CIDR ranges or private_ranges,
	// judged by Caddy's client IP.
	Allow []string `json:"allow,omitempty"`

	// The users who may use it. They take placeholders such as {env.ADMIN}.
	Admins []string `json:"admins,omitempty"`

	// The placeholder that names the user. Default: {http.auth.user.id}.
	User string `json:"user,omitempty"`

	app               host.App
	policy            access.Policy
	position          routes.Position
	admins            []string
	actions, refusals *zap.Logger
}

// CaddyModule returns the Caddy module information.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.arcs_dashboard", New: func() caddy.Module { return new(Handler) }}
}

// Provision connects the handler to the arcs app.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	h.refusals = host.NewThrottle(ctx.Logger())
	if err := checkUser(h.User); err != nil {
		return err
	}
	if h.admins, err = expandAdmins(h.Admins); err != nil {
		return err
	}
	if h.policy, err = access.NewPolicy(h.Allow); err != nil {
		return err
	}
	if h.app, err = host.Load(ctx); err != nil {
		return err
	}
	// Actions go to the app's log, so that one log has all that operators do.
	h.actions = ctx.Logger(h.app.(caddy.Module)).With(zap.String("via", "dashboard"))
	h.position = routes.Locate(ctx, h)
	return h.app.CheckRoutes(ctx)
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	if err := reply.RefuseInclude(r); err != nil {
		return err
	}
	w = reply.Own(w)
	header := w.Header()
	header.Set("Content-Security-Policy", basePolicy)
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Frame-Options", "DENY")
	if err := h.authorize(r); err != nil {
		h.deny(w, r, err)
	} else if err := h.serve(&pace.Writer{ResponseWriter: w}, r); err != nil {
		writeJSON(w, statusOf(err), failure{err.Error()})
	}
	return nil
}

// Ungated implements routes.Ungated.
func (*Handler) Ungated() {}

var (
	errBadRequest = errors.New("bad request")
	errMethod     = errors.New("the dashboard takes only GET, HEAD and POST")
)

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) error {
	if r.Method == http.MethodPost {
		return h.act(w, r)
	} else if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD, POST")
		return errMethod
	}
	switch data := r.URL.Query().Get("data"); data {
	case "":
		writePage(w)
		return nil
	case "live":
		return h.serveLive(w, r)
	case "search":
		return h.serveSearch(w, r)
	case "found":
		return h.serveFound(w, r)
	case "why":
		return h.serveWhy(w, r)
	case "ledger":
		return h.serveLedger(w, r)
	case "ledger-csv":
		return h.serveLedgerCSV(w, r)
	case "saved":
		return h.serveSaved(w, r)
	case "state":
		return h.serveState(w, r)
	case "history":
		return h.serveHistory(w, r)
	case "csv":
		return h.serveCSV(w, r)
	default:
		return fmt.Errorf("%w: data is %.100q, not live, search, found, why, saved, state, history, csv, ledger or ledger-csv", errBadRequest, data)
	}
}

type failure struct {
	Error string `json:"error"`
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, errBadRequest), errors.Is(err, manage.ErrBadName), errors.Is(err, manage.ErrBadValue):
		return http.StatusBadRequest
	case errors.Is(err, rules.ErrNotAsShown), errors.Is(err, rules.ErrLimit):
		return http.StatusConflict
	case errors.Is(err, manage.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, errMethod):
		return http.StatusMethodNotAllowed
	}
	return http.StatusServiceUnavailable
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Only a client that has left makes it fail.
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
	_ routes.Reader               = (*Handler)(nil)
	_ routes.Ungated              = (*Handler)(nil)
)
