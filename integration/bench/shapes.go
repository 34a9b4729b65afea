package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// shapeCases compares unusual names and states with one hot resource of a small state.
func shapeCases(s *session, o options) []*benchCase {
	a := s.startAPI("", "")
	named := func(how string, protocol harness.Protocol, prefix string) *benchCase {
		a.begin(prefix + anyone)
		return a.calls("Bind and Release, "+how, protocol, bindAndRelease(prefix+anyone, prefix+newPool(), apiClients)...)
	}
	long, foreign := strings.Repeat("n", 1000), "Łódź-東京-📄-"
	cases := []*benchCase{named("one hot resource", harness.Basic, "")}
	for _, p := range []harness.Protocol{harness.Basic, harness.SOAP11, jsonProtocol} {
		withData := bindAndRelease(anyone, newPool(), apiClients)
		withData[0].Data = longestData
		withCount := bindAndRelease(anyone, newPool(), 3*apiClients)
		withCount[0].Count = "3"
		cases = append(cases, a.calls("Bind and Release, a Count of 3, "+p.Name, p, withCount...))
		cases = append(cases, named("names of 1 kB, "+p.Name, p, long), named("non-ASCII names, "+p.Name, p, foreign),
			a.calls("Bind and Release, 16 KiB of Data, "+p.Name, p, withData...))
	}

	// Each of a million users holds a document, and takes and frees another.
	cold := s.startAPI(fmt.Sprintf("application default {\nmax_users %d\n}", o.crowd()), "")
	cold.fill(o.crowd(), func(user string) []harness.Call {
		return []harness.Call{harness.Begin(user, threshold), harness.Bind(user, "doc/"+user, "")}
	})
	cases = append(cases,
		cold.load(fmt.Sprintf("Bind and Release, %d cold resources", o.crowd()), apiClients, o.crowd(),
			cold.script(harness.Basic, bindAndRelease(anyone, "draft/"+anyone, 1)...)...),
		cold.load(fmt.Sprintf("Info of one of %d resources", o.crowd()), apiClients, o.crowd(),
			cold.exchange(cold.request(harness.Basic, harness.Call{Method: "Info", ResourceID: "doc/" + anyone}), "\tdoc/").partly()))

	// Every newcomer finds the pool full, and its oldest holder overdue.
	churn := s.startAPI("", fmt.Sprintf("arcs_gate /gate seats %d {\nuser {header.X-User}\nthreshold 1ms\n}", fewHolders))
	arrive := churn.script(harness.Basic, harness.Begin("api-"+anyone, "0.001"), harness.Bind("api-"+anyone, "pool", strconv.Itoa(fewHolders)))
	cases = append(cases,
		churn.load("Begin and a Bind that evicts", apiClients, anyNumber, arrive...),
		churn.load("a gate's newcomer who evicts", apiClients, anyNumber, churn.exchange(harness.Visit(anyone, "/gate"), appPage)))
	return against(cases[0], cases[1:]...)
}
