package presence

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/inject"
)

// HasInput reports whether a page in this browser has seen a person's input in the last few seconds.
// A page that has just opened counts as input, unless a page has said that it loaded one with nobody there.
func (c Cookies) HasInput() bool {
	return c.value(inputCookie, "") == "1" || (c.value(openedCookie, "") == "1" && c.value(hopsCookie, "") != "0")
}

// HasLeft reports whether the script of this page, in this browser, has just said that the page has gone.
func (c Cookies) HasLeft(page uint64) bool {
	return c.value(leftCookie, strconv.FormatUint(page, 10)) == "1"
}

// IsAutomatic reports whether a page with a running script sent the request by itself.
func (c Cookies) IsAutomatic(r *http.Request, gate string) bool {
	if c == "" || c.Key(gate) == "" || c.HasInput() {
		return false
	}
	// The script marks a page that loads another with nobody at it. It cannot see the address bar.
	return !inject.OpensPage(r) || (c.value(inputCookie, "") == "0" && len(r.Header["Sec-Fetch-User"]) == 0)
}

// IsFrame reports whether a request is known to be for a frame, and not for a tab's own page.
func IsFrame(r *http.Request) bool { return strings.HasSuffix(r.Header.Get("Sec-Fetch-Dest"), "frame") }

// prefetchHeaders are the standard's, the older browsers' and Turbo's.
var prefetchHeaders = []string{"Sec-Purpose", "Purpose", "X-Moz", "X-Sec-Purpose"}

// IsPrefetch reports whether the browser or the app only guesses that a person will want the reply.
func IsPrefetch(r *http.Request) bool {
	for _, name := range prefetchHeaders {
		if values := r.Header[name]; len(values) > 0 && strings.HasPrefix(strings.ToLower(values[0]), "prefetch") {
			return true
		}
	}
	return false
}

// IsSocket reports whether a request asks for a WebSocket, in any version of HTTP.
func IsSocket(r *http.Request) bool {
	return len(r.Header["Sec-Websocket-Version"]) > 0
}

// IsStream reports whether a request asks for a WebSocket or an event stream.
func IsStream(r *http.Request) bool {
	accept := r.Header["Accept"]
	return IsSocket(r) || len(accept) == 1 && accept[0] == "text/event-stream"
}

// IsFromBrowser goes by a name that every browser gives itself.
func IsFromBrowser(r *http.Request) bool { return strings.HasPrefix(r.UserAgent(), "Mozilla/") }
