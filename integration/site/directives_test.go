package site

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// placements arrange OURS (a gate, the API and the dashboard), THEIRS (a standard directive) and the APP.
var placements = map[string]string{
	"side by side":          "THEIRS\nOURS\nAPP",
	"ours in handle":        "THEIRS\nhandle {\nOURS\nAPP\n}",
	"ours in route":         "THEIRS\nroute {\nOURS\nAPP\n}",
	"theirs in handle":      "OURS\nhandle {\nTHEIRS\nAPP\n}",
	"theirs in route":       "OURS\nroute {\nTHEIRS\nAPP\n}",
	"both in handle":        "handle {\nTHEIRS\nOURS\nAPP\n}",
	"theirs first in route": "route {\nTHEIRS\nOURS\nAPP\n}",
	"ours first in route":   "route {\nOURS\nTHEIRS\nAPP\n}",
}

// directiveSite is one directive in one placement, under a host name of its own.
type directiveSite struct {
	directive, placement string
	sample               directiveSample
	name, url            string
}

// comesFirst reports whether the directive answers the gate's requests before they get to it.
func (s directiveSite) comesFirst() bool {
	switch s.placement {
	case "theirs first in route":
		return s.sample.answers || s.sample.takesEdits
	case "ours in route":
		return s.sample.takesEdits
	case "ours in handle":
		// Caddy orders route after handle.
		return s.sample.takesEdits && s.directive != "route"
	}
	return false
}

// block returns the site's config. Every site also executes and caches all that
// it can, since the directive may be what lets a reply of ours through to that.
func (s directiveSite) block() string {
	resource := s.name + ":{path.1}"
	if s.directive == "error" || s.directive == "file_server" {
		// These show no editor, so a lock would name no holder.
		resource = s.name + ":plan"
	}
	ours := "arcs_api /default* {\nallow 127.0.0.1\n}\narcs_dashboard /dashboard {\nallow 127.0.0.1\n}\n" +
		h.Gate("@edit "+resource+" 1", "show_holders")
	app := fmt.Sprintf("respond %q", appPage)
	if s.sample.answers {
		app = ""
	}
	return s.url + " {\n@edit {\nmethod GET POST\npath /edit/*\n}\ntemplates {\nmime \"\"\n}\n" + cacheEverything("defer") +
		strings.NewReplacer("THEIRS", s.sample.text, "OURS", ours, "APP", app).Replace(placements[s.placement]) + "\n}\n"
}

const directivesPreamble = `{
	default_bind 127.0.0.1
	auto_https disable_redirects
	skip_install_trust
}
&(executing) {
	templates
}
`

func TestBesideEveryDirective(t *testing.T) {
	t.Parallel()
	samples, plainPort, tlsPort := directiveSamples(t), h.FreePort(t), h.FreePort(t)
	var loading, failing []directiveSite
	config := directivesPreamble
	for _, directive := range slices.Sorted(maps.Keys(samples)) {
		for _, placement := range slices.Sorted(maps.Keys(placements)) {
			s := directiveSite{directive: directive, placement: placement, sample: samples[directive]}
			s.name = strings.NewReplacer(" ", "-", "_", "-").Replace(directive + "." + placement)
			if s.url = "http://" + s.name + ".localhost:" + plainPort; directive == "tls" {
				s.url = "https://" + s.name + ".localhost:" + tlsPort
			}
			switch {
			case s.sample.siteOnly && !strings.HasPrefix(placements[placement], "THEIRS"):
			case s.comesFirst() && (s.sample.servesApp || s.sample.takesEdits):
				failing = append(failing, s)
			case s.comesFirst():
				// No request gets to the gate, and the config loads all the same. docs/reference/gate.md says so.
			default:
				loading, config = append(loading, s), config+s.block()
			}
		}
	}

	server, client := startWithCanary(t, config), loopbackClient(t)
	for _, s := range loading {
		t.Run(s.directive+"/"+s.placement, func(t *testing.T) { s.try(t, client) })
	}
	for _, s := range failing {
		t.Run(s.directive+"/"+s.placement, func(t *testing.T) {
			h.ExpectError(t, server.Validate(directivesPreamble+s.block()), "arcs_gate "+s.name, "with the gate first")
		})
	}
}

// loopbackClient reaches every host name on this machine, and takes Caddy's own certificates.
func loopbackClient(t *testing.T) *http.Client {
	transport := &http.Transport{
		MaxIdleConns:    4,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			_, port, _ := net.SplitHostPort(address)
			return new(net.Dialer).DialContext(ctx, network, "127.0.0.1:"+port)
		},
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: h.Patience}
}

// send returns a reply with no status if none came.
func (s directiveSite) send(t *testing.T, client *http.Client, r h.Request) h.Reply {
	t.Helper()
	request, err := r.HTTP(s.url)
	h.Check(t, err)
	request.SetBasicAuth("anyone", "demo")
	if s.directive == "metrics" {
		// The site executes every reply of the app's, and compressed figures can contain {{ by chance.
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := client.Do(request)
	if err != nil {
		return h.Reply{Body: err.Error()}
	}
	defer response.Body.Close()
	reply, err := h.ReadReply(response)
	h.Check(t, err)
	return reply
}

func (s directiveSite) try(t *testing.T, client *http.Client) {
	holder := h.Visit(s.name+" "+templateText, "/edit/plan")
	if s.directive == "tls" {
		h.Eventually(t, "the site has its certificate", func() bool { return s.send(t, client, holder).Status != 0 })
	}
	if reply := s.send(t, client, holder); reply.Body != appPage && !s.sample.answers {
		t.Fatalf("the first user did not get the app: %v", reply)
	}

	expectOurs := func(what string, status int, reply h.Reply) {
		t.Helper()
		if reply.Status != status {
			t.Fatalf("%s: got %.200v, want %d", what, reply, status)
		}
		expectVerbatim(t, what, reply)
		expectUncacheable(t, what, reply)
	}
	rival := h.Visit("rival of "+s.name, "/edit/plan")
	expectOurs("a refusal", h.Full, s.send(t, client, rival))
	expectOurs("a refused form", h.Full, s.send(t, client, postForm(rival, "text="+url.QueryEscape(templateText)).With("Accept", "text/html")))
	expectOurs("a status", http.StatusOK, s.send(t, client, h.Action("status", rival)))

	resource := url.QueryEscape(s.name + ":plan")
	for what, request := range map[string]h.Request{
		"Info":          h.PostAs(h.FormPost.ContentType, "Method=Info&ResourceID="+resource),
		"the dashboard": {Path: "/dashboard?data=live&resource=" + resource},
	} {
		if reply := s.send(t, client, request); !s.sample.mayTakeAPI || reply.Body != appPage {
			expectOurs(what, http.StatusOK, reply)
		}
	}
}
