// Package admin serves the routes under /arcs/ on Caddy's admin endpoint.
package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs/backup"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
	"github.com/caddy-arcs/caddy-arcs/protocol/pace"
)

// Prefix begins the path of every route.
const Prefix = "/arcs/"

// RouteHeader names the route in its reply, so that a client which was given a
// site's address cannot take the site's 200 for success.
const RouteHeader = "Arcs-Route"

func init() {
	caddy.RegisterModule(Router{})
}

// Router lets operators see and manage leases through the admin endpoint. It
// has no state, since Caddy keeps it even when its config fails to load.
type Router struct{}

// CaddyModule returns the Caddy module information.
func (Router) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api.arcs", New: func() caddy.Module { return Router{} }}
}

// Routes implements caddy.AdminRouter.
func (Router) Routes() []caddy.AdminRoute {
	return []caddy.AdminRoute{{Pattern: Prefix, Handler: caddy.AdminHandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		return asAPIError(serve(w, r))
	})}}
}

type route struct {
	method string
	// parameters are those of the query, besides application.
	parameters []string
	serve      func(http.ResponseWriter, *request) error
}

var routes = map[string]route{
	"status":  {http.MethodGet, []string{"user", "resource", "job", "pools", "limit", "skip"}, serveStatus},
	"usage":   {http.MethodGet, []string{"resource", "since", "step", "format", "by"}, serveUsage},
	"why":     {http.MethodGet, []string{"user"}, serveWhy},
	"saved":   {http.MethodGet, []string{"prefix", "after", "limit"}, serveSaved},
	"state":   {http.MethodGet, []string{"resource", "savepoint", "operator"}, serveState},
	"export":  {http.MethodGet, []string{"operator"}, inTurn(serveExport)},
	"end":     {http.MethodPost, []string{"user", "operator"}, serveEnd},
	"release": {http.MethodPost, []string{"user", "resource", "operator"}, serveRelease},
	"delete":  {http.MethodPost, []string{"resource", "operator"}, serveDelete},
	"discard": {http.MethodPost, []string{"job", "operator"}, serveDiscard},
	"set":     {http.MethodPost, []string{"resource", "capacity", "for", "operator"}, serveOrder("set")},
	"pause":   {http.MethodPost, []string{"resource", "for", "message", "operator"}, serveOrder("pause")},
	"reset":   {http.MethodPost, []string{"resource", "operator"}, serveOrder("reset")},
	"ban":     {http.MethodPost, []string{"user", "for", "operator"}, serveOrder("ban")},
	"unban":   {http.MethodPost, []string{"user", "operator"}, serveOrder("unban")},
	"import":  {http.MethodPost, []string{"operator"}, inTurn(serveImport)},
}

func serve(w http.ResponseWriter, r *http.Request) error {
	name := strings.TrimPrefix(r.URL.Path, Prefix)
	route, known := routes[name]
	if !known {
		return failf(http.StatusNotFound, "no such route: %s has %s", Prefix, strings.Join(slices.Sorted(maps.Keys(routes)), ", "))
	}
	if r.Method != route.method {
		w.Header().Set("Allow", route.method)
		return failf(http.StatusMethodNotAllowed, "%s takes %s", r.URL.Path, route.method)
	}
	query, err := route.readQuery(r.URL.RawQuery)
	if err != nil {
		return err
	}
	request, err := newRequest(r, query)
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set(RouteHeader, name)
	return route.serve(&pace.Writer{ResponseWriter: w}, request)
}

// readQuery is strict, since a slip would otherwise act on the default application.
func (r route) readQuery(raw string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, failf(http.StatusBadRequest, "the query is malformed: %w", err)
	}
	for name, values := range query {
		values[0] = strings.TrimSpace(values[0])
		switch {
		case name != "application" && !slices.Contains(r.parameters, name):
			return nil, failf(http.StatusBadRequest, "unknown parameter %.40q: this route takes application, %s", name, strings.Join(r.parameters, ", "))
		case len(values) > 1:
			return nil, failf(http.StatusBadRequest, "the %s is given twice", name)
		case values[0] == "":
			return nil, failf(http.StatusBadRequest, "the %s is empty", name)
		}
	}
	return query, nil
}

func failf(status int, format string, args ...any) error {
	return caddy.APIError{HTTPStatus: status, Err: fmt.Errorf(format, args...)}
}

func asAPIError(err error) error {
	if _, decided := errors.AsType[caddy.APIError](err); decided || err == nil {
		return err
	}
	status := http.StatusInternalServerError
	switch {
	case errors.Is(err, manage.ErrBadName), errors.Is(err, manage.ErrBadValue), errors.Is(err, backup.ErrBadExport):
		status = http.StatusBadRequest
	case errors.Is(err, manage.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, engine.ErrNotEmpty), errors.Is(err, engine.ErrInterrupted), errors.Is(err, rules.ErrLimit):
		status = http.StatusConflict
	case errors.Is(err, engine.ErrUnavailable), errors.Is(err, engine.ErrClosed), errors.Is(err, engine.ErrBusy), errors.Is(err, host.ErrNotStarted):
		status = http.StatusServiceUnavailable
	}
	return caddy.APIError{HTTPStatus: status, Err: err}
}

// Reply is the body of any route that answers with one JSON object.
type Reply interface {
	Status | Forced | Ordered | Ledgers | Imported | SavedList | manage.State | manage.Why
}

// writeJSON writes one line that is safe to show in a terminal.
func writeJSON[T Reply | manage.Usage](w io.Writer, value T) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintln(w, manage.Visible(string(data)))
	}
	return err
}

func reply[T Reply](w http.ResponseWriter, value T) error {
	w.Header().Set("Content-Type", "application/json")
	return writeJSON(w, value)
}

var _ caddy.AdminRouter = Router{}
