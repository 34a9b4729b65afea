package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// refillAfter is short enough that most of the queue is still there.
const refillAfter = 15 * time.Second

// refusalCases compares refusals of people in a long queue with a fixed reply.
func refusalCases(s *session, o options) []*benchCase {
	waiting := o.holders / 2
	config := func(pageBytes int) string {
		// The connections of those far back stay open only if they are a proxy's.
		return "{\nservers {\ntrusted_proxies static 127.0.0.1/32\n}\n}\n" + harness.Site(`
		arcs_gate /gate seats 1 {
			user {header.X-User}
			threshold 0
		}
		respond /bare busy 429
		respond /long `+strings.Repeat("x", pageBytes)+` 429
		respond `+appPage)
	}
	server := s.startCaddy(config(1))
	server.play(1, server.exchange(harness.Visit("holder", "/gate"), appPage))
	page := server.caddy.Expect(http.StatusTooManyRequests, harness.Visit("reader", "/gate").With("Accept", "text/html"))
	harness.Check(s, server.caddy.Reload(config(len(page.Body))))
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
		if place, err := strconv.Atoi(newcomer.Header.Get("Arcs-Position")); err != nil || place <= waiting/2 {
			s.Fatalf("with %d waiting, a newcomer got the place %d: %v", waiting, place, newcomer)
		}
	}
	fill()

	bare := server.load("respond", gateClients, waiting, refusal("/bare", "text/plain", "busy"))
	long := server.load("respond with as many bytes as the page", gateClients, waiting, refusal("/long", "text/html", strings.Repeat("x", len(page.Body))))
	gated := func(format string, e exchange, peer *benchCase, g goal) *benchCase {
		c := server.load(fmt.Sprintf("refusal as %s, %d waiting", format, waiting), gateClients, waiting, e)
		c.refresh = fill
		s.rateTarget(c.name+" / "+peer.name, g, c, peer)
		return c
	}
	return append(against(bare,
		gated("text", asText, bare, atLeast(0.8)),
		gated("JSON", refusal("/gate", "application/json", `"state":"waiting"`), bare, atLeast(0.8))),
		against(long, gated("a page", refusal("/gate", "text/html", "<html"), long, atLeast(0.9)))...)
}
