package main

import (
	"net/http"
	"strings"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// capacities has the pools of the other loads. Any other resource is a lock.
var capacities = map[string]int{"seats": queueSeats, "sockets": socketSeats, "licence": licences, "desks": desks}

// auditLoad counts every pool's holders, and the users, at one instant.
func auditLoad() *load {
	return &load{
		name: "audit", workers: 1, pause: time.Second, expected: []string{"full pools"},
		turn: func(w *worker) error {
			info, err := w.server.API(apiPath).TryInfo("", "")
			if len(info.Users) > maxUsers {
				return wrong("there are %d users", len(info.Users))
			}
			holders := map[string]int{}
			for _, b := range info.Bindings {
				holders[b.ResourceID]++
			}
			for resource, n := range holders {
				if capacity := max(capacities[resource], 1); n > capacity {
					return wrong("%s has the holders %q", resource, strings.Join(info.Holders(resource), " "))
				} else if n == capacities[resource] {
					w.count("full pools")
				}
			}
			return err
		},
	}
}

// dashboardLoad reads as an open dashboard does. The samples scrape the metrics.
func dashboardLoad() *load {
	return &load{
		name: "dashboard", workers: 1, pause: time.Second, expected: []string{"read"},
		site: "handle /dashboard {\narcs_dashboard\n}",
		turn: func(w *worker) error {
			for _, data := range []string{"", "live", "search&text=queue", "history&range=3h&resource=seats", "csv&range=3h"} {
				if _, err := w.send(h.Request{Path: "/dashboard?application=default&data=" + data}, http.StatusOK); err != nil {
					return err
				}
			}
			w.count("read")
			return nil
		},
	}
}
