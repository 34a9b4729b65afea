package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// whoamiUsers are few enough that nearly every request finds its answer cached.
const whoamiUsers = 4 * gateClients

// proxy is a Caddy with every route in one process, since the size of the heap
// changes the cost of each. Every request meets the same matchers.
type proxy struct {
	app, site string
	// seats stands behind forward_auth, unless Valkey is missing.
	seats *service
}

func newProxy(s *session, o options) proxy {
	p := proxy{app: s.startApp()}
	limiter := func(name string, events int, window string) string {
		return fmt.Sprintf("\nrate_limit /%s {\nzone %[1]s {\nkey {header.X-User}\nevents %d\nwindow %s\n}\n}", name, events, window)
	}
	// The second has a limit that even a slow machine can reach.
	routes := limiter("rate", limiterEvents(o), "1s") + limiter("once", 1, "1h") + fmt.Sprintf(`
		arcs_gate /gate seats %d {
			user {header.X-User}
		}
		arcs_gate /whom logins %d {
			%s
		}`, o.users, whoamiUsers, s.startWhoami())
	if valkey := s.startValkey(); valkey != nil {
		seats := s.startSeats(valkey)
		p.seats = &seats
		routes += fmt.Sprintf("\nforward_auth /auth %s {\nuri %s\n}", seats.addr, seatsPath(takeScript, "seats", o.users))
	}
	p.site = harness.Site("route {" + routes + "\nreverse_proxy " + p.app + "\n}")
	return p
}

// limiterEvents is above what any user sends in a window. caddy-ratelimit keeps
// room for that many, so a lavish number would cost it memory.
func limiterEvents(o options) int { return max(1, 100_000/o.users) }

// cases compares holders' requests with the bare proxy, which comes first, and
// with forward_auth. The store's processes are counted for the gate alone.
func (p proxy) cases(where string, server service, o options, store ...int) []*benchCase {
	s := server.session
	bare := server.load("reverse_proxy", gateClients, o.users, server.exchange(harness.Visit(anyone, "/bare"), appPage))
	gated := server.with(store...).holders("gate", o.users, visitTo("/gate"))
	asked := server.with(store...).holders("gate with whoami cached", whoamiUsers, signedIn("/whom"))
	// Answers expire while other cases run.
	asked.refresh = func() { server.play(whoamiUsers, server.exchange(signedIn("/whom")(anyone), appPage)) }
	var forwarded *benchCase
	if p.seats != nil {
		forwarded = server.with(p.seats.pids...).holders("forward_auth with Valkey", o.users, visitTo("/auth"))
		forwarded.brief = true
	}
	for _, c := range []*benchCase{gated, asked} {
		s.rateTarget(c.name+where+" / reverse_proxy", atLeast(0.97), c, bare)
		s.rateTarget(c.name+where+" / forward_auth with Valkey", atLeast(2.1), c, forwarded)
	}
	// No gate can be further ahead than no gate at all.
	s.rateTarget("reverse_proxy"+where+" / forward_auth with Valkey", noGoal, bare, forwarded)
	return against(bare, gated, asked, forwarded)
}

func gateCases(s *session, o options) []*benchCase {
	p := newProxy(s, o)
	server := s.startCaddy(p.site)
	cases := p.cases("", server, o)

	once := harness.Visit(anyone, "/once")
	server.play(gateClients, server.exchange(once, appPage), server.refusal(once, ""))
	limited := server.load("caddy-ratelimit", gateClients, o.users, server.exchange(harness.Visit(anyone, "/rate"), appPage))
	limited.brief = true
	haproxy := haproxyCase(s, o, p.app)
	s.rateTarget("gate / caddy-ratelimit", noGoal, cases[1], limited)
	s.rateTarget("gate / HAProxy with a stick table", noGoal, cases[1], haproxy)
	return against(cases[0], append(cases[1:], limited, haproxy)...)
}

// clusterCases loads one of three nodes on etcd.
func clusterCases(s *session, o options) []*benchCase {
	p, etcd := newProxy(s, o), s.startEtcd()
	config := harness.Global("store etcd "+etcd.url()) + p.site
	node, second, third := s.startCaddy(config), s.startCaddy(config), s.startCaddy(config)
	for _, n := range []service{node, second, third} {
		harness.Eventually(s, "the node reaches its store", func() bool {
			return n.caddy.Send(harness.Visit(userName(0), "/gate")).Status == http.StatusOK
		})
	}
	cases := p.cases(" in a cluster", node, o, etcd.pids[0], second.pids[0], third.pids[0])
	third.play(1, third.refusal(harness.Visit("elsewhere", "/gate"), ""))
	return cases
}

// haproxyCase counts seats in a stick table, with no queue and nothing on disk.
func haproxyCase(s *session, o options, app string) *benchCase {
	if haproxyPeer.path() == "" {
		return nil
	}
	d := s.newDaemon()
	config := filepath.Join(d.dir, "haproxy.cfg")
	harness.Check(s, os.WriteFile(config, fmt.Appendf(nil, `
global
	maxconn 400
listen seats
	bind %s
	mode http
	timeout connect 1m
	timeout client 10m
	timeout server 10m
	http-reuse always
	stick-table type string len 32 size %d expire 10m
	http-request deny deny_status 429 if !{ req.hdr(X-User),in_table(seats) } { table_cnt ge %d }
	http-request track-sc0 req.hdr(X-User)
	server app %s
`, d.addr, 2*o.users, o.users, app), 0o600))
	d.run(haproxyPeer.path(), "-db", "-f", config)
	c := d.holders("HAProxy with a stick table", o.users, visitTo("/"))
	c.brief = true
	return c
}
