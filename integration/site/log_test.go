package site

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestGrantsAndEvictionsAreLogged(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate("seats 1", "threshold 100ms")+"respond ok")
	visit := h.Visit("alice", "/")
	visit.Header["Cookie"] = "session=private-cookie"
	server.Expect(h.Admitted, visit)
	h.Eventually(t, "bob gets the seat", func() bool { return h.Enters(t, server, "bob") })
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
	server, api := h.StartSite(t, h.RefusingGate("seats 1")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	api.Expect(1, h.Begin("program", ""))
	before := len(server.Log())

	start := time.Now()
	outsider := server.API("/default")
	outsider.Header = h.Header{"Host": "app.example.com"}
	for n := range rounds {
		server.Expect(h.Full, h.Visit(fmt.Sprint("user", n), "/"))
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
	server := h.Start(t, h.Site("log\nhandle /locked {\n"+h.BasicAuth(t, "alice")+"\narcs_api\n}\n"+
		"handle /broken {\nerror 502\n}\nhandle /default {\narcs_api\n}\n"+
		"handle /app {\n"+h.RefusingGate("seats 1")+"respond {header.Arcs-Token}\n}"))
	send := func(status int, user, path string) h.Reply {
		return server.Expect(status, h.Visit(user, path).With("Arcs-Token", token))
	}
	send(http.StatusUnauthorized, "alice", "/locked")
	send(http.StatusBadGateway, "alice", "/broken")
	if got := send(h.Admitted, "alice", "/app").Body; got != token {
		t.Errorf("the app got the token %q", got)
	}
	send(h.Full, "bob", "/app")

	server.Stop()
	if access, errors := len(server.Log("http.log.access", "REDACTED")), len(server.Log("http.log.error", "REDACTED")); access != 4 || errors != 1 {
		t.Errorf("got %d access lines and %d error lines, want 4 and 1", access, errors)
	}
	if strings.Contains(server.Output(), token) {
		t.Error("the log shows the token")
	}
}

func TestTokenHeaderIsInNoLog(t *testing.T) {
	t.Parallel()
	const token = "private-token"
	expectToken := func(_ http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Arcs-Token"); got != token {
			t.Errorf("the app got the token %q", got)
		}
	}
	// Caddy loads its servers in random order, so some come before the API's and some after.
	otherSite := "log\nrewrite /alias /\nphp_fastcgi /index.php " + startFastCGI(t, expectToken) + "\nroute / {\n" + h.ProxyTo(t, expectToken) + "\n}"
	for name, api := range map[string]string{"in a site": "arcs_api", "in a named route": "invoke api"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redirect, secure, others := h.FreePort(t), h.FreePort(t), []string{h.FreePort(t), h.FreePort(t), h.FreePort(t)}
			config := "{\ndebug\nskip_install_trust\ndefault_bind 127.0.0.1\nhttp_port " + redirect + "\n}\n&(api) {\narcs_api\n}\n" +
				h.Site("log\n"+api) + "localhost:" + secure + " {\ntls internal\nlog\narcs_api\n}\n"
			for _, port := range others {
				config += ":" + port + " {\n" + otherSite + "\n}\n"
			}
			filtered := h.FreePort(t)
			config += ":" + filtered + " {\nlog {\noutput file filtered.log\nsampling {\nfirst 9\n}\nformat filter {\nrequest>uri delete\n}\n}\n}\n"
			server := h.Start(t, config)
			sendTo := func(port string, status int, r h.Request) {
				t.Helper()
				other := *server
				other.URL = "http://127.0.0.1:" + port
				other.Expect(status, r.With("Arcs-Token", token).With("Host", "localhost"))
			}
			sendTo(server.Port, http.StatusOK, server.API("/default").Request(h.Begin("ann", "")))
			sendTo(server.Port, http.StatusMethodNotAllowed, h.Request{Method: strings.Repeat("LONG", 10), Path: "/"})
			sendTo(redirect, http.StatusPermanentRedirect, h.Request{Path: "/default"})
			for _, port := range others {
				sendTo(port, http.StatusOK, h.Request{Path: "/alias"})
				sendTo(port, http.StatusOK, h.Request{Path: "/index.php"})
			}
			sendTo(filtered, http.StatusOK, h.Request{Path: "/"})

			server.Stop()
			for _, entry := range server.Log(token) {
				t.Errorf("%s shows the token in %q", entry.Logger, entry.Message)
			}
			for logger, want := range map[string]int{"http.log.access": 9, "http.log.error": 1, "http.handlers.rewrite": 3, "fastcgi": 3} {
				if got := len(server.Log(logger+`"`, "REDACTED")); got < want {
					t.Errorf("%s has %d lines with a hidden token, want %d", logger, got, want)
				}
			}
			line, err := os.ReadFile(filepath.Join(server.Dir, "filtered.log"))
			h.Check(t, err)
			if text := string(line); !strings.Contains(text, `"Arcs-Token":["REDACTED"]`) || strings.Contains(text, `"uri"`) {
				t.Errorf("the filtered log has %s", text)
			}
		})
	}
}
