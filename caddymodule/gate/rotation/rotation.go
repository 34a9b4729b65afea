// Package rotation passes on the cookies that an app replaces in its reply to a request
// of the gate's own. Some apps accept a remember-me cookie only once, and take a second use
// for theft. So once the gate has spent one, the app and the browser both need its successor.
package rotation

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

// Cookies are those that one reply set.
type Cookies []*http.Cookie

// In returns a reply's cookies if it replaces one that the request sent, and otherwise none.
// It leaves out those that belong to the page which nobody saw: the removal of a message
// that is shown once, and a CSRF token that the browser's open forms would not match.
func In(replyHeader, requestHeader http.Header, requestPath string) Cookies {
	if len(replyHeader["Set-Cookie"]) == 0 {
		return nil
	}
	set := slices.DeleteFunc((&http.Response{Header: replyHeader}).Cookies(), func(c *http.Cookie) bool {
		name := strings.ToLower(c.Name)
		return isRemoval(c) || strings.Contains(name, "csrf") || strings.Contains(name, "xsrf")
	})
	sent, replaces := &http.Request{Header: requestHeader}, false
	for _, c := range set {
		if old, err := sent.Cookie(c.Name); err == nil && old.Value != c.Value {
			replaces = true
		}
		// The browser would take the default from another URL than the one that was asked.
		if c.Path == "" {
			c.Path = path.Dir("/" + strings.TrimPrefix(requestPath, "/"))
		}
	}
	if !replaces {
		return nil
	}
	return set
}

func isRemoval(c *http.Cookie) bool {
	return c.Value == "" || c.MaxAge < 0 || c.MaxAge == 0 && !c.Expires.IsZero() && c.Expires.Before(time.Now())
}

// Remember reports whether one of the cookies is named like a remember-me cookie.
func (cookies Cookies) Remember() bool {
	return slices.ContainsFunc(cookies, func(c *http.Cookie) bool { return strings.Contains(strings.ToLower(c.Name), "remember") })
}

// ApplyTo gives a request the Cookie header that the browser will send once it has the cookies.
func (cookies Cookies) ApplyTo(requestHeader http.Header) {
	if len(cookies) == 0 {
		return
	}
	pairs := strings.Split(strings.Join(requestHeader["Cookie"], "; "), "; ")
	for _, c := range cookies {
		pair := (&http.Cookie{Name: c.Name, Value: c.Value, Quoted: c.Quoted}).String()
		if i := slices.IndexFunc(pairs, func(old string) bool { return strings.HasPrefix(old, c.Name+"=") }); i >= 0 {
			pairs[i] = pair
		} else {
			pairs = append(pairs, pair)
		}
	}
	requestHeader.Set("Cookie", strings.Join(pairs, "; "))
}

// PassOn gives the cookies to the app, in the request, and to the browser, in the reply.
func (cookies Cookies) PassOn(w http.ResponseWriter, r *http.Request) {
	if len(cookies) == 0 {
		return
	}
	cookies.ApplyTo(r.Header)
	for _, c := range cookies {
		http.SetCookie(w, c)
	}
	// The app may mean this reply for everyone, but it now has one user's credentials.
	reply.ForbidCaching(w)
}
