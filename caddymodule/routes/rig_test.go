package routes_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/standard" // registers Caddy's directives
	_ "github.com/caddyserver/caddy/v2/modules/logging"            // registers the file output

	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
)

func init() {
	caddy.RegisterModule(new(gate))
	caddy.RegisterModule(new(api))
	httpcaddyfile.RegisterHandlerDirective("gate", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		h.Next()
		g := new(gate)
		h.Args(&g.Name, &g.Text)
		if h.NextBlock(0) {
			return g, json.Unmarshal([]byte(h.Val()), &g.Match)
		}
		return g, nil
	})
	httpcaddyfile.RegisterHandlerDirective("api", func(httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) { return new(api), nil })
	httpcaddyfile.RegisterDirectiveOrder("gate", httpcaddyfile.After, "encode")
	httpcaddyfile.RegisterDirectiveOrder("api", httpcaddyfile.After, "request_header")
}

// gate is the directive `gate <name> [<text that it reads>]`, whose block may hold
// its own matchers as JSON. The first one that a request meets answers it
// with the result of the test's question.
type gate struct {
	Name, Text string
	Match      caddyhttp.RawMatcherSets
	position   routes.Position
}

type question func(g *gate, w http.ResponseWriter, r *http.Request) any

// asking is the question of the request that is being served. The tests do not run in parallel.
var asking question

func (*gate) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.gate", New: func() caddy.Module { return new(gate) }}
}

func (g *gate) Provision(ctx caddy.Context) error {
	g.position = routes.Locate(ctx, g)
	// With a Checker each, the routes are checked at every stage of being loaded.
	return new(routes.Checker).Check(ctx)
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	_, err := fmt.Fprint(w, asking(g, w, r))
	return err
}

func (g *gate) String() string                        { return g.Name }
func (g *gate) Reads() []routes.Reading               { return []routes.Reading{{Text: g.Text}} }
func (g *gate) OwnMatchers() caddyhttp.RawMatcherSets { return g.Match }

type api struct{}

func (*api) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.api", New: func() caddy.Module { return new(api) }}
}

func (*api) ServeHTTP(http.ResponseWriter, *http.Request, caddyhttp.Handler) error { return nil }
func (*api) Ungated()                                                              {}

// load provisions a site, after any named routes, without listening.
func load(t *testing.T, named, site string) (*caddyhttp.Server, error) {
	t.Helper()
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	// Tests write a site on one line, with a bar for each line break.
	caddyfile := strings.ReplaceAll(named+"|:80 {|"+site+"|}", "|", "\n")
	adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(caddyfile), nil)
	var config caddy.Config
	if err != nil || json.Unmarshal(adapted, &config) != nil {
		t.Fatalf("%s: %v", site, err)
	}
	ctx, err := caddy.ProvisionContext(&config)
	if err != nil {
		return nil, err
	}
	app, err := ctx.App("http")
	return app.(*caddyhttp.App).Servers["srv0"], err
}

// warningsOf returns what the gates of a site that must load have logged.
func warningsOf(t *testing.T, site string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "log")
	if _, err := load(t, "{|log {|output file "+file+"|include http.handlers.gate|}|}", site); err != nil {
		t.Errorf("%s\ngave %v", site, err)
	}
	logged, _ := os.ReadFile(file) // Caddy makes the file at the first line.
	return string(logged)
}

// answer is the result that a gate of the site must give for a target.
type answer struct{ named, site, target, want string }

func expectAnswers(t *testing.T, ask question, answers []answer) {
	t.Helper()
	asking = ask
	for _, a := range answers {
		server, err := load(t, a.named, a.site)
		if err != nil {
			t.Fatalf("%s: %v", a.site, err)
		}
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, a.target, nil))
		if got := reply.Body.String(); got != a.want {
			t.Errorf("%s\nat %s: got %q, want %q", a.site, a.target, got, a.want)
		}
	}
}
