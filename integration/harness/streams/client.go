package streams

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quic-go/quic-go/http3"
	"golang.org/x/net/http2"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// Site serves the same routes over every version of HTTP.
type Site struct {
	*h.Server
	API h.API
	// Clients speak HTTP/1.1, HTTP/2 and HTTP/3, as the users h1, h2 and h3.
	Clients []Client
}

// StartSite serves the API at /default and the directives everywhere else.
// The extras are for the site block itself.
func StartSite(t *testing.T, directives string, extras ...string) Site {
	t.Helper()
	certificate, trust := loopbackCertificate(t)
	secure := "https://127.0.0.1:" + h.FreePort(t)
	routes := fmt.Sprintf("%s\nhandle /default {\narcs_api\n}\nhandle {\n%s\n}\n", strings.Join(extras, "\n"), directives)
	server := h.New(t, "{\nauto_https off\n}\n"+h.Site(routes)+
		fmt.Sprintf("%s {\nbind 127.0.0.1\ntls `%s` `%[2]s`\n%s}\n", secure, certificate, routes))
	// The tracing directive would otherwise send its spans to a default address.
	server.Env = append(server.Env, "GODEBUG=http2xconnect=1", "OTEL_TRACES_EXPORTER=none")
	server.Start()

	h1, h3 := &http.Transport{}, &http3.Transport{TLSClientConfig: trust.Clone()}
	h2 := &http2.Transport{TLSClientConfig: trust} //nolint:staticcheck // net/http's client refuses the :protocol header.
	// The TCP connections end with the server.
	t.Cleanup(func() { h3.Close() })
	return Site{server, server.API("/default"), []Client{
		{t, "h1", 1, server.URL, h1}, {t, "h2", 2, secure, h2}, {t, "h3", 3, secure, h3},
	}}
}

// loopbackCertificate saves httptest's certificate and key in one file.
func loopbackCertificate(t *testing.T) (file string, trust *tls.Config) {
	t.Helper()
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	h.Check(t, err)
	file = filepath.Join(t.TempDir(), "loopback.pem")
	h.Check(t, os.WriteFile(file, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	trust = &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(donor.Certificate())
	return file, trust
}

// Client is a user, and a version of HTTP.
type Client struct {
	t         *testing.T
	User      string
	Version   int
	base      string
	transport http.RoundTripper
}

// NewClient returns a user of the site at base. The transport must speak that major version of HTTP.
func NewClient(t *testing.T, user string, version int, base string, transport http.RoundTripper) Client {
	return Client{t, user, version, base, transport}
}

// As returns another user of the same connections.
func (c Client) As(user string) Client {
	c.User = user
	return c
}

// Request prepares a request in the user's name, which ends with the test.
func (c Client) Request(method, path string, upload io.Reader) *http.Request {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), h.Patience)
	c.t.Cleanup(cancel)
	r, err := http.NewRequestWithContext(ctx, method, c.base+path, upload)
	h.Check(c.t, err)
	r.Header.Set(h.UserHeader, c.User)
	return r
}

// Start sends a request, and returns a wait for the reply's header.
func (c Client) Start(r *http.Request) func() OpenReply {
	reply, done := OpenReply{t: c.t, Name: c.User + " " + r.URL.Path}, make(chan struct{})
	go func() {
		defer close(done)
		reply.Response, reply.Err = c.transport.RoundTrip(r) //nolint:bodyclose // The request's context ends with the test.
	}()
	return func() OpenReply {
		<-done
		return reply
	}
}

// Get returns once the reply's header has arrived.
func (c Client) Get(path string) OpenReply {
	return c.Start(c.Request(http.MethodGet, path, nil))()
}

// OpenReply is a reply whose body has yet to be read, or the failure to get one.
type OpenReply struct {
	*http.Response
	Err  error
	t    *testing.T
	Name string
}

// ExpectStatus stops the test unless a reply came with this status.
func (r OpenReply) ExpectStatus(status int) OpenReply {
	r.t.Helper()
	if r.Err != nil {
		r.t.Fatalf("%s: %v", r.Name, r.Err)
	} else if r.StatusCode != status {
		r.t.Fatalf("%s: got %s, want %d", r.Name, r.Status, status)
	}
	return r
}

// ExpectNext reads the next piece of the body.
func (r OpenReply) ExpectNext(want string) OpenReply {
	r.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r.Body, got); err != nil || string(got) != want {
		r.t.Fatalf("%s: got %.80q and %v, want %.80q", r.Name, got, err, want)
	}
	return r
}

// Whole reads the rest of a complete reply.
func (r OpenReply) Whole(status int) string {
	r.t.Helper()
	body, err := io.ReadAll(r.ExpectStatus(status).Body)
	if err != nil {
		r.t.Fatalf("%s: %v", r.Name, err)
	}
	return string(body)
}

// ExpectBroken waits for the server to break the reply off.
func (r OpenReply) ExpectBroken() {
	r.t.Helper()
	err := r.Err
	if err == nil {
		_, err = io.Copy(io.Discard, r.Body)
	}
	if err == nil || errors.Is(err, context.DeadlineExceeded) || r.Err == nil && r.Request.Context().Err() != nil {
		r.t.Fatalf("%s: ended with %v, want it broken off", r.Name, err)
	}
}

func (c Client) events() OpenReply {
	c.t.Helper()
	return c.Get("/events").ExpectStatus(h.Admitted).ExpectNext(firstEvent)
}

// RawSocket is a WebSocket to EchoSocket. No library opens one over HTTP/2 or
// HTTP/3, or sends a pong unasked.
type RawSocket struct {
	OpenReply
	out io.Writer
}

// First bytes of frames.
const (
	textFrame = "\x81"
	PingFrame = "\x89"
	PongFrame = "\x8a"
)

// Socket opens a WebSocket in the way of the client's version of HTTP.
func (c Client) Socket() RawSocket {
	c.t.Helper()
	if c.Version == 2 && !canConnectOverHTTP2 {
		trust := c.transport.(*http2.Transport).TLSClientConfig //nolint:staticcheck // It is the transport that StartSite made.
		c.Version, c.transport = 1, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trust.RootCAs}}
	}
	r := c.Request(http.MethodGet, "/socket", nil)
	r.Header.Set("Sec-WebSocket-Version", "13")
	if c.Version == 1 {
		r.Header.Set("Connection", "Upgrade")
		r.Header.Set("Upgrade", "websocket")
		r.Header.Set("Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==")
		reply := c.Start(r)().ExpectStatus(http.StatusSwitchingProtocols)
		context.AfterFunc(r.Context(), func() { reply.Body.Close() })
		return RawSocket{reply, reply.Body.(io.Writer)}
	}
	upload, out := io.Pipe()
	context.AfterFunc(r.Context(), func() { out.Close() })
	r.Method, r.Body = http.MethodConnect, upload
	if c.Version == 2 {
		r.Header.Set(":protocol", "websocket")
	} else {
		r.Proto = "websocket"
	}
	return RawSocket{c.Start(r)().ExpectStatus(h.Admitted), out}
}

// Send writes a frame that says "hi", under a mask of zeros.
func (s RawSocket) Send(kind string) error {
	_, err := io.WriteString(s.out, kind+"\x82\x00\x00\x00\x00hi")
	return err
}

// Exchange sends a frame of one kind, and expects a frame of the other back.
func (s RawSocket) Exchange(kind, answer string) {
	s.t.Helper()
	h.Check(s.t, s.Send(kind))
	s.ExpectNext(answer + "\x02hi")
}

// ExpectEcho requires the socket to still carry messages both ways.
func (s RawSocket) ExpectEcho() {
	s.t.Helper()
	s.Exchange(textFrame, textFrame)
}

// ExpectClosed waits for the server to close the socket.
func (s RawSocket) ExpectClosed() {
	s.t.Helper()
	if rest, err := io.ReadAll(s.Body); s.Request.Context().Err() != nil {
		s.t.Fatalf("%s stayed open: got %q and %v", s.Name, rest, err)
	}
}

// Streams opens a WebSocket and an event stream, and returns a wait for their end.
func (c Client) Streams() (awaitEnd func()) {
	c.t.Helper()
	socket, events := c.Socket(), c.events()
	socket.ExpectEcho()
	return func() {
		c.t.Helper()
		socket.ExpectClosed()
		events.ExpectBroken()
	}
}
