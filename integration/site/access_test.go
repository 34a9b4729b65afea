package site

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestAPIAccess(t *testing.T) {
	t.Parallel()
	const key, spareKey = "first-s3cret", "second-s3cret"
	const applications = "arcs {\napplication Open\napplication Keyed {\napi_key {env.ARCS_KEY} " + spareKey + "\n}\n}\n"
	// Every request comes from loopback. A trusted proxy's header stands in for
	// a remote client.
	const trustLoopback = "servers {\ntrusted_proxies static 127.0.0.1\n}\n"
	const office = "allow 192.0.2.0/24"
	var (
		fromOffice = h.Header{"X-Forwarded-For": "192.0.2.7"}
		fromAway   = h.Header{"X-Forwarded-For": "198.51.100.7"}
		publicHost = h.Header{"Host": "app.example.com"}
		webPage    = h.Header{"Origin": "https://page.example.com"}
		bearer     = h.Header{"Authorization": "Bearer " + key}
	)
	type attempt struct {
		name, application string
		headers           []h.Header
		// mend is the option that a refusal names. It is empty if the call passes.
		mend string
	}
	for _, c := range []struct {
		name, global, options string
		attempts              []attempt
	}{
		{"default", "", "", []attempt{
			{"loopback", "Open", nil, ""},
			{"localhost", "Open", []h.Header{{"Host": "localhost"}}, ""},
			{"public host", "Open", []h.Header{publicHost}, "allow"},
			{"X-Forwarded-For", "Open", []h.Header{{"X-Forwarded-For": "127.0.0.1"}}, "allow"},
			{"Forwarded", "Open", []h.Header{{"Forwarded": "for=192.0.2.7"}}, "allow"},
			{"web page", "Open", []h.Header{webPage}, "api_key"},
			{"no key", "Keyed", nil, "api_key"},
			{"wrong key", "Keyed", []h.Header{{"Authorization": "Bearer " + key + "x"}}, "api_key"},
			{"key as user name", "Keyed", []h.Header{h.BasicCredentials(key, "")}, "api_key"},
			{"bearer", "Keyed", []h.Header{bearer}, ""},
			{"spare key as password", "Keyed", []h.Header{h.BasicCredentials("anyone", spareKey)}, ""},
			{"key from anywhere", "Keyed", []h.Header{bearer, fromAway, publicHost, webPage}, ""},
		}},
		{"trusted proxy", trustLoopback, "", []attempt{
			{"remote client", "Open", []h.Header{fromOffice}, "allow"},
		}},
		{"allow", "", office, []attempt{
			{"loopback", "Open", nil, "allow"},
			{"untrusted proxy", "Open", []h.Header{fromOffice}, "allow"},
		}},
		{"allow and trusted proxy", trustLoopback, office, []attempt{
			{"in range", "Open", []h.Header{fromOffice, publicHost}, ""},
			{"out of range", "Open", []h.Header{fromAway}, "allow"},
			{"web page in range", "Open", []h.Header{fromOffice, webPage}, "api_key"},
			{"key in range", "Keyed", []h.Header{fromOffice, bearer}, ""},
			{"no key in range", "Keyed", []h.Header{fromOffice}, "api_key"},
			{"key out of range", "Keyed", []h.Header{fromAway, bearer}, "allow"},
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			directive := "arcs_api {\n" + c.options + "\n}\n"
			server := h.New(t, "{\n"+c.global+applications+"}\n"+h.Site(
				"handle_path /arcs/* {\n"+directive+"}\n"+
					"handle_path /inspect/* {\narcs_api {\nallow 127.0.0.1\n}\n}\n"+
					"handle {\n"+directive+"}"))
			server.Env = append(server.Env, "ARCS_KEY="+key)
			server.Start()

			for _, prefix := range []string{"/", "/arcs/"} {
				for _, a := range c.attempts {
					user := a.name + " at " + prefix
					api := server.API(prefix + a.application)
					api.Header = h.Header{}
					for _, header := range a.headers {
						maps.Copy(api.Header, header)
					}
					inspector := server.API("/inspect/" + a.application)
					inspector.Header = bearer

					if a.mend == "" {
						api.Expect(1, h.Begin(user, ""))
						inspector.Expect(1, h.CheckIn(user))
						continue
					}
					reply := server.Send(api.Request(h.Begin(user, "")))
					closed := reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden
					if !closed || !strings.Contains(reply.Body, a.mend) {
						t.Errorf("%s: got %v, want 401 or 403 naming %s", user, reply, a.mend)
					}
					inspector.Expect(-1, h.CheckIn(user))
				}
			}
			if strings.Contains(server.Output(), "s3cret") {
				t.Error("a key reached the log")
			}
		})
	}
}

func TestAPIRunsAfterLoginAndBeforeGates(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Site(h.RefusingGate("seats 0")+"arcs_api /default\n"+h.BasicAuth(t, "alice")))
	api := server.API("/default")
	server.Expect(http.StatusUnauthorized, api.Request(h.Begin("bob", "")))
	api.Header = h.SignedIn("alice").Header
	api.Expect(-1, h.CheckIn("bob"))
}
