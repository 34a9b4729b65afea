// Package gate is the arcs_gate handler, which lets a request through only
// while its user holds a seat.
package gate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/traffic"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/whoami"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
)

func init() {
	caddy.RegisterModule(new(Gate))
}

const (
	defaultThreshold = 10 * time.Minute
	defaultUser      = "{http.auth.user.id}"
	// maxInventedSeats bounds a gate whose clients can make up users or resources.
	maxInventedSeats = 250_000
	// maxGatePlaces leaves some of an application's places for its other gates and for programs.
	maxGatePlaces = 1_200_000
)

// The words that options take.
const (
	refuse  = "refuse"
	pass    = "pass"
	queue   = "queue"
	allow   = "allow"
	pageOff = "off"
)

// Gate limits how many users hold a resource at once. Traffic keeps a seat, and
// an idle holder loses it only when someone else needs it.
type Gate struct {
	// The requests that the gate applies to. Default: all that reach it. Unlike
	// a route's matchers, these also go by the request before it was rewritten.
	MatchRaw caddyhttp.RawMatcherSets `json:"match,omitempty" caddy:"namespace=http.matchers"`

	// The name of the pool of seats. It may have placeholders.
	Resource string `json:"resource"`

	// The number of seats, "unlimited", or a placeholder for either. 0 admits
	// nobody new.
	Capacity caddyhttp.WeakString `json:"capacity"`

	// The application that the resource belongs to. Default: "default".
	Application string `json:"application,omitempty"`

	// How long a holder may be idle before others can take the seat. 0 is
	// never. Default: 10m.
	Threshold *caddy.Duration `json:"threshold,omitempty"`

	// The placeholder that names the user. Default: {http.auth.user.id}.
	User string `json:"user,omitempty"`

	// Where to ask the app who is signed in, instead of User. They are tried in order.
	Whoami []whoami.Source `json:"whoami,omitempty"`

	// A regular expression for a reply to Whoami that means nobody. With it, a reply
	// that neither matches nor has a name is an error.
	Nobody string `json:"nobody,omitempty"`

	// The placeholder that names the group to which the ledger books the user's seat.
	Group string `json:"group,omitempty"`

	// Other capacities for certain hours.
	Schedule *Schedule `json:"schedule,omitempty"`

	// What happens to a request with no user: "refuse", or "pass", which lets it
	// through uncounted. Default: "pass" with Whoami, and otherwise "refuse".
	Anonymous string `json:"anonymous,omitempty"`

	// Whether to lower the letter case of the user and the resource.
	FoldCase bool `json:"fold_case,omitempty"`

	// Rewrites of the resource's name, which run in order, after FoldCase.
	Rename []Rename `json:"rename,omitempty"`

	// What a lock asks the app for, to learn whether a user may open the editor. It
	// takes placeholders. Default: the request's own URI.
	MayOpen string `json:"may_open,omitempty"`

	// A regular expression for the page with which the app refuses someone, if that has the status 200.
	Denied string `json:"denied,omitempty"`

	// Requests that need the seat, but neither take it, renew it nor queue.
	PassiveRaw caddyhttp.RawMatcherSets `json:"passive,omitempty" caddy:"namespace=http.matchers"`

	// Requests that sign out, and give up all the user's seats and places. They
	// need no seat, but without one they are cut down to what a sign-out needs.
	LogoutRaw caddyhttp.RawMatcherSets `json:"logout,omitempty" caddy:"namespace=http.matchers"`

	// Requests that give the seat up if the app answers below 400. At a lock they are
	// saves, which are refused if they are stale.
	ReleaseRaw caddyhttp.RawMatcherSets `json:"release,omitempty" caddy:"namespace=http.matchers"`

	// What happens to a newcomer when no seat is free: "queue", the default,
	// "refuse", or "allow", which passes it without a seat.
	WhenFull string `json:"when_full,omitempty"`

	// The user's rank in the queue, or a placeholder for it. Higher goes first.
	Priority caddyhttp.WeakString `json:"priority,omitempty"`

	// How long even a busy holder may keep the seat from those who queue.
	MaxHold *caddy.Duration `json:"max_hold,omitempty"`

	// Whether a refused user may displace the longest-idle holder.
	Takeover bool `json:"takeover,omitempty"`

	// Whether a refusal names the holders.
	ShowHolders bool `json:"show_holders,omitempty"`

	// The status of a refusal. Default: 429.
	Status int `json:"status,omitempty"`

	// A template file for the refusal's page, or "off" to raise a Caddy error instead.
	Page string `json:"page,omitempty"`

	// Whether newcomers pass without a seat while the store is failing.
	FailOpen bool `json:"fail_open,omitempty"`

	// "off" adds no script to the app's pages.
	Presence string `json:"presence,omitempty"`

	// What keeps a seat: "traffic", the default, or "input", under which the
	// requests that a page sends by itself are passive.
	Activity string `json:"activity,omitempty"`

	Waiting
	page.Brand

	app                                host.App
	user, resource, capacity, priority template
	match, passive, logout, release    caddyhttp.MatcherSets
	whoami                             *whoami.Client
	pages                              *page.Pages
	group                              template
	schedule                           *capacity.Schedule
	mayOpen                            template
	denied                             *regexp.Regexp
	grants                             grants
	// formFields are those that the gate's placeholders read.
	formFields []string
	// byVisitor says that the user or the resource comes from the visitor cookie.
	byVisitor bool
	// enter has what every request's command shares.
	enter arcs.Command
	// readsURL says that some placeholder of the gate may come from the URL.
	readsURL bool
	position routes.Position
	pathVars func() []pathVar
	log      *zap.Logger
	// scripting is nil under presence off.
	scripting *scripting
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
	if err := g.app.CheckRoutes(ctx); err != nil {
		return err
	}
	g.position = routes.Locate(ctx, g)
	g.pathVars = sync.OnceValue(func() []pathVar { return pathVarsAmong(g.position.Variables()) })
	application, err := g.app.Application(cmp.Or(g.Application, host.DefaultApplication))
	if err != nil {
		return err
	}
	g.enter.Application, g.enter.Limits = application.ID, application.Limits
	g.enter.Limits.GateSeats = g.maxSeats(cmp.Or(application.Limits.Users, rules.DefaultMaxUsers))
	g.enter.Limits.GatePlaces = maxGatePlaces
	g.log = host.NewThrottle(ctx.Logger().With(zap.String("application", application.ID)))

	declared := host.Gate{Application: application.ID, Resource: g.enter.Gate, OnePool: g.resource.constant(), Capacity: -1, Allows: g.WhenFull == allow}
	if g.capacity.constant() {
		declared.Capacity = g.enter.Capacity
	}
	declared.Schedule, declared.FoldsCase, declared.Anonymous = g.schedule, g.FoldCase, g.enter.Anonymous
	declared.ByInput = g.Activity == activityInput
	g.app.DeclareGate(declared)
	traffic.Provision(ctx)
	if err := g.provisionPresence(); err != nil {
		return err
	}

	if err := g.provisionWhoami(); err != nil {
		return err
	}
	if g.Page != pageOff {
		if g.pages, err = page.New(g.Page); err != nil {
			return err
		}
		if err := g.pages.SetBrand(g.Brand); err != nil {
			return err
		}
	}
	// Caddy clears a field that it has loaded, and OwnMatchers is asked at the first request.
	defer func(raw caddyhttp.RawMatcherSets) { g.MatchRaw = raw }(g.MatchRaw)
	return errors.Join(
		g.loadMatchers(ctx, "MatchRaw", g.MatchRaw, &g.match),
		g.loadMatchers(ctx, "PassiveRaw", g.PassiveRaw, &g.passive),
		g.loadMatchers(ctx, "LogoutRaw", g.LogoutRaw, &g.logout),
		g.loadMatchers(ctx, "ReleaseRaw", g.ReleaseRaw, &g.release),
	)
}

func (g *Gate) loadMatchers(ctx caddy.Context, field string, raw caddyhttp.RawMatcherSets, into *caddyhttp.MatcherSets) error {
	if len(raw) == 0 {
		return nil
	}
	loaded, err := ctx.LoadModule(g, field)
	if err != nil {
		return err
	}
	return into.FromInterface(loaded)
}

// maxSeats leaves room for the rest of the application when nothing else bounds
// what clients can take through this gate. 0 is no bound.
func (g *Gate) maxSeats(maxUsers int) int {
	switch {
	case g.resource.constant() && g.capacity.constant() && g.enter.Capacity != rules.Unlimited:
		return 0
	case g.byVisitor:
		return min(maxInventedSeats, (maxUsers+1)/2)
	case !g.resource.constant():
		return maxInventedSeats
	}
	return 0
}

// Cleanup frees the cache of the app's answers.
func (g *Gate) Cleanup() error {
	if g.whoami != nil {
		g.whoami.Close()
	}
	return nil
}

// compile checks and prepares the options that need nothing else in the config.
func (g *Gate) compile() (err error) {
	g.enter = arcs.Command{
		Op: arcs.Enter, Terms: rules.Terms{Gate: g.Resource, Threshold: seconds(g.Threshold, defaultThreshold), MaxHold: seconds(g.MaxHold, 0)}, Queue: cmp.Or(g.WhenFull, queue) == queue, Allow: g.WhenFull == allow,
	}
	if err := g.compileTemplates(); err != nil {
		return err
	}
	if g.enter.Policy, err = g.Waiting.compile(g.enter.Queue); err != nil {
		return err
	}
	if err := g.compileNaming(); err != nil {
		return err
	}
	if err := g.compileOperatorOptions(); err != nil {
		return err
	}
	if err := g.whoamiConfig().Check(); err != nil {
		return err
	}
	switch {
	case g.User != "" && len(g.Whoami) > 0:
		return errors.New("user and whoami both say who is asking: keep one")
	case g.enter.Threshold < 0:
		return errors.New("threshold is negative: give a duration such as 10m, or 0 for never")
	case g.enter.MaxHold < 0:
		return errors.New("max_hold is negative: give a duration such as 2h")
	case !slices.Contains([]string{"", refuse, pass}, g.Anonymous):
		return fmt.Errorf("anonymous is %q: write refuse or pass", g.Anonymous)
	case !slices.Contains([]string{"", queue, refuse, allow}, g.WhenFull):
		return fmt.Errorf("when_full is %q: write queue, refuse or allow", g.WhenFull)
	case g.Status != 0 && (g.Status < 400 || g.Status > 599):
		return fmt.Errorf("status is %d: give an error status from 400 to 599, such as 429 or 503", g.Status)
	}
	return g.checkPresence()
}

func (g *Gate) compileTemplates() (err error) {
	for _, option := range []struct {
		name, text string
		into       *template
	}{
		{"the resource", withEnvironment(g.Resource), &g.resource},
		{"the capacity", withEnvironment(string(g.Capacity)), &g.capacity},
		{"user", cmp.Or(g.User, defaultUser), &g.user},
		{"priority", cmp.Or(string(g.Priority), "0"), &g.priority},
	} {
		if *option.into, err = parseTemplate(option.text); err != nil {
			return fmt.Errorf("%s %w", option.name, err)
		}
		g.readsURL = g.readsURL || option.into.usesPath
	}
	if g.user.constant() {
		return fmt.Errorf("user %q would put everyone in one seat: give a placeholder, such as %s", g.User, defaultUser)
	}
	if g.resource.constant() {
		// The gate then goes by the very name of its pool.
		g.enter.Gate, _ = g.resource.name(nil, g.FoldCase)
	}
	g.byVisitor = g.user.reads(visitorKey) || g.resource.reads(visitorKey)
	if g.capacity.constant() {
		if g.enter.Capacity, err = parseCapacity(strings.TrimSpace(g.capacity.literals[0])); err != nil {
			return err
		}
	}
	if g.priority.constant() {
		g.enter.Priority, err = parsePriority(g.priority.literals[0])
	}
	return err
}

func seconds(given *caddy.Duration, otherwise time.Duration) float64 {
	if given != nil {
		return time.Duration(*given).Seconds()
	}
	return otherwise.Seconds()
}

func parseCapacity(text string) (int32, error) {
	if text == "unlimited" {
		return rules.Unlimited, nil
	}
	capacity, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the capacity is %.40q: it must be a whole number or unlimited", text)
	}
	return int32(min(capacity, math.MaxInt32)), nil
}

func parsePriority(text string) (int32, error) {
	priority, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("priority is %.40q: it must be a whole number, such as 1 or -1", text)
	}
	return int32(priority), nil
}

var (
	_ caddy.Provisioner           = (*Gate)(nil)
	_ caddy.CleanerUpper          = (*Gate)(nil)
	_ caddyhttp.MiddlewareHandler = (*Gate)(nil)
	_ routes.Reader               = (*Gate)(nil)
	_ routes.Gate                 = (*Gate)(nil)
)
