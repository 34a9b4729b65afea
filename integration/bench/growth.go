package main

import (
	"fmt"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const fewHolders = 1_000

// growthCases compares calls on a crowded resource with the same calls on a
// small one. A call that scanned the holders would show here.
func growthCases(s *session, o options) (cases []*benchCase) {
	small, large := crowdCases(s, fewHolders), crowdCases(s, o.holders)
	for i := range small {
		large[i].baseline = small[i]
		cases = append(cases, small[i], large[i])
	}
	return cases
}

// crowdCases starts a server on which one resource has this many holders.
func crowdCases(s *session, holders int) []*benchCase {
	const resource = "crowd"
	full, roomy := fmt.Sprint(holders), fmt.Sprint(holders+apiClients)
	a := startAPI(s, harness.Global(fmt.Sprintf("application default {\nmax_users %d\n}", holders+2*apiClients)))
	eachHolder := func(calls func(user string) []harness.Call) func(int) []exchange {
		return func(client int) (script []exchange) {
			for n := client; n < holders; n += apiClients {
				for _, call := range calls(userName(n)) {
					script = append(script, a.basic(call, "1"))
				}
			}
			return script
		}
	}
	playOnce(s, a.Server, apiClients, eachHolder(func(user string) []harness.Call {
		return []harness.Call{harness.Begin(user, threshold), harness.Bind(user, resource, full)}
	}))
	newcomer := func(kind string, client int) string {
		user := fmt.Sprintf("%s-%02d", kind, client)
		a.api.Expect(1, harness.Begin(user, threshold))
		return user
	}

	suffix := fmt.Sprintf(", %d holders", holders)
	return []*benchCase{
		httpCase("Bind and Release"+suffix, a.Server, apiClients, func(client int) []exchange {
			user := newcomer("guest", client)
			return []exchange{a.basic(harness.Bind(user, resource, roomy), "1"), a.basic(harness.Release(user, resource), "1")}
		}),
		httpCase("refused Bind"+suffix, a.Server, apiClients, func(client int) []exchange {
			return []exchange{a.basic(harness.Bind(newcomer("rival", client), resource, full), "0")}
		}),
		httpCase("CheckIn"+suffix, a.Server, apiClients, eachHolder(func(user string) []harness.Call {
			return []harness.Call{harness.CheckIn(user)}
		})),
	}
}
