package presence

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
)

// The gate sets these, for the browser's session. Each is followed by a gate's ID.
const (
	// keyCookie has the key of the browser's tickets. It also says that the script runs there.
	keyCookie = "arcs_page_"
	// userCookie names the user of an app that sends its credentials only on some requests.
	userCookie = "arcs_user_"
)

// The script sets these, for some seconds at a time. cookies.js says what their values mean.
const (
	inputCookie  = "arcs_input"
	openedCookie = "arcs_opened"
	hopsCookie   = "arcs_hops"
	// leftCookie is followed by the number of a page that has just gone without its tickets.
	leftCookie = "arcs_left_"
)

const (
	cookiePrefix = "arcs_"
	keyLength    = 26
)

// ownStarts are how our cookies begin. The gate has others with the same prefix, which are not about presence.
var ownStarts = []string{keyCookie, userCookie, leftCookie, inputCookie + "=", openedCookie + "=", hopsCookie + "="}

// Cookies are those of a request's cookies that are about presence, in the form of a Cookie header.
type Cookies string

// TakeCookies takes ours out of a request. They are none of the app's business, and since
// they come and go, they would make the same credentials look new.
func TakeCookies(r *http.Request) Cookies {
	if !HasCookies(r) {
		return ""
	}
	var ours, others []byte
	for _, line := range r.Header["Cookie"] {
		for pair := range strings.SplitSeq(line, ";") {
			into := &others
			if pair = strings.TrimSpace(pair); isOurs(pair) {
				into = &ours
			}
			if len(*into) > 0 {
				*into = append(*into, "; "...)
			}
			*into = append(*into, pair...)
		}
	}
	if r.Header["Cookie"] = []string{string(others)}; len(others) == 0 {
		delete(r.Header, "Cookie")
	}
	return Cookies(ours)
}

// HasCookies reports whether a request may have any of ours.
func HasCookies(r *http.Request) bool { return slices.ContainsFunc(r.Header["Cookie"], hasOurs) }

func hasOurs(line string) bool {
	for {
		at := strings.Index(line, cookiePrefix)
		if at < 0 {
			return false
		}
		if isOurs(line[at:]) {
			return true
		}
		line = line[at+len(cookiePrefix):]
	}
}

func isOurs(pair string) bool {
	return slices.ContainsFunc(ownStarts, func(start string) bool { return strings.HasPrefix(pair, start) })
}

func (c Cookies) value(name, gate string) string {
	for pair := range strings.SplitSeq(string(c), "; ") {
		given, value, _ := strings.Cut(pair, "=")
		if suffix, named := strings.CutPrefix(given, name); named && suffix == gate {
			return value
		}
	}
	return ""
}

// Key returns the key of the browser's tickets for a gate, or "" if the script has not run there.
func (c Cookies) Key(gate string) string {
	if key := c.value(keyCookie, gate); len(key) == keyLength {
		return key
	}
	return ""
}

// NeedKey returns the browser's key for a gate. If it has none, the reply gives it one.
func (c *Cookies) NeedKey(reply http.Header, gate string, secure bool) string {
	key := c.Key(gate)
	if key == "" {
		key = rand.Text()[:keyLength]
		set(reply, &http.Cookie{Name: keyCookie + gate, Value: key, HttpOnly: true, Secure: secure})
		*c = Cookies(keyCookie+gate+"="+key+"; ") + *c
	}
	return key
}

// DropKey has the browser count as one without the script, until a page with it next reports.
func (c Cookies) DropKey(reply http.Header, gate string) { c.drop(reply, keyCookie+gate) }

// UserKey stands in for a browser's key in the ticket that the user cookie holds. No
// browser's key has this length, so neither kind of ticket can pass for the other.
const UserKey = "user"

// User returns the ticket that names the browser's user at a gate, or "".
func (c Cookies) User(gate string) Sealed { return Sealed(c.value(userCookie, gate)) }

// SetUser has the browser keep a ticket that names its user. The script watches this cookie for a sign-in.
func SetUser(reply http.Header, gate, sealed string, secure bool) {
	set(reply, &http.Cookie{Name: userCookie + gate, Value: sealed, Secure: secure})
	reply.Add("Cache-Control", "private")
}

// DropUser undoes SetUser.
func (c Cookies) DropUser(reply http.Header, gate string) { c.drop(reply, userCookie+gate) }

// DropAll makes every ticket of the browser's pages worthless, as a sign-out must.
func (c Cookies) DropAll(reply http.Header) { c.drop(reply, cookiePrefix) }

// mostDropped bounds the headers that a request's own cookies can add to its reply.
const mostDropped = 32

func (c Cookies) drop(reply http.Header, prefix string) {
	pairs := strings.SplitN(string(c), "; ", mostDropped)
	for _, pair := range pairs {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, prefix) {
			set(reply, &http.Cookie{Name: name, MaxAge: -1})
		}
	}
}

func set(reply http.Header, cookie *http.Cookie) {
	cookie.Path, cookie.SameSite = "/", http.SameSiteLaxMode
	if line := cookie.String(); line != "" {
		reply.Add("Set-Cookie", line)
	}
}
