package main

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	handlerCalls  = 20_000
	limiterWindow = 10 * ms
)

// timing is the reply of the stopwatch in peers/caddy.
type timing struct {
	Seconds, Allocations float64
	Passed               int
}

// handlerCases times the gate's handler and caddy-ratelimit's inside a running
// Caddy. What the stopwatch itself takes and allocates is subtracted.
func handlerCases(s *session, o options) (cases []*benchCase) {
	const user = "{http.request.header.X-User}"
	route := func(path, handler string) string {
		return fmt.Sprintf(`{"match": [{"path": [%q]}], "handle": [{"handler": "stopwatch"%s}]}`, path, handler)
	}
	server := s.startCaddy(`{"apps": {"http": {"servers": {"bench": {"listen": ["127.0.0.1:{env.PORT}"], "routes": [` + strings.Join([]string{
		route("/none", ""),
		route("/gate", fmt.Sprintf(`, "of": {"handler": "arcs_gate", "resource": "seats", "capacity": %d, "user": %q}`, o.users, user)),
		route("/rate", fmt.Sprintf(`, "of": {"handler": "rate_limit", "rate_limits": {"users": {"key": %q, "max_events": %d, "window": "%v"}}}`,
			user, limiterEvents(o), limiterWindow)),
	}, ",") + `]}}}}}`)
	try := func(path string, cores, users, calls int) (t timing) {
		trial := fmt.Sprintf(`{"Cores": %d, "Users": %d, "Calls": %d}`, cores, users, calls)
		reply := server.caddy.Expect(http.StatusOK, harness.Request{Method: http.MethodPost, Path: path, Body: trial})
		harness.Check(s, json.Unmarshal([]byte(reply.Body), &t))
		return t
	}
	if passed := try("/gate", 1, o.users+1, o.users+1).Passed; passed != o.users {
		s.Fatalf("a gate of %d seats let %d in", o.users, passed)
	}
	harness.Eventually(s, "caddy-ratelimit refuses", func() bool { return try("/rate", 1, 1, 2*limiterEvents(o)).Passed < 2*limiterEvents(o) })
	time.Sleep(limiterWindow)

	onCores := func(name, path string) (pair [2]*benchCase) {
		for i := range pair {
			pair[i] = server.newCase(fmt.Sprintf("%s, %d core(s)", name, i+1))
			pair[i].timed = func() sample {
				t := try(path, i+1, o.users, handlerCalls)
				if t.Passed != handlerCalls {
					s.Fatalf("%s passed %d of %d", name, t.Passed, handlerCalls)
				}
				_, memory := usage(server.pids)
				return sample{calls: handlerCalls, elapsed: t.Seconds, allocations: t.Allocations, cpu: math.NaN(), resident: memory}
			}
		}
		cases = append(cases, pair[:]...)
		return pair
	}
	none, gate, limiter := onCores("no handler", "/none"), onCores("the gate", "/gate"), onCores("caddy-ratelimit", "/rate")
	own := func(handler [2]*benchCase, cores int, figure func(sample) float64) series {
		return handler[cores-1].of(figure).less(none[cores-1].of(figure), 1)
	}
	describe := func(name string, handler [2]*benchCase, allocating, scaling goal) {
		handler[1].baseline = handler[0]
		s.target(name+", ns", noGoal, func() estimate { return own(handler, 1, timeEach).scaled(1e9) })
		s.target(name+", allocations", allocating, func() estimate {
			// As in Go's benchmarks, the runtime's own few are rounded away.
			each := own(handler, 1, func(s sample) float64 { return s.allocations / s.calls })
			return around(math.Round(each.mean()), math.NaN())
		})
		s.target(name+", rate on 2 cores / on 1", scaling, func() estimate { return own(handler, 1, timeEach).over(own(handler, 2, timeEach)) })
	}
	s.target("gate's handler / caddy-ratelimit's, time", atMost(0.5), func() estimate { return own(gate, 1, timeEach).over(own(limiter, 1, timeEach)) })
	describe("gate's handler", gate, atMost(2), atLeast(1.5))
	describe("caddy-ratelimit's handler", limiter, noGoal, noGoal)
	return cases
}
