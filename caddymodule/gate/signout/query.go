package signout

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// baseName is the part of a parameter's name that every app agrees on. PHP, for
// one, reads both " do" and "do[save]" as do.
var baseName = regexp.MustCompile(`[\pL\pN_-]+`)

// PlainQuery keeps only the first parameter of each name. A matcher accepts any
// of a repeated parameter's values, while the app may go by another.
func PlainQuery(query string) string {
	var kept []string
	seen := map[string]bool{}
	for parameter := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(parameter, "=")
		name, err := url.QueryUnescape(name)
		name = strings.ToLower(baseName.FindString(name))
		// Some apps take a semicolon for the start of another parameter.
		if err == nil && !seen[name] && !strings.Contains(parameter, ";") {
			kept, seen[name] = append(kept, parameter), true
		}
	}
	return strings.Join(kept, "&")
}

// methodOverride is how a field, a parameter or a header asks the app to take the
// request for one with another method. PHP reads .method as _method.
var methodOverride = regexp.MustCompile(`(?i)^(\s*[._[]|x[-_])(http[-_]?)?method([-_]override)?\b`)

// PlainQueryWithoutMethod is PlainQuery, less any parameter that overrides the method.
func PlainQueryWithoutMethod(query string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(PlainQuery(query), "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		name, _ = url.QueryUnescape(name) // PlainQuery has dropped a name that cannot be read.
		return methodOverride.MatchString(name)
	}), "&")
}

// EditQuery changes the request's query, and also the one from before any rewrite,
// which matchers and FastCGI apps read too. It changes them in place, since
// Caddy's placeholders would not see a copy.
func EditQuery(r *http.Request, edit func(query string) string) (undo func()) {
	original := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request).URL
	query, originalQuery := r.URL.RawQuery, original.RawQuery
	r.URL.RawQuery, original.RawQuery = edit(query), edit(originalQuery)
	return func() { r.URL.RawQuery, original.RawQuery = query, originalQuery }
}
