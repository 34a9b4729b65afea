// Package visitor gives each browser a random identity, kept in a cookie, and finds out
// which clients keep none.
//
// [ID] reads the identity. A request that has none goes to [Cookies.Introduce], which sets the
// cookie and redirects to the same URL with a marker. If the client returns with the cookie,
// [Cookies.Tidy] removes the marker. If it returns without, it is sent back to its own URL once
// more, and is then left to the gate, which may count it by its [Address].
package visitor

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

const (
	cookieName    = "arcs_visitor"
	cookieSeconds = 365 * 24 * 60 * 60
	// A new browser that opens two links at once is offered two identities, and the second would
	// replace the first. So each offer also has a short-lived cookie with a name of its own. Browsers
	// send the oldest cookie first, and that one counts.
	offerPrefix  = "arcs_offer_"
	offerSeconds = 60
	secretBytes  = 16
	// idBytes is enough that nobody can find a cookie for an ID they have seen.
	idBytes = 10
)

type secret [secretBytes]byte

// ID returns the short hash of the request's visitor cookie, if it has a
// well-formed one. The hash is safe to store and show.
func ID(r *http.Request) (string, bool) {
	own, _, found := secretOf(r)
	if !found {
		return "", false
	}
	hash := sha256.Sum256(own[:])
	var id [2 * idBytes]byte
	hex.Encode(id[:], hash[:idBytes])
	return string(id[:]), true
}

// secretOf returns the identity that counts, and whether the lasting cookie has another.
func secretOf(r *http.Request) (own secret, replaced, found bool) {
	var lasting, offered secret
	var hasLasting, hasOffer bool
	// Request.Cookie would allocate, and gives up on a header with many cookies.
	for _, line := range r.Header["Cookie"] {
		for pair := range strings.SplitSeq(line, ";") {
			switch name, value, _ := strings.Cut(strings.TrimSpace(pair), "="); {
			case !hasLasting && name == cookieName:
				hasLasting = lasting.decode(value)
			case !hasOffer && strings.HasPrefix(name, offerPrefix):
				hasOffer = offered.decode(value)
			}
		}
	}
	if hasLasting && hasOffer {
		return offered, offered != lasting, true
	}
	return lasting, false, hasLasting
}

func (s *secret) decode(text string) bool {
	if len(text) != 2*secretBytes {
		return false
	}
	_, err := hex.Decode(s[:], []byte(text))
	return err == nil
}

// Cookies hands out the cookie for one gate.
type Cookies struct {
	// Domain shares the cookie among the hosts under it. If it is empty, each host has its own.
	Domain string
}

var domainPattern = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z]([a-z0-9-]*[a-z0-9])?$`)

// NewCookies checks a domain as an operator wrote it.
func NewCookies(domain string) (Cookies, error) {
	plain := strings.TrimPrefix(strings.ToLower(domain), ".")
	if domain != "" && !domainPattern.MatchString(plain) {
		return Cookies{}, fmt.Errorf("cookie_domain is %q: give a domain with no scheme, port or wildcard, such as example.com", domain)
	}
	return Cookies{plain}, nil
}

func (c Cookies) offer(w http.ResponseWriter, r *http.Request) {
	var fresh secret
	_, _ = rand.Read(fresh[:]) // It never fails.
	c.set(w, r, cookieName, fresh, cookieSeconds)
	c.set(w, r, offerPrefix+rand.Text()[:8], fresh, offerSeconds)
}

// withdrawLaterOffers deletes all but the oldest offer. That one runs out first, and the
// next would then make the browser another visitor.
func (c Cookies) withdrawLaterOffers(w http.ResponseWriter, r *http.Request) {
	later := false
	for _, cookie := range r.Cookies() {
		if strings.HasPrefix(cookie.Name, offerPrefix) {
			if later {
				c.set(w, r, cookie.Name, secret{}, -1)
			}
			later = true
		}
	}
}

func (c Cookies) set(w http.ResponseWriter, r *http.Request, name string, value secret, seconds int) {
	cookie := http.Cookie{Name: name, Value: hex.EncodeToString(value[:]), Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	// A buyer comes back from a payment site by POST, which carries only a cookie with SameSite=None.
	// Browsers accept that only over HTTPS. The cookie is no login, so another site can do no harm with it.
	if OverHTTPS(r) {
		cookie.Secure, cookie.SameSite = true, http.SameSiteNoneMode
	}
	// A browser would drop the cookie if the site's host were outside the domain.
	if c.Domain != "" && strings.HasSuffix("."+hostOf(r), "."+c.Domain) {
		cookie.Domain = c.Domain
	}
	reply.ForbidCaching(w)
	http.SetCookie(w, &cookie)
}

func hostOf(r *http.Request) string {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = r.Host
	}
	return strings.ToLower(host)
}

// ThroughProxy reports whether the request came from one of the server's trusted proxies.
func ThroughProxy(r *http.Request) bool {
	trusted, _ := caddyhttp.GetVar(r.Context(), caddyhttp.TrustedProxyVarKey).(bool)
	return trusted
}

// OverHTTPS reports whether the browser used HTTPS, as far as that can be known.
func OverHTTPS(r *http.Request) bool {
	if proto := r.Header.Get("X-Forwarded-Proto"); proto != "" && ThroughProxy(r) {
		return strings.EqualFold(proto, "https")
	}
	return r.TLS != nil
}
