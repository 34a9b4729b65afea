package main

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	mostWaiting = 100_000
	// refillAfter is well within the 90 seconds after which a silent user's place lapses.
	refillAfter = 30 * time.Second
)

// refusalCases compares refusals of people in a long queue with a fixed reply.
func refusalCases(s *session, o options) []*benchCase {
	waiting := max(gateClients, min(o.holders/2, mostWaiting))
	server := harness.Start(s, harness.Site(`
		handle /bare {
			respond busy 429
		}
		handle /gate {
			arcs_gate seats 1 {
				user {header.X-User}
				threshold 0
			}
			respond ok
		}`))
	server.Expect(http.StatusOK, harness.Visit("holder", "/gate"))
	refusals := func(path, accept, want string) func(int) []exchange {
		return eachUser(waiting, func(user string) exchange {
			request := harness.Visit(user, path)
			request.Header["Accept"] = accept
			e := newExchange(s, server, request, want)
			e.refused = true
			return e
		})
	}
	asText := refusals("/gate", "text/plain", "in the queue")

	// Other cases can take long enough for the queue to empty.
	var filled time.Time
	fill := func() {
		if time.Since(filled) < refillAfter {
			return
		}
		filled = time.Now()
		playOnce(s, server, gateClients, asText)
		newcomer := server.Expect(http.StatusTooManyRequests, harness.Visit(fmt.Sprint("newcomer-", filled.Unix()), "/gate"))
		if place, err := strconv.Atoi(newcomer.Header.Get("Arcs-Position")); err != nil || place <= waiting {
			s.Fatalf("with %d waiting, a newcomer got the place %d: %v", waiting, place, newcomer)
		}
	}

	bare := httpCase("respond 429", server, gateClients, refusals("/bare", "text/plain", "busy"))
	gated := func(format string, script func(int) []exchange) *benchCase {
		c := httpCase(fmt.Sprintf("refusal as %s, %d waiting", format, waiting), server, gateClients, script)
		c.baseline, c.refresh = bare, fill
		return c
	}
	return []*benchCase{
		bare,
		gated("text", asText),
		gated("JSON", refusals("/gate", "application/json", `"state":"waiting"`)),
		gated("a page", refusals("/gate", "text/html", "<html")),
	}
}
