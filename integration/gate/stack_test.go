package gate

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
	authenticator := h.StartBackend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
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
	app := h.ProxyTo(t, func(_ http.ResponseWriter, r *http.Request) {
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
	api, alice := server.API("/default"), h.AsJSON(h.Visit("alice", "/app/edit/plan"))
	order := []string{"first", "second", "doc:plan"}
	control := func(name, resource string) h.Request { return h.Action(name, alice).With("Arcs-Resource", resource) }
	expectResource := func(reply h.Reply, state string, position int, want string) {
		t.Helper()
		if got := h.ExpectStanding(t, reply, state, position).Resource; got != want {
			t.Fatalf("the gate of %q answered, want %q", got, want)
		}
	}

	expectResource(server.Expect(http.StatusOK, h.Action("status", alice)), "free", 0, "first")
	for _, resource := range order {
		expectResource(server.Expect(http.StatusOK, control("wait", resource)), "free", 0, resource)
	}
	server.Expect(http.StatusNotFound, control("status", "other"))
	h.ExpectRows(t, api.Info())

	// With all three full, each refuses in its turn. A seat that was queued for is kept.
	api.Expect(1, h.Begin("program", ""), h.Bind("program", "first", ""), h.Bind("program", "second", ""), h.Bind("program", "doc:plan", ""))
	for i, resource := range order {
		expectResource(server.Expect(h.Full, alice), "waiting", 1, resource)
		for _, earlier := range order[:i] {
			h.ExpectHolders(t, api.Info(), earlier, "alice")
		}
		wait := h.StartWait(t, server, alice.With("Arcs-Resource", resource))
		api.Expect(1, h.Release("program", resource))
		expectResource(wait(), "free", 1, resource)
	}
	server.Expect(h.Admitted, alice)

	server.Expect(http.StatusOK, control("release", "second"))
	h.ExpectRows(t, api.Info(), "program|0", "alice|600", "alice|first|1|", "alice|doc:plan|1|")
}

func TestLaterRefusalUndoesOnlyThisRequestsGrants(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 9")+h.Gate("/edit/* editors 9")+
		h.RefusingGate("/edit/* doc:{path.1} 1", "takeover", "fold_case")+h.RefusingGate("/broken doc {query.seats}")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/edit/Zoë"))
	before := api.Info().Rows()

	for range 3 {
		server.Expect(h.Full, h.Visit("bob", "/edit/Zoë"))
		server.Expect(http.StatusInternalServerError, h.Visit("bob", "/broken"))
		h.ExpectRows(t, api.Info(), before...)
	}
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	server.Expect(h.Full, h.Visit("bob", "/edit/Zoë"))
	h.ExpectHolders(t, api.Info(), "seats", "alice", "bob")
	h.ExpectHolders(t, api.Info(), "editors", "alice")

	// A script can only send the name percent-encoded.
	server.Expect(http.StatusOK, h.Action("takeover", h.Visit("carol", "/edit/zoë")).With("Arcs-Resource", url.PathEscape("doc:ZOË")))
	h.ExpectHolders(t, api.Info(), "doc:zoë", "carol")
	h.ExpectHolders(t, api.Info(), "seats", "alice", "bob")
}

func TestLaterGatesCookieRedirectKeepsNoSeat(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 9")+"arcs_gate devices 0 {\nuser {arcs.visitor}\n}\nrespond ok")
	server.Expect(h.Full, h.WithVisitorCookie(t, server, h.Visit("alice", "/")))
	h.ExpectRows(t, api.Info())
}

func TestControlOfALaterGateRenewsNoEarlierSeat(t *testing.T) {
	t.Parallel()
	server, _ := h.StartSite(t, h.RefusingGate("seats 1", "threshold 1s")+h.RefusingGate("/doc doc 1")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/doc"))
	h.Eventually(t, "bob gets the first gate's seat", func() bool {
		h.ExpectStanding(t, server.Expect(http.StatusOK, h.Action("status", h.Visit("alice", "/doc")).With("Arcs-Resource", "doc")), "holding", 0)
		return h.Enters(t, server, "bob")
	})
}

func TestControlOfALaterGatePassesItsLogin(t *testing.T) {
	t.Parallel()
	server, _ := h.StartSite(t, h.Gate("lobby 9")+"handle {\n"+h.BasicAuth(t, "alice")+"arcs_gate seats 1\nrespond ok\n}")
	status := func(r h.Request) h.Request {
		return h.Action("status", r).With(h.UserHeader, "guest").With("Arcs-Resource", "seats")
	}
	server.Expect(http.StatusUnauthorized, status(h.Request{Path: "/"}))
	if s := h.ReadStanding(t, server.Expect(http.StatusOK, status(h.SignedIn("alice")))); s.User != "alice" {
		t.Errorf("got %+v", s)
	}
}

func TestLogoutAtALaterGatePassesEarlierOnes(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate("seats 1")+"arcs_gate /docs/* docs 5 {\nuser {arcs.user}\nlogout */logout\n}\nrespond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/docs/a"))
	server.Expect(h.Admitted, h.Visit("bob", "/docs/logout"))
	// The later gate does not cover this path, so it is no logout.
	server.Expect(h.Full, h.Visit("bob", "/other/logout"))
	h.ExpectHolders(t, api.Info(), "seats", "alice")

	server.Expect(h.Admitted, h.Visit("alice", "/docs/logout"))
	h.ExpectRows(t, api.Info())
}
