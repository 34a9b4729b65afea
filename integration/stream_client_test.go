package integration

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

// streamSite serves the same routes over every version of HTTP.
type streamSite struct {
	*h.Server
	api h.API
	// clients speak HTTP/1.1, HTTP/2 and HTTP/3, as the users h1, h2 and h3.
	clients []streamClient
}

// startStreamSite serves the API at /default and the directives everywhere else.
// The extras are for the site block itself.
func startStreamSite(t *testing.T, directives string, extras ...string) streamSite {
	t.Helper()
	certificate, trust := loopbackCertificate(t)
	secure := "https://127.0.0.1:" + h.FreePort(t)
	routes := fmt.Sprintf("%s\nhandle /default {\narcs_api\n}\nhandle {\n%s\n}\n", strings.Join(extras, "\n"), directives)
	server := h.New(t, "{\nauto_https off\n}\n"+h.Site(routes)+
		fmt.Sprintf("%s {\nbind 127.0.0.1\ntls `%s` `%[2]s`\n%s}\n", secure, certificate, routes))
	server.Env = append(server.Env, "GODEBUG=http2xconnect=1")
	server.Start()

	h1, h3 := &http.Transport{}, &http3.Transport{TLSClientConfig: trust.Clone()}
	h2 := &http2.Transport{TLSClientConfig: trust} //nolint:staticcheck // net/http's client refuses the :protocol header.
	// The TCP connections end with the server.
	t.Cleanup(func() { h3.Close() })
	return streamSite{server, server.API("/default"), []streamClient{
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

// streamClient is a user, and a version of HTTP.
type streamClient struct {
	t         *testing.T
	user      string
	version   int
	base      string
	transport http.RoundTripper
}

// as returns another user of the same connections.
func (c streamClient) as(user string) streamClient {
	c.user = user
	return c
}

func (c streamClient) request(method, path string, upload io.Reader) *http.Request {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), h.Patience)
	c.t.Cleanup(cancel)
	r, err := http.NewRequestWithContext(ctx, method, c.base+path, upload)
	h.Check(c.t, err)
	r.Header.Set(h.UserHeader, c.user)
	return r
}

// start sends a request, and returns a wait for the reply's header.
func (c streamClient) start(r *http.Request) func() openReply {
	reply, done := openReply{t: c.t, name: c.user + " " + r.URL.Path}, make(chan struct{})
	go func() {
		defer close(done)
		reply.Response, reply.err = c.transport.RoundTrip(r) //nolint:bodyclose // The request's context ends with the test.
	}()
	return func() openReply {
		<-done
		return reply
	}
}

func (c streamClient) get(path string) openReply {
	return c.start(c.request(http.MethodGet, path, nil))()
}

// openReply is a reply whose body has yet to be read, or the failure to get one.
type openReply struct {
	*http.Response
	err  error
	t    *testing.T
	name string
}

func (r openReply) expectStatus(status int) openReply {
	r.t.Helper()
	if r.err != nil {
		r.t.Fatalf("%s: %v", r.name, r.err)
	} else if r.StatusCode != status {
		r.t.Fatalf("%s: got %s, want %d", r.name, r.Status, status)
	}
	return r
}

// expectNext reads the next piece of the body.
func (r openReply) expectNext(want string) openReply {
	r.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r.Body, got); err != nil || string(got) != want {
		r.t.Fatalf("%s: got %.80q and %v, want %.80q", r.name, got, err, want)
	}
	return r
}

// whole reads the rest of a complete reply.
func (r openReply) whole(status int) string {
	r.t.Helper()
	body, err := io.ReadAll(r.expectStatus(status).Body)
	if err != nil {
		r.t.Fatalf("%s: %v", r.name, err)
	}
	return string(body)
}

// expectBroken waits for the server to break the reply off.
func (r openReply) expectBroken() {
	r.t.Helper()
	err := r.err
	if err == nil {
		_, err = io.Copy(io.Discard, r.Body)
	}
	if err == nil || errors.Is(err, context.DeadlineExceeded) || r.err == nil && r.Request.Context().Err() != nil {
		r.t.Fatalf("%s: ended with %v, want it broken off", r.name, err)
	}
}

func (c streamClient) events() openReply {
	c.t.Helper()
	return c.get("/events").expectStatus(admitted).expectNext(firstEvent)
}

// rawSocket is a WebSocket to echoSocket. No library opens one over HTTP/2 or
// HTTP/3, or sends a pong unasked.
type rawSocket struct {
	openReply
	out io.Writer
}

// First bytes of frames.
const textFrame, pingFrame, pongFrame = "\x81", "\x89", "\x8a"

func (c streamClient) socket() rawSocket {
	c.t.Helper()
	r := c.request(http.MethodGet, "/socket", nil)
	r.Header.Set("Sec-WebSocket-Version", "13")
	if c.version == 1 {
		r.Header.Set("Connection", "Upgrade")
		r.Header.Set("Upgrade", "websocket")
		r.Header.Set("Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==")
		reply := c.start(r)().expectStatus(http.StatusSwitchingProtocols)
		context.AfterFunc(r.Context(), func() { reply.Body.Close() })
		return rawSocket{reply, reply.Body.(io.Writer)}
	}
	upload, out := io.Pipe()
	context.AfterFunc(r.Context(), func() { out.Close() })
	r.Method, r.Body = http.MethodConnect, upload
	if c.version == 2 {
		r.Header.Set(":protocol", "websocket")
	} else {
		r.Proto = "websocket"
	}
	return rawSocket{c.start(r)().expectStatus(admitted), out}
}

// send writes a frame that says "hi", under a mask of zeros.
func (s rawSocket) send(kind string) error {
	_, err := io.WriteString(s.out, kind+"\x82\x00\x00\x00\x00hi")
	return err
}

func (s rawSocket) exchange(kind, answer string) {
	s.t.Helper()
	h.Check(s.t, s.send(kind))
	s.expectNext(answer + "\x02hi")
}

func (s rawSocket) expectEcho() {
	s.t.Helper()
	s.exchange(textFrame, textFrame)
}

// expectClosed waits for the server to close the socket.
func (s rawSocket) expectClosed() {
	s.t.Helper()
	if rest, err := io.ReadAll(s.Body); s.Request.Context().Err() != nil {
		s.t.Fatalf("%s stayed open: got %q and %v", s.name, rest, err)
	}
}

// streams opens a WebSocket and an event stream, and returns a wait for their end.
func (c streamClient) streams() (awaitEnd func()) {
	c.t.Helper()
	socket, events := c.socket(), c.events()
	socket.expectEcho()
	return func() {
		c.t.Helper()
		socket.expectClosed()
		events.expectBroken()
	}
}
