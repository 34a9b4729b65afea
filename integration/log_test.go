package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestGrantsAndEvictionsAreLogged(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, gate("seats 1", "threshold 100ms")+"respond ok")
	visit := h.Visit("alice", "/")
	visit.Header["Cookie"] = "session=private-cookie"
	server.Expect(admitted, visit)
	h.Eventually(t, "bob gets the seat", func() bool { return enters(t, server, "bob") })
	api.Expect(1, h.Begin("program", ""), h.Bind("program", "doc", "").WithData("private-data"))

	server.AwaitLog(`"bob"`, `"seats"`, "grant")
	server.AwaitLog(`"alice"`, `"seats"`, "evict")
	server.AwaitLog(`"program"`, `"doc"`, "grant")
	if strings.Contains(server.Output(), "private-") {
		t.Error("a cookie or Data reached the log")
	}
}

func TestRefusalsDoNotFloodTheLog(t *testing.T) {
	t.Parallel()
	const rounds = 300
	server, api := startSite(t, gate("seats 1")+"respond ok")
	server.Expect(admitted, h.Visit("alice", "/"))
	api.Expect(1, h.Begin("program", ""))
	before := len(server.Log())

	start := time.Now()
	outsider := server.API("/default")
	outsider.Header = h.Header{"Host": "app.example.com"}
	for n := range rounds {
		server.Expect(full, h.Visit(fmt.Sprint("user", n), "/"))
		server.Expect(http.StatusForbidden, h.Request{Path: "/"})
		server.Expect(http.StatusForbidden, outsider.Request(h.End("alice")))
		server.Expect(http.StatusBadRequest, api.Request(h.Begin("", "")))
		api.Expect(0, h.Bind("program", "seats", ""))
	}
	// A sampled log may grow with time, but not with the number of requests.
	most := 30 + 3*int(time.Since(start).Seconds())
	if lines := len(server.Log()) - before; lines > most {
		t.Errorf("%d rounds of refusals logged %d lines, want at most %d", rounds, lines, most)
	}
}

func TestTokenHeaderIsNotLoggedWhicheverRouteAnswers(t *testing.T) {
	t.Parallel()
	const token = "private-token"
	server := h.Start(t, h.Site("log\nhandle /locked {\n"+basicAuth(t, "alice")+"\narcs_api\n}\n"+
		"handle /broken {\nerror 502\n}\nhandle /default {\narcs_api\n}\n"+
		"handle /app {\n"+gate("seats 1")+"respond {header.Arcs-Token}\n}"))
	send := func(status int, user, path string) h.Reply {
		return server.Expect(status, h.Visit(user, path).With("Arcs-Token", token))
	}
	send(http.StatusUnauthorized, "alice", "/locked")
	send(http.StatusBadGateway, "alice", "/broken")
	if got := send(admitted, "alice", "/app").Body; got != token {
		t.Errorf("the app got the token %q", got)
	}
	send(full, "bob", "/app")

	server.Stop()
	if access, errors := len(server.Log("http.log.access", "REDACTED")), len(server.Log("http.log.error", "REDACTED")); access != 4 || errors != 1 {
		t.Errorf("got %d access lines and %d error lines, want 4 and 1", access, errors)
	}
	if strings.Contains(server.Output(), token) {
		t.Error("the log shows the token")
	}
}

func TestTokenHeaderIsNotLoggedByANamedRoute(t *testing.T) {
	t.Parallel()
	server := h.Start(t, "&(api) {\narcs_api\n}\n"+h.Site("log\ninvoke api"))
	server.Expect(http.StatusOK, server.API("/default").Request(h.Begin("ann", "")).With("Arcs-Token", "private-token"))
	server.Stop()
	if len(server.Log("request with a token", "REDACTED")) != 1 || strings.Contains(server.Output(), "private-token") {
		t.Errorf("the log is:\n%s", server.Output())
	}
}
