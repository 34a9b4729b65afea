package gate

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
)

// resourceOf names the resource, with every spelling of a path giving one result.
// Caddy's placeholders read the request's URLs and variables, so those are
// cleaned meanwhile.
func (g *Gate) resourceOf(r *http.Request, s *stack) (string, error) {
	if !g.resource.usesPath {
		return g.resource.name(s, g.FoldCase)
	}
	ctx := r.Context()
	original := ctx.Value(caddyhttp.OriginalRequestCtxKey).(http.Request).URL
	if isClean(r.URL) && isClean(original) {
		return g.resource.name(s, g.FoldCase)
	}

	copies := copiesOfPath(g.pathVars(), r, original, s.repl)
	defer restoreURL(r.URL, cleanURL(r.URL))
	defer restoreURL(original, cleanURL(original))
	for _, c := range copies {
		defer caddyhttp.SetVar(ctx, c.name, caddyhttp.GetVar(ctx, c.name))
		caddyhttp.SetVar(ctx, c.name, c.valueAt(c.source, r, s.repl, respell))
	}
	return g.resource.name(s, g.FoldCase)
}

// mayReadPath counts variables, and names of the operator's own, since map works
// out its outputs each time that they are read.
func mayReadPath(key string) bool {
	pathPrefixes := []string{"http.request.uri", "http.request.orig_uri", "http.vars.", capturePrefix}
	return slices.ContainsFunc(pathPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) ||
		!strings.HasPrefix(key, "http.") && !strings.HasPrefix(key, "arcs.")
}

const capturePrefix = "http.regexp."

// respell mends the values that cleaning the request's URLs does not reach.
func respell(key, value string) string {
	switch {
	case strings.HasPrefix(key, capturePrefix) && len(value) > 1:
		// path_regexp matches the cleaned path, but keeps a trailing slash.
		return strings.TrimSuffix(value, "/")
	case key == "http.request.orig_uri":
		if u, err := url.ParseRequestURI(value); err == nil {
			cleanURL(u)
			return u.RequestURI()
		}
	}
	return value
}

func isClean(u *url.URL) bool {
	return u.RawPath == "" && strings.HasPrefix(u.Path, "/") && path.Clean(u.Path) == u.Path
}

func cleanURL(u *url.URL) (before url.URL) {
	before = *u
	u.Path, u.RawPath = path.Clean("/"+u.Path), ""
	return before
}

func restoreURL(u *url.URL, before url.URL) { *u = before }

// pathVar is a line of a vars directive that may copy the path.
type pathVar struct{ name, text string }

func pathVarsAmong(lines []routes.Variable) (found []pathVar) {
	for _, line := range lines {
		if t, err := parseTemplate(line.Value); err == nil && t.usesPath {
			found = append(found, pathVar{line.Name, line.Value})
		}
	}
	return found
}

// valueAt is what the line would set if the request had the given URL.
func (v pathVar) valueAt(u *url.URL, r *http.Request, repl *caddy.Replacer, tidy func(key, value string) string) string {
	defer restoreURL(r.URL, *r.URL)
	*r.URL = *u
	// Only the function could cause an error.
	value, _ := repl.ReplaceFunc(v.text, func(key string, value any) (any, error) { return tidy(key, caddy.ToString(value)), nil })
	return value
}

// pathCopy is a variable that was set from one of the request's URLs.
type pathCopy struct {
	pathVar
	source *url.URL
}

// copiesOfPath finds the lines that gave variables their values, by working each
// out again. A line may have run before or after a rewrite.
func copiesOfPath(lines []pathVar, r *http.Request, original *url.URL, repl *caddy.Replacer) (copies []pathCopy) {
	asItIs := func(_, value string) string { return value }
	for _, line := range lines {
		value, set := caddyhttp.GetVar(r.Context(), line.name).(string)
		for _, u := range []*url.URL{original, r.URL} {
			if set && line.valueAt(u, r, repl, asItIs) == value {
				copies = append(copies, pathCopy{line, u})
				break
			}
		}
	}
	return copies
}
