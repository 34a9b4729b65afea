package routes_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
)

func TestEndsUngated(t *testing.T) {
	const mounted = "gate a|handle_path /api/* {|api|}|respond app"
	expectAnswers(t, func(g *gate, _ http.ResponseWriter, r *http.Request) any { return g.position.EndsUngated(r) }, []answer{
		{site: mounted, target: "/api/x", want: "true"},
		{site: mounted, target: "/x", want: "false"},
		{site: "gate a|gate b|encode gzip|handle /api {|header @x A b|@x query x=1|api|}", target: "/api?x=1", want: "true"},
		{site: "gate a|handle_path /api/* {|api /only|respond app|}", target: "/api/other", want: "false"},
		{site: "gate a|route {|respond /api/page app|api|}", target: "/api/page", want: "false"},
		// The rewrite takes the request away from the API.
		{site: "gate a|route {|rewrite /api /app|api /api|respond app|}", target: "/api", want: "false"},
		// Caddy skips a handle once the request has entered another.
		{site: "route {|handle /api {|header A b|}|gate a|handle {|api|}|respond app|}", target: "/api", want: "false"},
		{site: "route {|handle /api {|header A b|}|gate a|handle {|api|}|respond app|}", target: "/other", want: "true"},
	})
}

func TestFollow(t *testing.T) {
	const shared = "&(front) {|gate front|}"
	const twoWays = "handle /x {|route {|invoke front|gate x|}|}|handle {|route {|invoke front|gate other|}|}"
	expectAnswers(t, func(g *gate, w http.ResponseWriter, r *http.Request) any {
		var met []string
		_, err := g.position.Follow(w, r, func(later routes.Gate, r *http.Request) bool {
			met = append(met, fmt.Sprint(later, " at ", r.URL.Path))
			return true
		})
		return fmt.Sprint(met, err)
	}, []answer{
		{site: "gate a|handle_path /x/* {|gate b|}|handle {|gate c|}|route {|gate d|}", target: "/x/y", want: "[b at /y d at /y] <nil>"},
		{site: "gate a|route {|respond /x app|gate b|}", target: "/x", want: "[] <nil>"},
		{site: "gate a|route {|respond /x app|gate b|}", target: "/y", want: "[b at /y] <nil>"},
		{named: shared, site: twoWays, target: "/x", want: "[x at /x] <nil>"},
		{named: shared, site: twoWays, target: "/y", want: "[other at /y] <nil>"},
		{named: "&(loop) {|gate b|invoke loop|}", site: "gate a|invoke loop", target: "/", want: "[b at /] <nil>"},
	})
}

func TestReaches(t *testing.T) {
	expectAnswers(t, func(g *gate, _ http.ResponseWriter, r *http.Request) any {
		missed := func(later routes.Gate) bool { return !g.position.Reaches(r, later) }
		return slices.DeleteFunc(slices.Clone(g.position.LaterGates(r)), missed)
	}, []answer{
		{site: "gate a|handle /x {|gate b|}|handle {|gate c|}", target: "/x", want: "[b]"},
		{site: "gate a|route {|gate b|rewrite * /y|gate c|}", target: "/x", want: "[b]"},
	})
}

func TestAsMatched(t *testing.T) {
	editor := caddyhttp.MatcherSets{{&caddyhttp.MatchPath{"/edit/*"}}}
	expectAnswers(t, func(g *gate, _ http.ResponseWriter, r *http.Request) any {
		repl, read := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer), ""
		matched, _ := g.position.Match(r, editor)
		_ = g.position.AsMatched(r, editor, func() error {
			read = repl.ReplaceAll("{http.request.uri}", "")
			return nil
		})
		return fmt.Sprint(matched, " ", read, " then ", r.URL.RequestURI(), repl.ReplaceAll(" {http.regexp.1}", ""))
	}, []answer{
		{site: "gate a", target: "/edit/a", want: "true /edit/a then /edit/a "},
		{site: "rewrite * /app.php?p={path}|gate a", target: "/edit/a", want: "true /edit/a?p=%2Fedit%2Fa then /app.php?p=%2Fedit%2Fa "},
		{site: "rewrite * /app.php|gate a", target: "/view/a", want: "false /app.php then /app.php "},
		{site: "rewrite /edit/home /edit/index|gate a", target: "/edit/home", want: "true /edit/index then /edit/index "},
		{site: "handle_path /wiki/* {|uri replace edit change|gate a|}", target: "/wiki/edit/a", want: "true /edit/a then /change/a "},
		// Doing the first rewrite again must not bring back what its matcher captured.
		{
			site:   "@old path_regexp ^/e/(.+)|rewrite @old /edit/{re.1}|@new path_regexp ^/(edit)|route @new {|uri strip_prefix /edit|gate a|}",
			target: "/e/a", want: "true /edit/a then /a edit",
		},
	})
}

func TestVariables(t *testing.T) {
	expectAnswers(t, func(g *gate, _ http.ResponseWriter, _ *http.Request) any { return g.position.Variables() }, []answer{
		{site: "vars a 1|handle /x {|vars b 2|}|handle {|vars c 3|gate a|route {|vars d 4|}|}", target: "/", want: "[{a 1} {c 3}]"},
		{site: "vars a 1|error 500|handle_errors {|gate a|}", target: "/", want: "[{a 1}]"},
	})
}
