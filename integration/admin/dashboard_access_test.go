package admin

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestDashboardAccess(t *testing.T) {
	t.Parallel()
	// A trusted proxy's header stands in for a remote client.
	const trustLoopback = "{\nservers {\ntrusted_proxies static 127.0.0.1\n}\n}\n"
	login := h.BasicAuth(t, "root", "Root", "bob")
	server := h.Start(t, trustLoopback+h.Site(`
		handle_path /api/* {
			arcs_api
		}
		arcs_dashboard /default
		arcs_dashboard /allow {
			allow 192.0.2.0/24
		}
		arcs_dashboard /no-login {
			user {vars.nobody}
			admins root
		}
		handle /admins {
			arcs_dashboard {
				admins carol
				admins root
			}
			`+login+`
		}
		handle /both {
			arcs_dashboard {
				allow 192.0.2.0/24
				admins root
			}
			`+login+`
		}`))
	saveState(server.API("/api/default"), "doc", "draft")
	var (
		office = h.Header{"X-Forwarded-For": "192.0.2.7"}
		away   = h.Header{"X-Forwarded-For": "198.51.100.7"}
		public = h.Header{"Host": "app.example.com"}
		root   = h.SignedIn("root").Header
	)
	for _, c := range []struct {
		path    string
		headers []h.Header
		// mend is the option that a refusal names. It is empty if the client passes.
		mend string
	}{
		{"/default", nil, ""},
		{"/default", []h.Header{{"Host": "localhost"}}, ""},
		{"/default", []h.Header{public}, "`allow`"},
		{"/default", []h.Header{away}, "`admins`"},
		{"/default", []h.Header{{"Forwarded": "for=192.0.2.7"}}, "`allow`"},
		{"/allow", []h.Header{office, public}, ""},
		{"/allow", []h.Header{away}, "`allow`"},
		{"/allow", nil, "`allow`"},
		{"/no-login", []h.Header{root}, "`admins`"},
		{"/admins", []h.Header{root, away, public}, ""},
		{"/admins", []h.Header{h.SignedIn("bob").Header}, "`admins`"},
		{"/admins", []h.Header{h.SignedIn("Root").Header}, "`admins`"},
		{"/both", []h.Header{root, office}, ""},
		{"/both", []h.Header{root, away}, "`allow`"},
		{"/both", []h.Header{h.SignedIn("bob").Header, office}, "`admins`"},
	} {
		for _, request := range []h.Request{
			{Path: c.path},
			{Path: c.path + "?data=live"},
			{Path: c.path + "?data=search&application=default&text=a"},
			{Path: c.path + "?data=history&application=default&range=2d"},
			{Path: c.path + "?data=csv&application=default&range=2d"},
			{Path: c.path + "?data=saved&application=default"},
			{Path: c.path + "?data=state&application=default&resource=doc"},
			forced(c.path, "end", "nobody", ""),
			forced(c.path, "delete", "", "nothing"),
			discarding(c.path, "nothing"),
		} {
			header := h.Header{}
			for _, part := range append(c.headers, request.Header) {
				maps.Copy(header, part)
			}
			request.Header = header
			switch {
			case c.mend != "":
				h.ExpectMention(t, server.Expect(http.StatusForbidden, request).Body, c.mend)
			case request.Method == http.MethodPost:
				server.Expect(http.StatusNotFound, request)
			default:
				server.Expect(http.StatusOK, request)
			}
		}
	}
	server.Expect(http.StatusUnauthorized, h.Request{Path: "/admins"})
	server.AwaitLog("access denied", "arcs_dashboard", "198.51.100.7")
}

func TestDashboardActsOnlyForItsOwnPage(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, "arcs_dashboard")
	api.Expect(1, h.Begin("alice", ""), h.Bind("alice", "doc", ""))
	end := forced("/", "end", "alice", "")
	for _, request := range []h.Request{
		end.With("Sec-Fetch-Site", "cross-site"),
		end.With("Sec-Fetch-Site", "same-site"),
		end.With("Origin", "https://page.example.com"),
		end.With("Origin", "null"),
		forced("/", "delete", "", "doc").With("Sec-Fetch-Site", "cross-site"),
		discarding("/", "scan").With("Origin", "https://page.example.com"),
	} {
		h.ExpectMention(t, server.Expect(http.StatusForbidden, request).Body, "origin")
	}
	page := server.Expect(http.StatusOK, h.Request{Path: "/?" + end.Body})
	server.Expect(http.StatusBadRequest, h.Request{Method: http.MethodPost, Path: "/?" + end.Body})
	server.Expect(http.StatusForbidden, end.With("X-Forwarded-For", "127.0.0.1"))
	h.ExpectHolders(t, api.Info(), "doc", "alice")

	policy := page.Header.Get("Content-Security-Policy")
	h.ExpectMention(t, policy, "default-src 'none'", "frame-ancestors 'none'", "script-src 'nonce-")
	if strings.Contains(policy, "unsafe") || policy == server.Send(h.Request{Path: "/"}).Header.Get("Content-Security-Policy") {
		t.Errorf("the policy is lax, or its nonce is used again: %s", policy)
	}
	server.Expect(http.StatusNoContent, end.With("Origin", server.URL))
	h.ExpectHolders(t, api.Info(), "doc")
}

func TestDashboardMounts(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Site(h.RefusingGate("seats 0")+`
		arcs_dashboard /exact
		arcs_dashboard /below/*
		handle_path /stripped* {
			arcs_dashboard
		}
		respond app`))
	for _, path := range []string{"/exact", "/below/", "/below/deeper", "/stripped", "/stripped/"} {
		h.ExpectMention(t, server.Expect(http.StatusOK, h.Request{Path: path}).Body, "<title>Seats</title>")
		h.ExpectMention(t, server.Expect(http.StatusOK, h.Request{Path: path + "?data=live"}).Body, `"resource":"seats"`)
		server.Expect(http.StatusNotFound, forced(path, "end", "nobody", ""))
	}
	server.Expect(h.Full, h.Visit("alice", "/other?data=live"))

	h.Check(t, server.Reload(server.Adapt(h.Site(h.RefusingGate("seats 0")+"arcs_dashboard"))))
	h.ExpectMention(t, server.Expect(http.StatusOK, h.Request{Path: "/"}).Body, "<title>Seats</title>")
}

func TestDashboardConfigMistakes(t *testing.T) {
	t.Parallel()
	server := h.New(t, "")
	for directive, mend := range map[string]string{
		"arcs_dashboard seats":              "matcher",
		"arcs_dashboard {\nadmin root\n}":   "allow, admins and user",
		"arcs_dashboard {\nadmins\n}":       "admins alice",
		"arcs_dashboard {\nadmins \"\"\n}":  "empty name",
		"arcs_dashboard {\nallow office\n}": "10.0.0.0/8",
	} {
		h.ExpectError(t, server.Validate(h.Site(directive)), mend, ".caddyfile:")
	}
}

func TestExampleServesTheDashboard(t *testing.T) {
	t.Parallel()
	server := h.NewExample(t)
	server.Start()
	h.ExpectMention(t, server.Expect(h.Admitted, h.SignedIn("alice")).Body, `href="/dashboard"`)
	for _, path := range []string{"/dashboard", "/dashboard/"} {
		h.ExpectMention(t, server.Expect(http.StatusOK, h.Request{Path: path + "?data=live"}).Body, `"user":"alice"`)
		server.Expect(http.StatusForbidden, h.Request{Path: path}.With("X-Forwarded-For", "192.0.2.7"))
	}
}
