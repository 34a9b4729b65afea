package main

import (
	"fmt"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// dashboardCases times each of the dashboard's requests in a small state and the
// largest, and holders' requests while an operator watches.
func dashboardCases(s *session, o options) (cases []*benchCase) {
	small, large := s.startCrowd(fewHolders), s.startCrowd(o.crowd())
	few, many := small.views(), large.views()
	for i := range few {
		cases = append(cases, against(few[i], many[i])...)
	}
	for _, c := range []crowd{small, large} {
		watched := c.load(c.named("gate, watched"), gateClients, gateClients, c.visit)
		// A browser polls every 2 seconds, and Prometheus more rarely still.
		watched.during = func(duration time.Duration) {
			for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(100 * ms) {
				c.play(1, c.live(), c.scrape())
			}
		}
		cases = append(cases, against(c.load(c.named("gate"), gateClients, gateClients, c.visit), watched)...)
	}
	return cases
}

func (c crowd) view(query, want string) exchange {
	return c.exchange(harness.Request{Path: "/dashboard?application=default&data=" + query}, want).partly()
}

func (c crowd) live() exchange {
	return c.view("live&resource=crowd&current=0&overdue=0&waiting=0", fmt.Sprintf(`"current":%d,`, c.size+gateClients))
}

func (c crowd) scrape() exchange {
	return c.exchange(harness.Request{Path: "/metrics"}, "caddy_arcs_holders{").partly()
}

func (c crowd) views() []*benchCase {
	alone := func(name string, e exchange) *benchCase { return c.load(c.named(name), 1, 1, e) }
	return []*benchCase{
		alone("the dashboard's page", c.view("", "<html")),
		alone("live view", c.live()),
		alone("chart", c.view("history&resource=crowd&range=2d", `"peak":`)),
		alone("CSV", c.view("csv&resource=crowd&range=2d", "crowd")),
		alone("search", c.view("search&text="+userName(c.size-1), userName(c.size-1))),
		alone("metrics", c.scrape()),
	}
}
