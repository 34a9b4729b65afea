package site

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestLeastCaddyfile(t *testing.T) {
	t.Parallel()
	const seats = 20
	var users []string
	for n := range seats + 1 {
		users = append(users, fmt.Sprint("user", n))
	}
	holders, latecomer := users[:seats], users[seats]
	app := h.ProxyTo(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the app") })
	server := h.Start(t, h.Site(h.BasicAuth(t, users...)+fmt.Sprintln("arcs_gate seats", seats)+app))

	server.Expect(http.StatusUnauthorized, h.Request{Path: "/"})
	for _, user := range holders {
		h.ExpectMention(t, server.Expect(h.Admitted, h.SignedIn(user)).Body, "the app")
	}
	server.Expect(h.Full, h.SignedIn(latecomer))

	server.Kill()
	server.Start()
	server.Expect(h.Full, h.SignedIn(latecomer))
	for _, user := range holders {
		server.Expect(h.Admitted, h.SignedIn(user))
	}
}

func TestJSONConfig(t *testing.T) {
	t.Parallel()
	const written = `{"apps": {
		"arcs": {
			"store": {"module": "file", "directory": "leases"},
			"applications": {"MyApp": {"max_users": 5, "api_keys": ["s3cret"]}}
		},
		"http": {"servers": {"site": {"listen": ["127.0.0.1:{env.PORT}"], "routes": [
			{"match": [{"path": ["/MyApp"]}], "handle": [{"handler": "arcs_api", "allow": ["127.0.0.1/32"]}]},
			{"handle": [
				{"handler": "arcs_gate", "application": "MyApp", "resource": "seats", "capacity": "1", "threshold": "90s",
					"user": "{http.request.header.X-User}", "anonymous": "pass", "fold_case": true, "when_full": "refuse", "status": 503},
				{"handler": "static_response", "body": "ok"}
			]}
		]}}}
	}}`
	caddyfile := h.Global("store file leases\napplication MyApp {\nmax_users 5\napi_key s3cret\n}") + h.Site(
		"arcs_api /MyApp {\nallow 127.0.0.1/32\n}\n"+
			h.RefusingGate("seats 1", "application MyApp", "threshold 90s", "anonymous pass", "fold_case", "status 503")+"respond ok")

	for name, config := range map[string]func(*h.Server) string{
		"written": func(*h.Server) string { return written },
		"adapted": func(server *h.Server) string { return server.Adapt(caddyfile) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := h.New(t, "")
			server.Configure(config(server))
			server.Start()
			server.Expect(h.Admitted, h.Visit("Alice", "/"))
			server.Expect(http.StatusServiceUnavailable, h.Visit("bob", "/"))
			server.Expect(h.Admitted, h.Request{Path: "/"})

			api := server.API("/MyApp")
			server.Expect(http.StatusUnauthorized, api.Request(h.End("alice")))
			api.Header = h.Header{"Authorization": "Bearer s3cret"}
			h.ExpectRows(t, api.Info(), "alice|90", "alice|seats|1|")
			_, err := os.Stat(filepath.Join(server.Dir, "leases"))
			h.Check(t, err)
		})
	}
}

func TestMistakesFailAtLoad(t *testing.T) {
	t.Parallel()
	// No subtests: their names would be in the file's path, and so in the error.
	server := h.New(t, "")
	// The directives of a site start on its third line.
	for config, words := range map[string][]string{
		h.Site("arcs_gate seats"):                                      {"capacity", "caddyfile:3"},
		h.Site("arcs_gate seats twenty"):                               {"twenty", "unlimited", "caddyfile:3"},
		h.Site("arcs_gate seats -1"):                                   {"-1", "caddyfile:3"},
		h.Site("arcs_gate seats 1 {\ntimeout 5m\n}"):                   {"timeout", "threshold", "caddyfile:4"},
		h.Site("arcs_gate seats 1 {\nthreshold soon\n}"):               {"soon", "caddyfile:4"},
		h.Site("arcs_api {\nallow nearby\n}"):                          {"nearby", "caddyfile:4"},
		h.Site(h.Gate("seats 1", "application Other")):                 {"Other", "declare"},
		h.Global("application MyApp {\napi_key {env.ARCS_NOT_SET}\n}"): {"api_key", "empty"},
	} {
		h.ExpectError(t, server.Validate(config), words...)
	}
}
