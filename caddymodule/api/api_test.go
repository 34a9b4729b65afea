package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/file"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

const (
	secret = "open sesame"
	bearer = "Authorization: Bearer " + secret
	remote = "192.0.2.1:1234"
	origin = "Origin: https://example.com"
)

var (
	basic = "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+secret))
	plain = &host.Application{ID: "plain", Limits: rules.Limits{Users: 1}}
	keyed = &host.Application{ID: "keyed", Keys: []host.Key{host.NewKey(secret), host.NewKey("second")}}
)

// testApp stands in for the arcs app, whose package imports this one.
type testApp struct {
	host.App
	applications []*host.Application
	node         *node.Node
}

func (a *testApp) Applications() []*host.Application { return a.applications }

func (a *testApp) Application(id string) (*host.Application, error) {
	for _, application := range a.applications {
		if strings.EqualFold(id, application.ID) {
			return application, nil
		}
	}
	return nil, fmt.Errorf("unknown application %q", id)
}

func (a *testApp) Node(context.Context) (*node.Node, error) {
	if a.node == nil {
		return nil, host.ErrNotStarted
	}
	return a.node, nil
}

type unobserved struct{}

func (unobserved) Changed([]arcs.Event)    {}
func (unobserved) StoreFailed(error)       {}
func (unobserved) StoreRecovered()         {}
func (unobserved) SnapshotFailed(error)    {}
func (unobserved) Committed(time.Duration) {}
func (unobserved) Refused(_, _ string)     {}

func newHandler(t *testing.T, allow string, applications ...*host.Application) (*Handler, *observer.ObservedLogs) {
	t.Helper()
	opened, err := file.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	running, err := node.Open(t.Context(), opened, unobserved{}, engine.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = running.Close() })
	core, logs := observer.New(zap.DebugLevel)
	handler := &Handler{Allow: strings.Fields(allow)}
	if err := handler.connect(&testApp{applications: applications, node: running}, zap.New(core)); err != nil {
		t.Fatal(err)
	}
	return handler, logs
}

// call is a Begin for alice, from loopback, unless it says otherwise.
type call struct {
	path, peer, body string
	headers          []string // "Name: value"
}

func (c call) request() *http.Request {
	r := httptest.NewRequest(http.MethodPost, "http://localhost"+c.path, strings.NewReader(cmp.Or(c.body, "Begin\nalice")))
	r.RemoteAddr = cmp.Or(c.peer, "127.0.0.1:1234")
	for _, header := range c.headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return caddyhttp.PrepareRequest(r, caddy.NewReplacer(), nil, new(caddyhttp.Server))
}

func serve(t *testing.T, handler *Handler, r *http.Request) *httptest.ResponseRecorder {
	t.Helper()
	reply := httptest.NewRecorder()
	if err := handler.ServeHTTP(reply, r, nil); err != nil {
		t.Fatal(err)
	}
	return reply
}

func expect(t *testing.T, handler *Handler, c call, status int, mention string) {
	t.Helper()
	reply := serve(t, handler, c.request())
	if reply.Code != status || !strings.Contains(reply.Body.String(), mention) {
		t.Errorf("%+v: got %d %q, want %d with %q", c, reply.Code, reply.Body, status, mention)
	}
	if challenged := reply.Header().Get("WWW-Authenticate") != ""; challenged != (status == http.StatusUnauthorized) {
		t.Errorf("%+v: status %d with headers %v", c, reply.Code, reply.Header())
	}
}

func TestPathNamesTheApplication(t *testing.T) {
	handler, _ := newHandler(t, "", plain)
	expect(t, handler, call{path: "/plain"}, 200, "1")
	// The one user that the limit allows is alice, under any spelling.
	expect(t, handler, call{path: "/PLAIN/", body: "Begin\nbob"}, 200, "0")
	expect(t, handler, call{path: "/other"}, 404, `unknown application "other"`)
	expect(t, handler, call{path: "/"}, 404, "/<ApplicationID>")
	expect(t, handler, call{path: "/arcs/plain"}, 404, "handle_path")
}

func TestWithoutKeys(t *testing.T) {
	handler, _ := newHandler(t, "", plain)
	expect(t, handler, call{path: "/plain", peer: remote}, 403, "`allow`")
	expect(t, handler, call{path: "/plain", headers: []string{"X-Forwarded-For: 127.0.0.1"}}, 403, "`trusted_proxies`")
	expect(t, handler, call{path: "/plain", headers: []string{origin}}, 403, "`api_key`")
	expect(t, handler, call{path: "/plain", headers: []string{"Origin: http://localhost"}}, 403, "`api_key`")
	expect(t, handler, call{path: "/other", headers: []string{origin}}, 403, "`api_key`")
	expect(t, handler, call{path: "/plain", body: "CheckIn\nalice"}, 200, "-1")
}

func TestKeys(t *testing.T) {
	handler, _ := newHandler(t, "", plain, keyed)
	for _, headers := range [][]string{
		{bearer}, {basic}, {"Authorization: bearer  second"}, {basic, origin},
		{bearer, origin, "Sec-Fetch-Site: cross-site", "X-Forwarded-For: 192.0.2.2"},
	} {
		expect(t, handler, call{path: "/keyed", peer: remote, headers: headers}, 200, "1")
	}
	for _, headers := range [][]string{
		nil, {bearer + "!"}, {strings.ToUpper(bearer)}, {"Authorization: Bearer"}, {"Authorization: " + secret}, {"Authorization: Basic " + secret},
	} {
		expect(t, handler, call{path: "/keyed", headers: headers}, 401, "`api_key`")
	}
	expect(t, handler, call{path: "/keyed", headers: []string{basic, origin, "Sec-Fetch-Site: cross-site"}}, 403, "Bearer")
	expect(t, handler, call{path: "/plain", peer: remote, headers: []string{bearer}}, 401, "`allow`")
	expect(t, handler, call{path: "/plain"}, 200, "1")
}

func TestAllow(t *testing.T) {
	handler, _ := newHandler(t, "192.0.2.0/24", plain, keyed)
	expect(t, handler, call{path: "/plain", peer: remote}, 200, "1")
	expect(t, handler, call{path: "/plain", peer: remote, headers: []string{origin}}, 403, "`api_key`")
	expect(t, handler, call{path: "/plain", headers: []string{"X-Forwarded-For: 192.0.2.1"}}, 403, "`allow`")
	expect(t, handler, call{path: "/keyed", peer: remote}, 401, "`api_key`")
	expect(t, handler, call{path: "/keyed", peer: remote, headers: []string{bearer}}, 200, "1")
	expect(t, handler, call{path: "/keyed", headers: []string{bearer}}, 403, "`allow`")

	early := call{path: "/plain", peer: remote}.request()
	early.TLS = &tls.ConnectionState{}
	if status := serve(t, handler, early).Code; status != http.StatusTooEarly {
		t.Errorf("TLS early data got %d", status)
	}
}

func TestClosedAPIHidesItsApplications(t *testing.T) {
	for _, allow := range []string{"", "10.0.0.0/8"} {
		for _, applications := range [][]*host.Application{{plain}, {plain, keyed}} {
			handler, _ := newHandler(t, allow, applications...)
			answers := map[string]bool{}
			for _, path := range []string{"/plain", "/keyed", "/other", "/"} {
				reply := serve(t, handler, call{path: path, peer: remote}.request())
				answers[fmt.Sprint(reply.Code, reply.Header(), reply.Body)] = true
			}
			if len(answers) != 1 {
				t.Errorf("allow %q: the answers differ: %v", allow, answers)
			}
		}
	}
}

func TestDenialsAreLoggedSparinglyAndWithoutSecrets(t *testing.T) {
	handler, logs := newHandler(t, "10.0.0.0/8", keyed)
	for range 100 {
		expect(t, handler, call{path: "/keyed", peer: remote, headers: []string{bearer}}, 403, "`allow`")
	}
	written := logs.FilterMessage("access denied").FilterField(zap.String("client_ip", "192.0.2.1"))
	if written.Len() == 0 || written.Len() == 100 || strings.Contains(fmt.Sprint(logs.All()), secret) {
		t.Errorf("logged %v", logs.All())
	}
}

func TestConfigThatNeverStarted(t *testing.T) {
	handler := new(Handler)
	if err := handler.connect(&testApp{applications: []*host.Application{plain}}, zap.NewNop()); err != nil {
		t.Fatal(err)
	}
	expect(t, handler, call{path: "/plain"}, 503, "failed to load")
}

func TestWSDLAddressIsTheClients(t *testing.T) {
	handler, _ := newHandler(t, "127.0.0.1", plain)
	forwarded := []string{"X-Forwarded-Proto: HTTPS, http", "X-Forwarded-Host: example.com:8443, inner"}
	for _, test := range []struct {
		headers         []string
		trusted, secure bool
		want            string
	}{
		{want: "http://localhost/my%20arcs/Plain"},
		{secure: true, want: "https://localhost/my%20arcs/Plain"},
		{headers: forwarded, want: "http://localhost/my%20arcs/Plain"},
		{headers: forwarded, trusted: true, want: "https://example.com:8443/my%20arcs/Plain"},
		{headers: []string{"X-Forwarded-Proto: ftp"}, trusted: true, want: "http://localhost/my%20arcs/Plain"},
	} {
		r := call{path: "/my%20arcs/Plain?wsdl", headers: test.headers}.request()
		r.Method = http.MethodGet
		r.URL.Path = "/Plain" // as handle_path leaves it
		caddyhttp.SetVar(r.Context(), caddyhttp.TrustedProxyVarKey, test.trusted)
		if test.secure {
			r.TLS = &tls.ConnectionState{HandshakeComplete: true}
		}
		if got := publicURL(r); got != test.want || !strings.Contains(serve(t, handler, r).Body.String(), `"`+test.want+`"`) {
			t.Errorf("%+v: the address is %s, or the WSDL lacks it", test, got)
		}
	}
}
