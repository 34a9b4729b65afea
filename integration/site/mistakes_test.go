package site

import (
	"net/http"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMistakesThatWouldRefuseEveryoneFailToLoad(t *testing.T) {
	t.Parallel()
	const askItself = "arcs_gate seats 2 {\nwhoami http://127.0.0.1:{$PORT}/me json login\n}\n"
	for name, c := range map[string]struct{ options, directives, says string }{
		"no login":             {"", "arcs_gate seats 2", "no login runs before it"},
		"a login elsewhere":    {"", "handle /a {\n" + h.BasicAuth(t, "ann") + "}\nhandle {\narcs_gate seats 2\n}", "no login runs before it"},
		"admins with no login": {"", "arcs_dashboard {\nadmins ann\n}", "set `user`"},
		"admins by any header": {"", "arcs_dashboard {\nuser {header.X-User}\nadmins ann\n}", "would let anyone in"},
		"a misspelt user":      {"", "arcs_gate seats 2 {\nuser {heder.X-User}\n}", "reads {heder.X-User}"},
		"a misspelt resource":  {"", h.Gate("doc:{arcs.usr} 1"), "reads {arcs.usr}"},
		"a misspelt map":       {"", "map {host} {seats} {\ndefault 2\n}\n" + h.Gate("pool {saets}"), "reads {saets}"},
		"whoami at the gate":   {"", askItself, "leads back to the gate itself"},
		"a zone":               {"", h.Gate("seats 2", "schedule Berlin {", "mon 09:00-17:00 1", "}"), "such as Europe/Berlin"},
		"hours":                {"", h.Gate("seats 2", "schedule UTC {", "mon 9am-5pm 1", "}"), "such as 09:00-17:30"},
		"an empty schedule":    {"", h.Gate("seats 2", "schedule UTC"), "has no rules"},
		"a pool's capacity":    {"pool cad many", "", "give a whole number"},
		"an alert's duration":  {"alert http://127.0.0.1/hook 5", "", "such as 90s"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := h.Global("application default {\n"+c.options+"\n}") + h.Site(c.directives+"\nrespond ok")
			h.ExpectError(t, h.New(t, config).Validate(config), c.says)
		})
	}
}

func TestAWhoamiThatMayLoopIsNamedAtTheFirstRequest(t *testing.T) {
	t.Parallel()
	gate := func(path string) string {
		return "arcs_gate seats 2 {\nwhoami http://127.0.0.1:{$PORT}" + path + " json login\n}\n"
	}
	site := func(path string) string {
		return h.Site("handle /me {\nrespond `{\"login\":\"ann\"}`\n}\nhandle {\n" + gate(path) + "respond ok\n}")
	}
	visit := h.Request{Path: "/"}.With("Cookie", "session=1")
	server := h.Start(t, site("/me"))
	server.Expect(h.Admitted, visit)
	h.Check(t, server.Reload(site("/api/me")))
	server.Expect(http.StatusServiceUnavailable, visit)
	server.AwaitLog("the whoami URL leads back to this gate")
}
