package visitor

import (
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

// Target is the path and query as the client sent them, before any rewrite.
func Target(r *http.Request) string {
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

// WithParameter adds one of our parameters to a target. The value is already escaped.
func WithParameter(target, name, value string) string {
	if strings.Contains(target, "?") {
		return target + "&" + name + "=" + value
	}
	return target + "?" + name + "=" + value
}

// TakeParameter undoes WithParameter, byte for byte.
func TakeParameter(target, name string) (rest, value string, found bool) {
	path, query, _ := strings.Cut(target, "?")
	if !strings.Contains(query, name) {
		return target, "", false
	}
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		text, ours := strings.CutPrefix(parameter, name+"=")
		if ours {
			value, found = text, true
		}
		return ours
	})
	if len(kept) == 0 {
		return path, value, found
	}
	return path + "?" + strings.Join(kept, "&"), value, found
}

// DropParameter keeps one of our parameters from the app.
func DropParameter(r *http.Request, name string) {
	query, _, _ := TakeParameter("?"+r.URL.RawQuery, name)
	r.URL.RawQuery = strings.TrimPrefix(query, "?")
	r.RequestURI, _, _ = TakeParameter(r.RequestURI, name)
}

// Link makes a target safe to send a browser to. Browsers read //host and /\host as another
// site. A dot segment prevents that, and vanishes when the client resolves it.
func Link(target string) string {
	if strings.HasPrefix(target, "//") || strings.HasPrefix(target, `/\`) {
		return "/." + target
	}
	return target
}

// Redirect does not use http.Redirect, which cleans the path.
func Redirect(w http.ResponseWriter, target string, status int) {
	w.Header().Set("Location", Link(target))
	reply.Own(w).WriteHeader(status)
}
