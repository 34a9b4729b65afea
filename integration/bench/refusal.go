package main

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// refillAfter is well within the 90 seconds after which a silent user's place lapses.
const refillAfter = 45 * time.Second

// refusalCases compares refusals of people in a long queue with a fixed reply.
func refusalCases(s *session, o options) []*benchCase {
	waiting := o.holders / 2
	server := s.startCaddy(harness.Site(`
		arcs_gate /gate seats 1 {
			user {header.X-User}
			threshold 0
		}
		respond /bare busy 429
		respond ` + appPage))
	server.play(1, server.exchange(harness.Visit("holder", "/gate"), appPage))
	refusal := func(path, accept, want string) exchange {
		return server.refusal(harness.Visit(anyone, path).With("Accept", accept), want)
	}
	asText := refusal("/gate", "text/plain", "in the queue")

	var filled time.Time
	fill := func() {
		if time.Since(filled) < refillAfter {
			return
		}
		filled = time.Now()
		server.play(waiting, asText)
		newcomer := server.caddy.Expect(http.StatusTooManyRequests, harness.Visit(fmt.Sprint("newcomer-", filled.Unix()), "/gate"))
		if place, err := strconv.Atoi(newcomer.Header.Get("Arcs-Position")); err != nil || place <= waiting {
			s.Fatalf("with %d waiting, a newcomer got the place %d: %v", waiting, place, newcomer)
		}
	}
	fill()

	bare := server.load("respond", gateClients, waiting, refusal("/bare", "text/plain", "busy"))
	gated := func(format string, e exchange) *benchCase {
		c := server.load(fmt.Sprintf("refusal as %s, %d waiting", format, waiting), gateClients, waiting, e)
		c.refresh = fill
		s.rateTarget(c.name+" / respond", atLeast(0.8), c, bare)
		return c
	}
	return against(bare,
		gated("text", asText),
		gated("JSON", refusal("/gate", "application/json", `"state":"waiting"`)),
		gated("a page", refusal("/gate", "text/html", "<html")))
}
