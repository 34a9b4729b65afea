package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	gateClients = 32
	// whoamiUsers are few enough that nearly every request finds its answer cached.
	whoamiUsers = 4 * gateClients
)

// gateCases compares holders' requests with the bare proxy. All routes are in
// one process, since the size of the heap changes the cost of each, and every
// request meets the same matchers.
func gateCases(s *session, o options) []*benchCase {
	const page, cookie = "hello", "session="
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/me" {
			fmt.Fprintf(w, `{"login": %q}`, strings.TrimPrefix(r.Header.Get("Cookie"), cookie))
			return
		}
		_, _ = io.WriteString(w, page) // The client checks the page.
	}))
	s.Cleanup(app.Close)
	server := harness.Start(s, harness.Site(fmt.Sprintf(`
		arcs_gate /gate seats %[2]d {
			user {header.X-User}
		}
		arcs_gate /whom logins %[3]d {
			whoami %[1]s/me json login
		}
		reverse_proxy %[1]s`, app.URL, o.users, whoamiUsers)))

	signedIn := func(user, path string) harness.Request {
		return harness.Request{Path: path, Header: harness.Header{"Cookie": cookie + user}}
	}
	visits := func(users int, visit func(user, path string) harness.Request, path string) func(int) []exchange {
		return eachUser(users, func(user string) exchange { return newExchange(s, server, visit(user, path), page) })
	}
	byHeader, byWhoami := visits(o.users, harness.Visit, "/gate"), visits(whoamiUsers, signedIn, "/whom")
	playOnce(s, server, gateClients, byHeader)
	server.Expect(http.StatusTooManyRequests, harness.Visit("one-too-many", "/gate"))
	playOnce(s, server, gateClients, byWhoami)
	server.Expect(http.StatusTooManyRequests, signedIn("one-too-many", "/whom"))

	bare := httpCase("reverse_proxy", server, gateClients, visits(o.users, harness.Visit, "/bare"))
	gated := httpCase(fmt.Sprintf("gate, %d users", o.users), server, gateClients, byHeader)
	asked := httpCase(fmt.Sprintf("gate, cached whoami, %d users", whoamiUsers), server, gateClients, byWhoami)
	gated.baseline, asked.baseline = bare, bare
	return []*benchCase{gated, bare, asked}
}

// eachUser shares users out among the gate's clients, with one exchange for each.
func eachUser(users int, visit func(user string) exchange) func(client int) []exchange {
	return func(client int) (script []exchange) {
		for user := client; user < users; user += gateClients {
			script = append(script, visit(userName(user)))
		}
		return script
	}
}

func userName(n int) string { return fmt.Sprintf("user-%07d", n) }
