package main

import (
	"fmt"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	apiClients = 64
	// threshold outlasts any run, so that nobody is evicted.
	threshold = "86400"
)

// apiServer has the API, and a bare handler beside it.
type apiServer struct {
	*harness.Server
	session *session
	api     harness.API
}

func startAPI(s *session, global string) apiServer {
	server := harness.Start(s, global+harness.Site(`
		handle /respond {
			respond 1
		}
		handle /default {
			arcs_api
		}`))
	a := apiServer{Server: server, session: s, api: server.API("/default")}
	a.api.Expect(1, harness.Begin("first", ""), harness.Begin("second", ""), harness.Bind("first", "lock", ""))
	a.api.Expect(0, harness.Bind("second", "lock", ""))
	a.api.Expect(1, harness.End("first"), harness.End("second"))
	return a
}

// basic prebuilds a Basic call without making it.
func (a apiServer) basic(call harness.Call, want string) exchange {
	return newExchange(a.session, a.Server, a.api.Request(call), want)
}

// rehearse makes the calls once and checks that each succeeds. The script
// expects the same replies, byte for byte.
func (a apiServer) rehearse(protocol harness.Protocol, calls ...harness.Call) (script []exchange) {
	api := a.api
	api.Protocol = protocol
	for _, call := range calls {
		reply := a.Send(api.Request(call))
		if code, err := reply.Code(call.Method); err != nil || code != 1 {
			a.session.Fatalf("%+v in %s: got %v", call, protocol.Name, reply)
		}
		script = append(script, newExchange(a.session, a.Server, api.Request(call), reply.Body))
	}
	return script
}

// apiCases compares Basic with a bare handler, and other protocols with Basic.
func apiCases(s *session, _ options) []*benchCase {
	a := startAPI(s, "")
	for client := range apiClients {
		a.api.Expect(1, harness.Begin(userName(client), threshold))
	}
	workloads := []struct {
		name  string
		calls func(user, resource string) []harness.Call
	}{
		{"Bind and Release", func(user, resource string) []harness.Call {
			return []harness.Call{harness.Bind(user, resource, fmt.Sprint(apiClients)), harness.Release(user, resource)}
		}},
		{"CheckIn", func(user, _ string) []harness.Call { return []harness.Call{harness.CheckIn(user)} }},
	}

	var cases []*benchCase
	for _, load := range []struct {
		clients   int
		protocols []harness.Protocol
	}{{apiClients, harness.Protocols}, {1, []harness.Protocol{harness.Basic}}} {
		bare := httpCase("respond", a.Server, load.clients, func(client int) []exchange {
			return []exchange{newExchange(s, a.Server, a.API("/respond").Request(harness.CheckIn(userName(client))), "1")}
		})
		cases = append(cases, bare)
		for _, workload := range workloads {
			baseline := bare
			for _, protocol := range load.protocols {
				// A round may end on a Bind, so each case has its own resource.
				resource := fmt.Sprintf("pool-%02d", len(cases))
				c := httpCase(workload.name+", "+protocol.Name, a.Server, load.clients, func(client int) []exchange {
					return a.rehearse(protocol, workload.calls(userName(client), resource)...)
				})
				c.baseline = baseline
				if protocol.Name == harness.Basic.Name {
					baseline = c
				}
				cases = append(cases, c)
			}
		}
	}
	return cases
}
