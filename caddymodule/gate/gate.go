// Package gate is the arcs_gate handler, which lets a request through only
// while its user holds a seat.
package gate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func init() {
	caddy.RegisterModule(new(Gate))
}

const (
	defaultThreshold = 10 * time.Minute
	defaultUser      = "{http.auth.user.id}"
)

// Gate limits how many users hold a resource at once. Traffic keeps a seat, and
// an idle holder loses it only when someone else needs it.
type Gate struct {
	// The name of the pool of seats. It may have placeholders.
	Resource string `json:"resource"`

	// The number of seats, or "unlimited". 0 admits nobody new.
	Capacity caddyhttp.WeakString `json:"capacity"`

	// The application that the resource belongs to. Default: "default".
	Application string `json:"application,omitempty"`

	// How long a holder may be idle before others can take the seat. 0 is
	// never. Default: 10m.
	Threshold *caddy.Duration `json:"threshold,omitempty"`

	// The placeholder that names the user. Default: {http.auth.user.id}.
	User string `json:"user,omitempty"`

	// What happens to a request with no user: "refuse", the default, or "pass",
	// which lets it through uncounted.
	Anonymous string `json:"anonymous,omitempty"`

	// Whether to lower the letter case of the user and the resource.
	FoldCase bool `json:"fold_case,omitempty"`

	// What happens to a newcomer when no seat is free: "refuse".
	WhenFull string `json:"when_full,omitempty"`

	// The status of a refusal. Default: 429.
	Status int `json:"status,omitempty"`

	app            host.App
	user, resource template
	// enter has what every request's command shares.
	enter arcs.Command
	log   *zap.Logger
}

// CaddyModule returns the Caddy module information.
func (*Gate) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.arcs_gate", New: func() caddy.Module { return new(Gate) }}
}

// Provision checks the options and connects the gate to the arcs app.
func (g *Gate) Provision(ctx caddy.Context) (err error) {
	if err := g.compile(); err != nil {
		return err
	}
	if g.app, err = host.Load(ctx); err != nil {
		return err
	}
	application, err := g.app.Application(cmp.Or(g.Application, host.DefaultApplication))
	if err != nil {
		return err
	}
	g.enter.Application, g.enter.Limits = application.ID, application.Limits
	g.log = host.NewThrottle(ctx.Logger().With(zap.String("application", application.ID)))
	return nil
}

// compile checks and prepares the options that need nothing else in the config.
func (g *Gate) compile() (err error) {
	if g.resource, err = parseTemplate(g.Resource); err != nil {
		return fmt.Errorf("the resource %w", err)
	}
	if g.user, err = parseTemplate(cmp.Or(g.User, defaultUser)); err != nil {
		return fmt.Errorf("user %w", err)
	}
	if g.user.constant() {
		return fmt.Errorf("user %q would put everyone in one seat: give a placeholder, such as %s", g.User, defaultUser)
	}
	g.enter = arcs.Command{Op: arcs.Enter, Threshold: defaultThreshold.Seconds()}
	if g.enter.Capacity, err = parseCapacity(string(g.Capacity)); err != nil {
		return err
	}
	if g.Threshold != nil {
		g.enter.Threshold = time.Duration(*g.Threshold).Seconds()
	}
	switch {
	case g.enter.Threshold < 0:
		return errors.New("threshold is negative: give a duration such as 10m, or 0 for never")
	case g.Anonymous != "" && g.Anonymous != "refuse" && g.Anonymous != "pass":
		return fmt.Errorf("anonymous is %q: write refuse or pass", g.Anonymous)
	case g.WhenFull != "" && g.WhenFull != "refuse":
		return fmt.Errorf("when_full is %q: write refuse", g.WhenFull)
	case g.Status != 0 && (g.Status < 400 || g.Status > 599):
		return fmt.Errorf("status is %d: give an error status from 400 to 599, such as 429 or 503", g.Status)
	}
	return nil
}

func parseCapacity(text string) (int32, error) {
	if text == "unlimited" {
		return arcs.Unlimited, nil
	}
	capacity, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the capacity is %.40q: write a whole number or unlimited", text)
	}
	return int32(min(capacity, math.MaxInt32)), nil
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	repl := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	enter := g.enter
	var err error
	enter.User, err = g.user.name(repl, g.FoldCase)
	if empty, anonymous := errors.AsType[emptyPlaceholder](err); anonymous {
		if g.Anonymous == "pass" {
			return next.ServeHTTP(w, r)
		}
		return g.refuseAnonymous(w, empty)
	} else if err != nil {
		return reply(w, http.StatusBadRequest, "The user's name "+err.Error()+".")
	}
	if enter.Resource, err = g.resource.nameByCleanPath(r, repl, g.FoldCase); err != nil {
		return reply(w, http.StatusBadRequest, "The resource's name "+err.Error()+".")
	}
	repl.Set("arcs.user", enter.User)
	repl.Set("arcs.resource", enter.Resource)
	repl.Delete("arcs.seat")
	repl.Delete("arcs.fence")

	engine, err := g.app.Engine(r.Context())
	if err != nil {
		return refuseUnavailable(w)
	}
	hold, result, err := engine.Enter(&enter)
	switch {
	case err != nil:
		return refuseUnavailable(w)
	case hold == nil:
		return g.refuseFull(w, &enter, result)
	}
	defer hold.Leave()
	repl.Set("arcs.seat", hold.Seat)
	repl.Set("arcs.fence", hold.Fence)
	return next.ServeHTTP(w, r)
}

var (
	_ caddy.Provisioner           = (*Gate)(nil)
	_ caddyhttp.MiddlewareHandler = (*Gate)(nil)
)
