package visitor

import (
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

// marker is the query parameter that shows that the cookie was just offered.
const marker = "arcs_cookie=1"

// originalTarget is the path and query as the client sent them, before any
// rewrite.
func originalTarget(r *http.Request) string {
	target, parsed := r.RequestURI, r.URL
	if original, ok := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request); ok {
		target, parsed = original.RequestURI, original.URL
	}
	if strings.HasPrefix(target, "/") {
		return target
	}
	// The request line had a whole URL, or no path.
	return "/" + strings.TrimPrefix(parsed.RequestURI(), "/")
}

func withMarker(target string) string {
	if strings.Contains(target, "?") {
		return target + "&" + marker
	}
	return target + "?" + marker
}

// withoutMarker undoes withMarker, byte for byte.
func withoutMarker(target string) (string, bool) {
	path, query, _ := strings.Cut(target, "?")
	if !strings.Contains(query, marker) {
		return target, false
	}
	parameters := strings.Split(query, "&")
	kept := slices.DeleteFunc(parameters, func(parameter string) bool { return parameter == marker })
	if len(kept) == 0 {
		return path, true
	}
	return path + "?" + strings.Join(kept, "&"), len(kept) < len(parameters)
}

// redirect does not use http.Redirect, which cleans the path.
func redirect(w http.ResponseWriter, target string) {
	// Browsers read //host and /\host as another site. A dot segment prevents
	// that, and vanishes when the client resolves it.
	if strings.HasPrefix(target, "//") || strings.HasPrefix(target, `/\`) {
		target = "/." + target
	}
	w.Header().Set("Location", target)
	reply.Own(w).WriteHeader(http.StatusTemporaryRedirect)
}
