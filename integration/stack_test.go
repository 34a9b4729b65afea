package integration

import (
	"net/http"
	"net/url"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// stackedSites each put /app/edit/plan through the gates "first", "second" and
// "doc:plan", in that order.
func stackedSites(t *testing.T, app string) map[string]string {
	t.Helper()
	const api = "arcs_api /default\n"
	block := func(head, inside string) string { return head + " {\n" + inside + "\n}\n" }
	first, second, doc := h.Gate("first 1"), h.Gate("second 1"), h.Gate("doc:{file} 1")
	authenticator := startBackend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Remote-User", r.Header.Get(h.UserHeader))
	}))
	return map[string]string{
		// Caddy would sort these by their matchers, the other way round.
		"side by side": h.Site(api + first + h.Gate("/app/* second 1") + h.Gate("/app/edit/* doc:{file} 1") + app),
		"handle": h.Site(api + first + block("handle /app/other", h.Gate("other 0")) +
			block("handle /app/*", second+block("handle /app/edit/*", doc+app)) + block("handle", h.Gate("other 0"))),
		"handle_path": h.Site(api + first + block("handle_path /app/*", second+h.Gate("/edit/* doc:{path.1} 1")+"encode gzip\n"+app)),
		"route":       h.Site(api + block("route", first+block("route /app/*", second)+"header X-Frame-Options DENY\n"+doc+app)),
		"out of a block": h.Site(api + block("handle /app/*", first+block("handle /app/edit/*", second)) +
			block("route", "vars name {file}\n"+h.Gate("doc:{vars.name} 1")+app)),
		"named routes": block("&(front)", first) + block("&(back)", doc+app) + h.Site(api+
			block("handle /app/edit/other", block("route", "invoke front\n"+h.Gate("other 0")))+
			block("handle", block("route", "invoke front\n"+second+"invoke back"))),
		"forward_auth between": h.Site(api + first + block("handle",
			block("forward_auth "+authenticator, "uri /\ncopy_headers Remote-User")+block("arcs_gate second 1", "user {header.Remote-User}")+doc+app)),
	}
}

func TestStackedGates(t *testing.T) {
	t.Parallel()
	app := proxyTo(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Arcs-Action") != "" {
			t.Errorf("a control request reached the app: %v", r.Header)
		}
	})
	for name, config := range stackedSites(t, app) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			useStackedGates(t, h.Start(t, config))
		})
	}
}

func useStackedGates(t *testing.T, server *h.Server) {
	api, alice := server.API("/default"), asJSON(h.Visit("alice", "/app/edit/plan"))
	order := []string{"first", "second", "doc:plan"}
	control := func(name, resource string) h.Request { return action(name, alice).With("Arcs-Resource", resource) }
	expectResource := func(reply h.Reply, state string, position int, want string) {
		t.Helper()
		if got := expectStanding(t, reply, state, position).Resource; got != want {
			t.Fatalf("the gate of %q answered, want %q", got, want)
		}
	}

	expectResource(server.Expect(http.StatusOK, action("status", alice)), "free", 0, "first")
	for _, resource := range order {
		expectResource(server.Expect(http.StatusOK, control("wait", resource)), "free", 0, resource)
	}
	server.Expect(http.StatusNotFound, control("status", "other"))
	expectRows(t, api.Info())

	// With all three full, each refuses in its turn. A seat that was queued for is kept.
	api.Expect(1, h.Begin("program", ""), h.Bind("program", "first", ""), h.Bind("program", "second", ""), h.Bind("program", "doc:plan", ""))
	for i, resource := range order {
		expectResource(server.Expect(full, alice), "waiting", 1, resource)
		for _, earlier := range order[:i] {
			expectHolders(t, api, earlier, "alice")
		}
		wait := startWait(t, server, alice.With("Arcs-Resource", resource))
		api.Expect(1, h.Release("program", resource))
		expectResource(wait(), "free", 1, resource)
	}
	server.Expect(admitted, alice)

	server.Expect(http.StatusOK, control("release", "second"))
	expectRows(t, api.Info(), "program|0", "alice|600", "alice|first|1|", "alice|doc:plan|1|")
}

func TestLaterRefusalUndoesOnlyThisRequestsGrants(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, h.Gate("seats 9")+h.Gate("/edit/* editors 9")+
		gate("/edit/* doc:{path.1} 1", "takeover", "fold_case")+gate("/broken doc {query.seats}")+"respond ok")
	server.Expect(admitted, h.Visit("alice", "/edit/Zoë"))
	before := api.Info().Rows()

	for range 3 {
		server.Expect(full, h.Visit("bob", "/edit/Zoë"))
		server.Expect(http.StatusInternalServerError, h.Visit("bob", "/broken"))
		expectRows(t, api.Info(), before...)
	}
	server.Expect(admitted, h.Visit("bob", "/"))
	server.Expect(full, h.Visit("bob", "/edit/Zoë"))
	expectHolders(t, api, "seats", "alice", "bob")
	expectHolders(t, api, "editors", "alice")

	// A script can only send the name percent-encoded.
	server.Expect(http.StatusOK, action("takeover", h.Visit("carol", "/edit/zoë")).With("Arcs-Resource", url.PathEscape("doc:ZOË")))
	expectHolders(t, api, "doc:zoë", "carol")
	expectHolders(t, api, "seats", "alice", "bob")
}

func TestLaterGatesCookieRedirectKeepsNoSeat(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, h.Gate("seats 9")+"arcs_gate devices 0 {\nuser {arcs.visitor}\n}\nrespond ok")
	server.Expect(full, withVisitorCookie(t, server, h.Visit("alice", "/")))
	expectRows(t, api.Info())
}

func TestControlOfALaterGateRenewsNoEarlierSeat(t *testing.T) {
	t.Parallel()
	server, _ := startSite(t, gate("seats 1", "threshold 1s")+gate("/doc doc 1")+"respond ok")
	server.Expect(admitted, h.Visit("alice", "/doc"))
	h.Eventually(t, "bob gets the first gate's seat", func() bool {
		expectStanding(t, server.Expect(http.StatusOK, action("status", h.Visit("alice", "/doc")).With("Arcs-Resource", "doc")), "holding", 0)
		return enters(t, server, "bob")
	})
}

func TestControlOfALaterGatePassesItsLogin(t *testing.T) {
	t.Parallel()
	server, _ := startSite(t, h.Gate("lobby 9")+"handle {\n"+basicAuth(t, "alice")+"arcs_gate seats 1\nrespond ok\n}")
	status := func(r h.Request) h.Request {
		return action("status", r).With(h.UserHeader, "guest").With("Arcs-Resource", "seats")
	}
	server.Expect(http.StatusUnauthorized, status(h.Request{Path: "/"}))
	if s := readStanding(t, server.Expect(http.StatusOK, status(signedIn("alice")))); s.User != "alice" {
		t.Errorf("got %+v", s)
	}
}

// withVisitorCookie returns the request as a new browser would repeat it.
func withVisitorCookie(t *testing.T, server *h.Server, visit h.Request) h.Request {
	t.Helper()
	cookie, err := http.ParseSetCookie(server.Expect(http.StatusTemporaryRedirect, visit).Header.Get("Set-Cookie"))
	h.Check(t, err)
	return visit.With("Cookie", cookie.Name+"="+cookie.Value)
}

func TestLogoutAtALaterGatePassesEarlierOnes(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, gate("seats 1")+"arcs_gate /docs/* docs 5 {\nuser {arcs.user}\nlogout */logout\n}\nrespond ok")
	server.Expect(admitted, h.Visit("alice", "/docs/a"))
	server.Expect(admitted, h.Visit("bob", "/docs/logout"))
	// The later gate does not cover this path, so it is no logout.
	server.Expect(full, h.Visit("bob", "/other/logout"))
	expectHolders(t, api, "seats", "alice")

	server.Expect(admitted, h.Visit("alice", "/docs/logout"))
	expectRows(t, api.Info())
}
