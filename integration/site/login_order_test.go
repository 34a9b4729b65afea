package site

import (
	"net/http"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// forwardAuth starts a service that lets everyone through and names those who
// have a session. It returns the directive that asks that service.
func forwardAuth(t *testing.T, matcher string) string {
	t.Helper()
	service := h.StartBackend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if session, err := r.Cookie("session"); err == nil {
			w.Header().Set("Remote-User", session.Value)
		}
	}))
	return "forward_auth " + matcher + " " + service + " {\nuri /\ncopy_headers Remote-User Remote-Groups Remote-Plan>X-Plan\n}\n"
}

const remoteUserGate = "arcs_gate seats 1 {\nuser {header.Remote-User}\nlogout /logout\n}\n"

func TestTrustingWhatALaterLoginSetsFailsTheLoad(t *testing.T) {
	t.Parallel()
	sso, basic := forwardAuth(t, ""), h.BasicAuth(t, "alice")
	later := func(directives string) string { return "handle {\n" + directives + "respond ok\n}\n" }
	for name, test := range map[string]struct{ config, mention string }{
		"user":               {h.Site(remoteUserGate + later(sso)), "Remote-User"},
		"set for one path":   {h.Site("request_header /healthz Remote-User monitor\n" + remoteUserGate + later(sso)), "Remote-User"},
		"lower case":         {h.Site("arcs_gate seats 1 {\nuser {header.remote-user}\n}\n" + later(sso)), "Remote-User"},
		"route":              {h.Site("route {\n" + remoteUserGate + sso + "}"), "Remote-User"},
		"one of two handles": {h.Site(remoteUserGate + "handle /public {\nrespond ok\n}\n" + later(sso)), "Remote-User"},
		"second gate":        {h.Site(h.RefusingGate("lobby 9") + "handle /app/* {\n" + remoteUserGate + later(sso) + "}"), "Remote-User"},
		"named login":        {"&(login) {\n" + sso + "}\n" + h.Site(remoteUserGate+"invoke login"), "Remote-User"},
		"named gate":         {"&(gate) {\n" + remoteUserGate + "}\n" + h.Site("invoke gate\n"+later(sso)), "Remote-User"},
		"capacity":           {h.Site(h.RefusingGate("seats {header.X-Plan}") + later(sso)), "X-Plan"},
		"priority":           {h.Site(h.RefusingGate("seats 1", "priority {header.X-Plan}") + later(sso)), "X-Plan"},
		"resource":           {h.Site(h.RefusingGate("team:{header.Remote-Groups} 1") + later(sso)), "Remote-Groups"},
		"matcher":            {h.Site("@guests not header Remote-Groups *staff*\n" + h.RefusingGate("@guests seats 1") + later(sso)), "Remote-Groups"},
		"block's matcher": {
			h.Site("@guests `{header.X-Plan} != 'paid'`\nroute {\nroute @guests {\n" + h.RefusingGate("seats 1") + "}\n" + sso + "}"), "X-Plan"},
		"map": {h.Site("map {header.Remote-Groups} {seats} {\nstaff 20\ndefault 18\n}\n" + h.RefusingGate("seats {seats}") + later(sso)), "Remote-Groups"},
		// Caddy runs vars before forward_auth, even in one block.
		"vars":           {h.Site(sso + "vars http.auth.user.id {header.Remote-User}\narcs_gate seats 1"), "Remote-User"},
		"dashboard":      {h.Site(sso + "vars http.auth.user.id {header.Remote-User}\narcs_dashboard {\nadmins alice\n}"), "Remote-User"},
		"request_header": {h.Site(h.RefusingGate("seats 1") + later(basic+"request_header X-User {http.auth.user.id}\n")), "X-User"},
		"anonymous pass": {h.Site("arcs_gate seats 1 {\nanonymous pass\n}\n" + later(basic)), "http.auth.user.id"},
		"map of the login": {
			h.Site("map {http.auth.user.id} {rank} {\nalice 1\n}\n" + h.RefusingGate("seats 1", "priority {rank}") + later(basic)), "http.auth.user.id"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h.ExpectError(t, h.New(t, "").Validate(test.config), test.mention, "route block")
		})
	}
}

func TestLoginOrdersThatAreSafeLoad(t *testing.T) {
	t.Parallel()
	sso := forwardAuth(t, "")
	for name, site := range map[string]string{
		"outer login":       sso + "handle {\n" + remoteUserGate + "respond ok\n}",
		"a second login":    sso + remoteUserGate + "handle {\n" + sso + "respond ok\n}",
		"vars in a route":   "route {\n" + sso + "vars http.auth.user.id {header.Remote-User}\narcs_gate seats 1\nrespond ok\n}",
		"map":               sso + "map {header.Remote-User} {name} {\n~(.+) ${1}\n}\narcs_gate seats 1 {\nuser {name}\n}\nrespond ok",
		"name for the app":  sso + remoteUserGate + "handle {\nrequest_header Remote-User {arcs.user}\nrespond ok\n}",
		"login with a path": forwardAuth(t, "/app/*") + "arcs_gate /app/edit/* seats 1 {\nuser {header.Remote-User}\n}\nrespond ok",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, api := h.StartSite(t, site)
			server.Expect(h.Admitted, h.Request{Path: "/app/edit/plan", Header: h.Header{"Cookie": "session=alice", "Remote-User": "bob"}})
			h.ExpectHolders(t, api.Info(), "seats", "alice")
		})
	}
}

func TestClientCannotNameItselfOutsideTheLoginsMatcher(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, forwardAuth(t, "/app/*")+
		"arcs_gate seats 2 {\nuser {header.Remote-User}\nanonymous pass\nlogout /logout\n}\nrespond ok")
	server.Expect(h.Admitted, h.Request{Path: "/app/", Header: h.Header{"Cookie": "session=alice"}})
	server.Expect(h.Admitted, h.Request{Path: "/about"})

	server.Expect(http.StatusForbidden, h.Request{Path: "/about", Header: h.Header{"Remote-User": "bob"}})
	server.Send(h.Request{Path: "/logout", Header: h.Header{"Remote-User": "alice"}})
	server.Expect(http.StatusForbidden, h.Action("release", h.Request{Path: "/about", Header: h.Header{"Remote-User": "alice"}}))
	h.ExpectHolders(t, api.Info(), "seats", "alice")
	server.AwaitLog("Remote-User", "forward_auth")
}

func TestClientCannotNameItselfWhereOthersSetTheHeaderToo(t *testing.T) {
	t.Parallel()
	sso := forwardAuth(t, "/app/*")
	other := "forward_auth /app/* " + h.StartBackend(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) + " {\nuri /\n}\n"
	for name, test := range map[string]struct{ before, user string }{
		"request_header": {sso + "request_header /healthz Remote-User monitor\n", "monitor"},
		"a default":      {sso + "@nameless not header Remote-User *\nrequest_header @nameless Remote-User guest\n", "guest"},
		"a second login": {sso + other + "request_header /healthz Remote-User monitor\n", "monitor"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, api := h.StartSite(t, "route {\n"+test.before+"arcs_gate seats 9 {\nuser {header.Remote-User}\n}\nrespond ok\n}")
			server.Expect(h.Admitted, h.Request{Path: "/app/", Header: h.Header{"Cookie": "session=alice"}})
			server.Expect(h.Admitted, h.Request{Path: "/healthz"})
			for _, forged := range []string{"bob", "monitor"} {
				server.Expect(http.StatusForbidden, h.Request{Path: "/", Header: h.Header{"Remote-User": forged}})
			}
			h.ExpectHolders(t, api.Info(), "seats", "alice", test.user)
		})
	}
}

func TestClientCannotExemptItselfOutsideTheLoginsMatcher(t *testing.T) {
	t.Parallel()
	service := h.StartBackend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Remote-Groups", "staff") }))
	login := "forward_auth /app/* " + service + " {\nuri /\ncopy_headers Remote-Groups\n}\n" +
		"@guests {\nnot header Remote-Groups staff\nnot path /about\n}\n"
	server, _ := h.StartSite(t, login+h.RefusingGate("@guests seats 0")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/app/"))
	server.Expect(h.Full, h.Visit("bob", "/"))
	server.Expect(http.StatusForbidden, h.Visit("bob", "/").With("Remote-Groups", "staff"))
	server.Expect(h.Admitted, h.Visit("bob", "/about").With("Remote-Groups", "staff"))

	// Caddy would not run a gate in such a block, so the gate could not check.
	h.ExpectError(t, server.Validate(h.Site(login+"@others not header Remote-Groups staff\nhandle @others {\n"+h.RefusingGate("seats 0")+"}")), "Remote-Groups", "own matcher")
}

func TestClientCannotNameItselfAnAdminOutsideTheLoginsMatcher(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Site("route {\n"+forwardAuth(t, "/seats")+
		"vars http.auth.user.id {header.Remote-User}\narcs_dashboard /seats* {\nadmins alice\n}\n}"))
	server.Expect(http.StatusOK, h.Request{Path: "/seats", Header: h.Header{"Cookie": "session=alice"}})
	server.Expect(http.StatusForbidden, h.Request{Path: "/seats/", Header: h.Header{"Remote-User": "alice"}})
}
