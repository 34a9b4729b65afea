package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const gateClients = 32

// gateCases compares holders' requests with the bare proxy. Both routes are in
// one process, since the size of the heap changes the cost of either.
func gateCases(s *session, o options) []*benchCase {
	const page = "hello"
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, page) // The client checks the page.
	}))
	s.Cleanup(app.Close)
	server := harness.Start(s, harness.Site(fmt.Sprintf(`
		handle /bare {
			reverse_proxy %s
		}
		handle /gate {
			arcs_gate seats %d {
				user {header.X-User}
				when_full refuse
			}
			reverse_proxy %[1]s
		}`, app.URL, o.users)))

	visits := func(path string) func(int) []exchange {
		return func(client int) (script []exchange) {
			for user := client; user < o.users; user += gateClients {
				script = append(script, newExchange(s, server, harness.Visit(userName(user), path), page))
			}
			return script
		}
	}
	playOnce(s, server, gateClients, visits("/gate"))
	server.Expect(http.StatusTooManyRequests, harness.Visit("one-too-many", "/gate"))

	bare := httpCase("reverse_proxy", server, gateClients, visits("/bare"))
	gated := httpCase(fmt.Sprintf("gate, %d users", o.users), server, gateClients, visits("/gate"))
	gated.baseline = bare
	return []*benchCase{bare, gated}
}

func userName(n int) string { return fmt.Sprintf("user-%07d", n) }
