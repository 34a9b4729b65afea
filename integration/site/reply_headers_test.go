package site

import (
	"net/http"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// cacheHeaders each tell some cache to keep a reply, most of them whatever Cache-Control says.
var cacheHeaders = map[string]string{
	"Cache-Control":                "public, max-age=300",
	"CDN-Cache-Control":            "max-age=300",
	"Cloudflare-CDN-Cache-Control": "max-age=300",
	"Surrogate-Control":            "max-age=300",
	"Edge-Control":                 "cache-maxage=300s",
	"X-Accel-Expires":              "300",
	"Expires":                      "Thu, 01 Jan 2099 00:00:00 GMT",
}

// cacheEverything returns a header directive that sets cacheHeaders, and has these lines too.
func cacheEverything(lines string) string {
	for name, value := range cacheHeaders {
		lines += "\n" + name + ` "` + value + `"`
	}
	return "header {\n" + lines + "\n}\n"
}

func expectUncacheable(t *testing.T, what string, reply h.Reply) {
	t.Helper()
	for name := range cacheHeaders {
		got := strings.Join(reply.Header.Values(name), ", ")
		if name == "Cache-Control" && strings.TrimSuffix(got, ", no-transform") != "no-store" || name != "Cache-Control" && got != "" {
			t.Errorf("%s (%d) has %s: %q", what, reply.Status, name, got)
			return
		}
	}
}

func TestOurRepliesCannotBeCached(t *testing.T) {
	t.Parallel()
	const frames = "X-Frame-Options SAMEORIGIN\n"
	for name, config := range map[string]struct{ global, header string }{
		"set at once":     {header: cacheEverything(frames)},
		"deferred":        {header: cacheEverything(frames + "-Server")},
		"edited in place": {header: "header {\n" + frames + "Cache-Control no-store max-age=300\ndefer\n}\n"},
		"removed":         {header: "header {\n" + frames + "-Cache-Control\n}\n"},
		"with no idle timeouts": {
			"{\nservers {\ntimeouts {\nread_body_idle -1s\nwrite_idle -1s\n}\n}\n}\n", cacheEverything(frames + "defer"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := h.Start(t, config.global+h.Site(config.header+`
				log
				encode gzip
				handle {
					arcs_api /default*
					arcs_dashboard /dashboard
					arcs_gate /shop shop 1 {
						user {arcs.visitor}
					}
					`+h.Gate("/doc doc 1")+h.Gate("/off off 0", "page off")+h.Gate("/broken broken {query.n}")+`
					respond ok
				}
				handle_errors {
					`+config.header+`
					respond "own page"
				}`))
			app := server.Expect(h.Admitted, h.Visit("alice", "/doc"))
			if strings.Contains(app.Header.Get("Cache-Control"), "no-store") {
				t.Errorf("the app's own reply has %v", app.Header)
			}

			bob := h.Visit("bob", "/doc")
			for what, request := range map[string]h.Request{
				"the cookie's redirect":  {Path: "/shop"},
				"the redirect back":      {Path: "/shop?arcs_cookie=1", Header: h.WithVisitorCookie(t, server, h.Request{Path: "/shop"}).Header},
				"a second offer":         {Path: "/shop?arcs_cookie=1"},
				"a refusal":              bob,
				"the page":               bob.With("Accept", "text/html"),
				"a status":               h.Action("status", bob),
				"an error route's page":  h.Visit("bob", "/off"),
				"a bad capacity's page":  h.Visit("bob", "/broken?n=many"),
				"a call":                 h.PostJSON("/default", `{"Method":"Info"}`),
				"a bad stream":           {Path: "/default/events?x=1"},
				"the dashboard":          {Path: "/dashboard"},
				"the dashboard's data":   {Path: "/dashboard?data=live"},
				"the dashboard's export": {Path: "/dashboard?data=csv&range=2d"},
				"the dashboard's denial": {Path: "/dashboard", Header: h.Header{"X-Forwarded-For": "127.0.0.1"}},
			} {
				reply := server.Send(request)
				expectUncacheable(t, what, reply)
				if reply.Header.Get("X-Frame-Options") == "" {
					t.Errorf("%s lacks the site's other headers: %v", what, reply.Header)
				}
			}
			expectUncacheable(t, "the event stream", readFirstEvent(t, server, h.Request{Path: "/default/events"}))
		})
	}
}

// Our pages bring their own policy, but the site still says who may frame them.
func TestSitesFrameAncestorsStay(t *testing.T) {
	t.Parallel()
	for _, deferred := range []string{"", ">"} {
		server := h.Start(t, h.Site("header "+deferred+`Content-Security-Policy "default-src 'self'; Frame-Ancestors 'none'"`+"\n"+h.Gate("seats 0")))
		page := server.Expect(http.StatusTooManyRequests, h.Visit("bob", "/").With("Accept", "text/html"))
		policies := strings.Join(page.Header.Values("Content-Security-Policy"), ", ")
		h.ExpectMention(t, policies, "script-src 'sha256-", "Frame-Ancestors 'none'")
		if strings.Contains(policies, "default-src 'self'") {
			t.Errorf("the page has the policies %s", policies)
		}
	}
}
