package whoami

import (
	"crypto/sha256"
	"encoding/binary"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"golang.org/x/net/http/httpguts"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/rotation"
)

var (
	credentialHeaders = []string{"Cookie", "Authorization"}
	// Apps tie sessions to these.
	browserHeaders = []string{"User-Agent", "Accept-Language"}
	// These count only when they come from a trusted proxy.
	proxyHeaders = []string{"X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "Forwarded", "X-Real-Ip"}
)

// key is a SHA-256 hash, so the cache holds no credentials and no client can
// find another's key.
type key [sha256.Size]byte

// usualHashInput is how much can be hashed without an allocation.
const usualHashInput = 1024

// credentialsKey hashes the host and the credentials.
func credentialsKey(r *http.Request) key {
	connection := r.Header["Connection"]
	cookies, authorizations := passedOn(r, connection, "Cookie"), passedOn(r, connection, "Authorization")
	size := len(r.Host) + 16
	for _, values := range [][]string{cookies, authorizations} {
		for _, value := range values {
			size += len(value) + 4
		}
	}
	input := slices.Grow(make([]byte, 0, usualHashInput), size)
	input = appendTexts(append(input, 'c'), r.Host)
	return sha256.Sum256(appendTexts(appendTexts(input, cookies...), authorizations...))
}

// questionKey hashes all that the app would be sent.
func questionKey(r *http.Request, credentials key) key {
	connection := r.Header["Connection"]
	input := append(make([]byte, 0, usualHashInput), 'q')
	input = appendTexts(append(input, credentials[:]...), peer(r), scheme(r))
	for _, name := range browserHeaders {
		input = appendTexts(input, passedOn(r, connection, name)...)
	}
	if fromTrustedProxy(r) {
		for _, name := range proxyHeaders {
			input = appendTexts(input, passedOn(r, connection, name)...)
		}
	}
	return sha256.Sum256(input)
}

// appendTexts writes lengths too, so that no two lists give the same bytes.
func appendTexts(input []byte, texts ...string) []byte {
	input = binary.BigEndian.AppendUint32(input, uint32(len(texts)))
	for _, text := range texts {
		input = append(binary.BigEndian.AppendUint32(input, uint32(len(text))), text...)
	}
	return input
}

// passedOn returns a header as the app will get it. reverse_proxy drops those
// that Connection lists, and a client that could show whoami other credentials
// than the app would go uncounted.
func passedOn(r *http.Request, connection []string, name string) []string {
	if httpguts.HeaderValuesContainsToken(connection, name) {
		return nil
	}
	return r.Header[name]
}

// question is what the app is sent. It shares no memory that the request's
// later handlers may change.
type question struct {
	host   string
	header http.Header
}

func newQuestion(r *http.Request) question {
	// An empty User-Agent keeps Go from sending its own.
	header := http.Header{"User-Agent": {""}}
	names := slices.Concat(credentialHeaders, browserHeaders)
	if fromTrustedProxy(r) {
		names = append(names, proxyHeaders...)
	}
	for _, name := range names {
		if values := passedOn(r, r.Header["Connection"], name); len(values) > 0 {
			header[name] = slices.Clone(values)
		}
	}
	if address := peer(r); address != "" {
		header.Set("X-Forwarded-For", strings.Join(append(header["X-Forwarded-For"], address), ", "))
	}
	keepLast(header, "X-Forwarded-Proto", scheme(r))
	keepLast(header, "X-Forwarded-Host", r.Host)
	return question{host: r.Host, header: header}
}

func keepLast(header http.Header, name, fallback string) {
	if values := header[name]; len(values) > 0 && values[len(values)-1] != "" {
		fallback = values[len(values)-1]
	}
	header.Set(name, fallback)
}

func (q question) has(name string) bool { return len(q.header[name]) > 0 }

func (q question) hasCredentials() bool { return q.has("Cookie") || q.has("Authorization") }

func (q question) credentialsKey() key {
	return credentialsKey(&http.Request{Host: q.host, Header: q.header})
}

// with returns the question of a browser that has got these cookies.
func (q question) with(cookies rotation.Cookies) question {
	if len(cookies) > 0 && q.has("Cookie") {
		q.header = q.header.Clone()
		cookies.ApplyTo(q.header)
	}
	return q
}

func (q question) without(name string) question {
	q.header = q.header.Clone()
	q.header.Del(name)
	return q
}

func fromTrustedProxy(r *http.Request) bool {
	trusted, _ := caddyhttp.GetVar(r.Context(), caddyhttp.TrustedProxyVarKey).(bool)
	return trusted
}

// peer is the connection's address, which a Unix socket lacks.
func peer(r *http.Request) string {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	address, _, _ = strings.Cut(address, "%")
	return address
}

func scheme(r *http.Request) string {
	if r.TLS != nil {
		return "https"
	}
	return "http"
}
