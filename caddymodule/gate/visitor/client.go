package visitor

import (
	"crypto/sha256"
	"encoding/binary"
	"net/http"
	"net/netip"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// siteBits is the part of an IPv6 address that a provider gives to one customer.
const siteBits = 56

// Address returns a hash of the client's address, as Caddy's trusted_proxies determine it.
// It is never 0. Clients with no IP address, as on a Unix socket, all have the same one.
func Address(r *http.Request) uint64 {
	address := clientIP(r)
	if address.Is6() {
		address = netip.PrefixFrom(address, siteBits).Masked().Addr()
	}
	bytes := address.As16()
	hash := sha256.Sum256(bytes[:])
	return binary.BigEndian.Uint64(hash[:]) | 1
}

// HasOwnAddress reports false if the request's Address is one that all clients have. That is
// so on a Unix socket, and behind a proxy that is not among the server's trusted proxies.
func HasOwnAddress(r *http.Request) bool {
	forwarded := len(r.Header["X-Forwarded-For"])+len(r.Header["Forwarded"]) > 0
	return clientIP(r).IsValid() && (!forwarded || ThroughProxy(r))
}

func clientIP(r *http.Request) netip.Addr {
	text, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string)
	address, _ := netip.ParseAddr(text)
	return address.Unmap()
}

// navigates reports whether a browser is opening a page. Over plain HTTP it sends no Sec-Fetch headers.
func navigates(r *http.Request) bool {
	return r.Header.Get("Sec-Fetch-Mode") == "navigate" || r.Header.Get("Upgrade-Insecure-Requests") != ""
}

var (
	sameOrigin http.CrossOriginProtection
	// robot matches the crawlers and link previews that say what they are.
	robot = regexp.MustCompile(`(?i)bot\b|crawl|spider|preview|\+http|facebookexternalhit|whatsapp`)
)

// mayKeepCookie reports whether it is safe, and of any use, to offer the cookie with a redirect.
func mayKeepCookie(r *http.Request) bool {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	switch {
	case postedFromElsewhere(r), site == "cross-site" && r.Header.Get("Sec-Fetch-Dest") != "document":
		// The browser may have a cookie that it left out, and a new one would replace it.
		return false
	case navigates(r):
		return true
	case r.Header.Get("Upgrade") != "":
		// A socket's handshake follows no redirect.
		return false
	case origin != "" && site != "same-origin" && origin != "http://"+r.Host && origin != "https://"+r.Host:
		// Nor does a script of another origin, unless the redirect has the app's CORS headers.
		return false
	}
	return !robot.MatchString(r.UserAgent())
}

func postedFromElsewhere(r *http.Request) bool {
	return sameOrigin.Check(r) != nil && r.Header.Get("Sec-Fetch-Site") != "same-site"
}

// FromPage reports whether a page could have sent a request that lacks the visitor cookie. Browsers
// leave their cookies out of many requests, such as a manifest, a font, or a call to another origin.
// But they then leave out the app's cookies too, so a session with the app is not carried on this way.
func FromPage(r *http.Request) bool {
	h, secure := r.Header, OverHTTPS(r)
	hasOtherCookies := len(h["Cookie"]) > 0
	if navigates(r) {
		// Over plain HTTP our cookie is SameSite=Lax, so it may be the only one that is left out of a POST.
		return postedFromElsewhere(r) && (!hasOtherCookies || !secure)
	}
	if hasOtherCookies || strings.HasPrefix(h.Get("Accept"), "text/html") {
		return false
	}
	// Over plain HTTP, the Referer is all that marks some of these requests.
	return h.Get("Sec-Fetch-Mode") != "" || h.Get("Origin") != "" || r.Referer() != "" && !secure
}
