package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// poll is a request that an operator's tools repeat, and what its reply must hold.
type poll struct {
	path, want string
	every      time.Duration
}

// dashboardCases compares holders' requests while operators watch with the same
// requests while nobody does.
func dashboardCases(s *session, o options) []*benchCase {
	return append(watchedCases(s, fewHolders), watchedCases(s, o.holders)...)
}

func watchedCases(s *session, holders int) []*benchCase {
	server := harness.Start(s, harness.Site(fmt.Sprintf(`
		handle /dashboard {
			arcs_dashboard
		}
		handle /metrics {
			metrics
		}
		handle /gate {
			arcs_gate seats %d {
				user {header.X-User}
				threshold %ss
			}
			respond ok
		}`, holders, threshold)))
	scripts := make([][]exchange, gateClients)
	for client := range scripts {
		scripts[client] = eachUser(holders, func(user string) exchange { return newExchange(s, server, harness.Visit(user, "/gate"), "ok") })(client)
	}
	visits := func(client int) []exchange { return scripts[client] }
	playOnce(s, server, gateClients, visits)
	server.Expect(http.StatusTooManyRequests, harness.Visit("one-too-many", "/gate"))

	// A browser makes these every 2, 60 and 30 seconds.
	const dashboard = "/dashboard?application=default&"
	live := poll{dashboard + "data=live&resource=seats&current=0&overdue=0&waiting=0", fmt.Sprintf(`"current":%d,`, holders), 100 * time.Millisecond}
	chart := poll{dashboard + "data=history&resource=seats&range=2d", fmt.Sprintf(`"peak":%d,`, holders), time.Second}
	search := poll{dashboard + "data=search&text=" + userName(holders-1), userName(holders - 1), time.Second}
	scrape := poll{"/metrics", "caddy_arcs_holders{", time.Second}

	alone := httpCase(fmt.Sprintf("gate, %d holders", holders), server, gateClients, visits)
	watched := func(what string, polls ...poll) *benchCase {
		c := httpCase(alone.name+", "+what, server, gateClients, visits)
		c.baseline, c.clients[0] = alone, &watchedClient{client: c.clients[0], session: s, server: server, polls: polls}
		return c
	}
	return []*benchCase{watched("dashboard and metrics", live, chart, scrape), alone, watched("searching too", live, chart, scrape, search)}
}

// watchedClient keeps polls going for as long as it is connected. They do not
// count as calls.
type watchedClient struct {
	client
	session *session
	server  *harness.Server
	polls   []poll
	stop    chan struct{}
	polling sync.WaitGroup
}

func (c *watchedClient) connect(deadline time.Time) error {
	c.stop = make(chan struct{})
	for _, p := range c.polls {
		c.polling.Go(func() { c.repeat(p) })
	}
	return c.client.connect(deadline)
}

func (c *watchedClient) repeat(p poll) {
	for ticks := time.Tick(p.every); ; {
		if reply, err := c.server.TrySend(harness.Request{Path: p.path}); err != nil || !strings.Contains(reply.Body, p.want) {
			c.session.Errorf("%s: want %s, got %.300v (%v)", p.path, p.want, reply, err)
			return
		}
		select {
		case <-c.stop:
			return
		case <-ticks:
		}
	}
}

func (c *watchedClient) close() {
	close(c.stop)
	c.polling.Wait()
	c.client.close()
}
