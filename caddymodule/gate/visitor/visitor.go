// Package visitor gives each browser a random identity, kept in a cookie.
package visitor

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

const (
	cookieName    = "arcs_visitor"
	cookieSeconds = 365 * 24 * 60 * 60
	secretBytes   = 16
	// idBytes is enough that nobody can find a cookie for an ID they have seen.
	idBytes = 10
)

// ID returns the short hash of the request's visitor cookie, if it has a
// well-formed one. The hash is safe to store and show.
func ID(r *http.Request) (string, bool) {
	// Request.Cookie would allocate, and gives up on a header with many cookies.
	for _, line := range r.Header["Cookie"] {
		for pair := range strings.SplitSeq(line, ";") {
			value, ours := strings.CutPrefix(strings.TrimSpace(pair), cookieName+"=")
			if !ours || len(value) != 2*secretBytes {
				continue
			}
			var secret [secretBytes]byte
			if _, err := hex.Decode(secret[:], []byte(value)); err == nil {
				hash := sha256.Sum256(secret[:])
				var id [2 * idBytes]byte
				hex.Encode(id[:], hash[:idBytes])
				return string(id[:]), true
			}
		}
	}
	return "", false
}

// Introduce is for a request that has no ID. It sets the cookie, and redirects
// to the same URL with a marker. If it does not answer, the client cannot return
// the cookie, and the caller must say that cookies are needed.
func Introduce(w http.ResponseWriter, r *http.Request) (answered bool) {
	if mayWithholdCookie(r) {
		return false
	}
	setCookie(w, r)
	target := originalTarget(r)
	if _, marked := withoutMarker(target); marked {
		return false
	}
	redirect(w, withMarker(target))
	return true
}

// Tidy is for a request that has an ID. If the URL has Introduce's marker, it
// redirects to the URL without it.
func Tidy(w http.ResponseWriter, r *http.Request) (answered bool) {
	target, marked := withoutMarker(originalTarget(r))
	if marked {
		redirect(w, target)
	}
	return marked
}

var sameOrigin http.CrossOriginProtection

// mayWithholdCookie reports a post from another site. Browsers send it without
// Lax cookies but accept them in its reply, which would replace the identity.
func mayWithholdCookie(r *http.Request) bool {
	return sameOrigin.Check(r) != nil && r.Header.Get("Sec-Fetch-Site") != "same-site"
}

func setCookie(w http.ResponseWriter, r *http.Request) {
	var secret [secretBytes]byte
	_, _ = rand.Read(secret[:]) // It never fails.
	reply.ForbidCaching(w)
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: hex.EncodeToString(secret[:]), Path: "/", MaxAge: cookieSeconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: overHTTPS(r),
	})
}

func overHTTPS(r *http.Request) bool {
	trusted, _ := caddyhttp.GetVar(r.Context(), caddyhttp.TrustedProxyVarKey).(bool)
	if proto := r.Header.Get("X-Forwarded-Proto"); trusted && proto != "" {
		return strings.EqualFold(proto, "https")
	}
	return r.TLS != nil
}
