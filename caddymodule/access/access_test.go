package access

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// visit describes a request, and what Caddy made of its address.
type visit struct {
	peer, host string
	headers    []string // "Name: value"
	trusted    bool
	clientIP   string
	unixSocket bool
}

func (v visit) request() *http.Request {
	ctx := context.WithValue(context.Background(), caddyhttp.VarsCtxKey, map[string]any{
		caddyhttp.TrustedProxyVarKey: v.trusted,
		caddyhttp.ClientIPVarKey:     v.clientIP,
	})
	if v.unixSocket {
		ctx = context.WithValue(ctx, http.LocalAddrContextKey, &net.UnixAddr{Net: "unix", Name: "caddy.sock"})
	}
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil)
	r.RemoteAddr, r.Host = v.peer, v.host
	for _, header := range v.headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func expectByDefault(t *testing.T, v visit, want error) {
	t.Helper()
	if got := (Policy{}).Check(v.request()); !errors.Is(got, want) {
		t.Errorf("%+v: got %v, want %v", v, got, want)
	}
}

func TestDefaultNeedsALocalPeer(t *testing.T) {
	for peer, want := range map[string]error{
		"127.0.0.1:1": nil, "127.9.9.9:1": nil, "[::1]:1": nil, "[::1%lo]:1": nil, "[::ffff:127.0.0.1]:1": nil,
		"192.0.2.1:1": errRemote, "10.0.0.1:1": errRemote, "[fe80::1%lo]:1": errRemote, "[::ffff:192.0.2.1]:1": errRemote,
		"@": errRemote, "": errRemote,
	} {
		expectByDefault(t, visit{peer: peer, host: "localhost"}, want)
	}
	expectByDefault(t, visit{peer: "@", host: "localhost", unixSocket: true}, nil)
	expectByDefault(t, visit{peer: "", host: "localhost", unixSocket: true}, nil)
	expectByDefault(t, visit{peer: "@", host: "example.com", unixSocket: true}, errForeignHost)
	// The PROXY protocol gives a Unix connection a remote peer.
	expectByDefault(t, visit{peer: "192.0.2.1:1", host: "localhost", unixSocket: true}, errRemote)
}

func TestDefaultNeedsALoopbackHost(t *testing.T) {
	for _, host := range []string{
		"localhost", "LocalHost:8080", "localhost.", "localhost:", "app.localhost:443", "127.0.0.1", "127.1.2.3:80",
		"[::1]", "[::1]:8080", "[::FFFF:127.0.0.1]:80",
	} {
		expectByDefault(t, visit{peer: "127.0.0.1:1", host: host}, nil)
	}
	for _, host := range []string{
		"", "example.com", "localhost.example.com", "notlocalhost", "127.0.0.1.example.com", "0.0.0.0:8080", "[::]", "192.0.2.1",
	} {
		expectByDefault(t, visit{peer: "127.0.0.1:1", host: host}, errForeignHost)
	}
}

func TestDefaultRefusesUntrustedProxies(t *testing.T) {
	for _, header := range []string{
		"Forwarded: for=127.0.0.1", "X-Forwarded-For: 127.0.0.1", "X-Forwarded-For: ", "x-forwarded-proto: https",
		"X-Forwarded-Host: localhost", "X-Real-IP: 127.0.0.1", "Via: 1.1 proxy", "CF-Connecting-IP: 192.0.2.1",
	} {
		expectByDefault(t, visit{peer: "127.0.0.1:1", host: "localhost", headers: []string{header}}, errForwarded)
		expectByDefault(t, visit{peer: "@", unixSocket: true, host: "localhost", headers: []string{header}}, errForwarded)
	}
}

func TestDefaultBehindATrustedProxy(t *testing.T) {
	const local = "X-Forwarded-For: 127.0.0.1"
	for _, test := range []struct {
		peer, clientIP string
		headers        []string
		want           error
	}{
		{"127.0.0.1:1", "127.0.0.1", nil, nil},
		{"127.0.0.1:1", "127.0.0.1", []string{local, "Via: 1.1 proxy", "X-Forwarded-Host: localhost:80"}, nil},
		{"127.0.0.1:1", "::1", []string{"X-Forwarded-For: ::1, 127.0.0.1:99"}, nil},
		{"10.0.0.1:1", "127.0.0.1", []string{local}, errRemote},
		{"127.0.0.1:1", "192.0.2.1", []string{"X-Forwarded-For: 192.0.2.1"}, errRemote},
		{"127.0.0.1:1", "192.0.2.1", []string{"Custom-Client: 192.0.2.1"}, errRemote},
		{"127.0.0.1:1", "127.0.0.1", []string{local + ", 192.0.2.1"}, errForwarded},
		{"127.0.0.1:1", "127.0.0.1", []string{local, "X-Real-IP: 192.0.2.1"}, errForwarded},
		{"127.0.0.1:1", "127.0.0.1", []string{local, "Forwarded: for=192.0.2.1"}, errForwarded},
		{"127.0.0.1:1", "127.0.0.1", []string{local, "X-Forwarded-Host: example.com"}, errForwarded},
		{"127.0.0.1:1", "127.0.0.1", []string{"X-Forwarded-For: unknown"}, errForwarded},
		{"127.0.0.1:1", "127.0.0.1", []string{"Via: 1.1 proxy"}, errForwarded},
	} {
		expectByDefault(t, visit{peer: test.peer, host: "localhost", trusted: true, clientIP: test.clientIP, headers: test.headers}, test.want)
	}
}

func TestAllowJudgesCaddysClientIP(t *testing.T) {
	for _, test := range []struct {
		allow, clientIP string
		admitted        bool
	}{
		{"10.0.0.0/8", "10.1.2.3", true},
		{"10.0.0.0/8", "::ffff:10.1.2.3", true},
		{"10.0.0.0/8", "127.0.0.1", false},
		{"::ffff:10.0.0.0/104", "10.1.2.3", true},
		{"::ffff:10.1.2.3", "10.1.2.3", true},
		{"192.0.2.7 2001:db8::7", "2001:db8::7", true},
		{"192.0.2.7 2001:db8::7", "192.0.2.8", false},
		{"fe80::/10", "fe80::1%eth0", true},
		{"private_ranges", "192.168.1.1", true},
		{"private_ranges", "::1", true},
		{"private_ranges", "192.0.2.1", false},
		{"0.0.0.0/0 ::/0", "", false},
		{"0.0.0.0/0 ::/0", "@", false},
	} {
		policy, err := NewPolicy(strings.Fields(test.allow))
		if err != nil {
			t.Fatal(err)
		}
		v := visit{peer: "127.0.0.1:1", host: "example.com", clientIP: test.clientIP, headers: []string{"X-Forwarded-For: 10.9.9.9"}}
		err = policy.Check(v.request())
		if (err == nil) != test.admitted || err != nil && !strings.Contains(err.Error(), "`allow`") {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestEarlyDataProvesNoAddress(t *testing.T) {
	r := visit{peer: "127.0.0.1:1", host: "localhost"}.request()
	r.TLS = &tls.ConnectionState{HandshakeComplete: false}
	if err := (Policy{}).Check(r); !errors.Is(err, ErrTooEarly) {
		t.Errorf("got %v, want %v", err, ErrTooEarly)
	}
}

func TestBadRanges(t *testing.T) {
	for _, text := range []string{"", "localhost", "10.0.0.0/33", "10.0.0.1:80", "10.0.0.1,10.0.0.2", "fe80::1%eth0"} {
		if _, err := NewPolicy([]string{text}); err == nil || !strings.Contains(err.Error(), `"`+text+`"`) {
			t.Errorf("allow %q: got %v, want an error that quotes it", text, err)
		}
	}
}
