package editor

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs/edits"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

// The gate cannot add a field to the app's form, or a header to its requests. So a page sets
// a cookie just before it sends a save. Each cookie's name ends in a hash of the resource.
const (
	cookiePrefix = "arcs_edit_"
	// pageKind has the version that the page opened, and the page's number.
	pageKind = "p"
	// overwriteKind has the number of the save that the user has chosen to overwrite.
	overwriteKind    = "o"
	overwriteSeconds = 300
	cookiesVar       = "arcs.editor"

	// OverwriteHeader has the number of the save that made another stale. A program sends it back to overwrite that.
	OverwriteHeader = "Arcs-Overwrite"
	// overwriteParameter asks for the cookie, in a browser that runs no script.
	overwriteParameter = "arcs_overwrite="
)

func cookieName(kind, resource string) string {
	sum := sha256.Sum256([]byte(resource))
	return cookiePrefix + kind + hex.EncodeToString(sum[:6])
}

// taken is the Cookie header's pairs that are ours.
type taken []string

// TakeCookies removes our cookies from a request. The app has no use for them, and whoami
// would take each new value for a new sign-in.
func TakeCookies(r *http.Request) {
	header := r.Header["Cookie"]
	if len(header) == 0 || len(header) == 1 && !strings.Contains(header[0], cookiePrefix) {
		return
	}
	var ours taken
	var others []string
	for pair := range strings.SplitSeq(strings.Join(header, ";"), ";") {
		if pair = strings.TrimSpace(pair); strings.HasPrefix(pair, cookiePrefix) {
			ours = append(ours, pair)
		} else {
			others = append(others, pair)
		}
	}
	if ours == nil {
		return
	}
	caddyhttp.SetVar(r.Context(), cookiesVar, ours)
	if r.Header.Del("Cookie"); others != nil {
		r.Header.Set("Cookie", strings.Join(others, "; "))
	}
}

// Claims returns what a request says of its page, and of the save that it may overwrite.
// A false claim gains nothing, since anyone who may save may also choose to overwrite.
func Claims(r *http.Request, resource string) (args edits.Args) {
	args.Save, _ = strconv.ParseUint(r.Header.Get(OverwriteHeader), 10, 64) // What cannot be read claims nothing.
	if sentByPage(r) {
		args.Source = edits.Script
	}
	pairs, _ := caddyhttp.GetVar(r.Context(), cookiesVar).(taken)
	for _, pair := range pairs {
		switch name, value, _ := strings.Cut(pair, "="); {
		case name == cookieName(overwriteKind, resource) && args.Save == 0:
			args.Save, _ = strconv.ParseUint(value, 10, 64)
		case name == cookieName(pageKind, resource):
			if _, err := fmt.Sscanf(value, "%d.%d", &args.Version, &args.Page); err != nil {
				args.Version, args.Page = 0, 0
			}
		}
	}
	return args
}

// NewPage returns the claims of a page that has this version.
func NewPage(version uint64) edits.Args {
	return edits.Args{Version: version, Page: rand.Uint64() | 1} //nolint:gosec // It only tells one user's tabs apart.
}

// PageCookie is the name and value that a page sets to make its claims.
func PageCookie(resource string, claims edits.Args) string {
	return fmt.Sprintf("%s=%d.%d", cookieName(pageKind, resource), claims.Version, claims.Page)
}

// OverwriteQuery is a query that ServeOverwrite answers.
func OverwriteQuery(resource string, save uint64) string {
	return fmt.Sprintf("%s%s.%d", overwriteParameter, cookieName(overwriteKind, resource), save)
}

var overwriteQuery = regexp.MustCompile(`^` + overwriteParameter + `(` + cookiePrefix + overwriteKind + `[0-9a-f]{12})\.(\d{1,20})$`)

// ServeOverwrite reports whether it has answered a choice to overwrite. The reply has no
// content, so the browser stays on the page that can send the form again.
func ServeOverwrite(w http.ResponseWriter, r *http.Request) bool {
	_, query, _ := strings.Cut(r.RequestURI, "?")
	if !strings.HasPrefix(query, overwriteParameter) {
		return false
	}
	status := http.StatusBadRequest
	if found := overwriteQuery.FindStringSubmatch(query); found != nil && r.Header.Get("Sec-Fetch-Site") != "cross-site" {
		status = http.StatusNoContent
		http.SetCookie(w, &http.Cookie{Name: found[1], Value: found[2], Path: "/", MaxAge: overwriteSeconds, HttpOnly: true, SameSite: http.SameSiteStrictMode})
	}
	reply.Own(w).WriteHeader(status)
	return true
}
