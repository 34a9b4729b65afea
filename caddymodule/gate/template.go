package gate

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// template is an option's text, split at its placeholders once. It is filled in
// a single pass, so a client's text is never expanded.
type template struct {
	// literals surround the keys, so there is one more of them.
	literals, keys []string
	usesPath       bool
}

var placeholderPattern = regexp.MustCompile(`\{[^{}]+\}`)

// parseTemplate's error reads on from the name of the option.
func parseTemplate(text string) (template, error) {
	if err := arcs.CheckIdentifier(strings.TrimSpace(text)); err != nil {
		return template{}, err
	}
	t := template{literals: placeholderPattern.Split(text, -1)}
	if strings.ContainsAny(strings.Join(t.literals, ""), "{}") {
		return template{}, fmt.Errorf("%q has a stray brace: write a placeholder as {name}", text)
	}
	for _, placeholder := range placeholderPattern.FindAllString(text, -1) {
		key := strings.Trim(placeholder, "{}")
		t.keys = append(t.keys, key)
		t.usesPath = t.usesPath || mayReadPath(key)
	}
	return t, nil
}

// mayReadPath counts names of the operator's own, since map works out its outputs
// each time that they are read.
func mayReadPath(key string) bool {
	return strings.HasPrefix(key, "http.request.uri") || strings.HasPrefix(key, "http.request.orig_uri") ||
		!strings.HasPrefix(key, "http.") && !strings.HasPrefix(key, "arcs.")
}

func (t *template) constant() bool { return len(t.keys) == 0 }

// emptyPlaceholder is the error of a placeholder with no value.
type emptyPlaceholder struct {
	key   string
	known bool
}

func (e emptyPlaceholder) Error() string { return "needs {" + e.key + "}, which is empty" }

// fill fails if any placeholder is empty, since all such requests would
// otherwise share one name.
func (t *template) fill(repl *caddy.Replacer) (string, error) {
	text := t.literals[0]
	for i, key := range t.keys {
		value, known := repl.GetString(key)
		if strings.HasPrefix(key, "http.regexp.") && len(value) > 1 {
			// path_regexp matches the cleaned path, but keeps a trailing slash.
			value = strings.TrimSuffix(value, "/")
		}
		if strings.TrimSpace(value) == "" {
			return "", emptyPlaceholder{key, known}
		}
		text += value + t.literals[i+1]
	}
	// The API drops the space around a name, and must be able to name this one.
	return strings.TrimSpace(text), nil
}

// name fills the template to give a user or a resource.
func (t *template) name(repl *caddy.Replacer, foldCase bool) (string, error) {
	text, err := t.fill(repl)
	if err != nil {
		return "", err
	}
	return identifier(text, foldCase)
}

func identifier(text string, foldCase bool) (string, error) {
	if err := arcs.CheckIdentifier(text); err != nil || !foldCase {
		return text, err
	}
	// A few letters take more bytes in lower case.
	text = strings.ToLower(text)
	return text, arcs.CheckIdentifier(text)
}

// nameByCleanPath is name, with every spelling of a path giving one result.
// Caddy's placeholders read the request's URLs, so those are cleaned meanwhile.
func (t *template) nameByCleanPath(r *http.Request, repl *caddy.Replacer, foldCase bool) (string, error) {
	if t.usesPath {
		defer restoreURL(r.URL, cleanURL(r.URL))
		if original, ok := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request); ok {
			defer restoreURL(original.URL, cleanURL(original.URL))
		}
	}
	return t.name(repl, foldCase)
}

func cleanURL(u *url.URL) (before url.URL) {
	before = *u
	if !strings.HasPrefix(u.Path, "/") {
		u.Path = "/" + u.Path
	}
	u.Path, u.RawPath = path.Clean(u.Path), ""
	return before
}

func restoreURL(u *url.URL, before url.URL) { *u = before }
