package main

import (
	"io"
	"net/http"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// delayCases finds the longest that a request takes while the largest state is
// being written out. One client binds and releases, one checks in, and one visits.
func delayCases(s *session, o options) []*benchCase {
	c := s.startCrowd(o.crowd())
	probes := func(what string, g goal, during func(time.Duration)) *benchCase {
		probed := c.load(c.named("during "+what), 1, 1, c.script(harness.Basic, bindAndRelease(anyGuest, newPool(), 1)...)...)
		probed.clients = append(probed.clients,
			&scriptClient{addr: c.addr, script: c.script(harness.Basic, harness.CheckIn(anyone)), step: 1, users: c.size},
			&scriptClient{addr: c.addr, script: []exchange{c.visit}, step: 1, users: gateClients})
		probed.during = during
		s.target("longest request "+probed.name+", ms", g, func() estimate {
			return probed.of(func(s sample) float64 { return s.longest * 1e3 }).worst()
		})
		return probed
	}
	snapshot := c.snapshot()
	return against(probes("nothing else", noGoal, nil),
		probes("a snapshot", atMost(50), func(time.Duration) {
			snapshot.before()
			snapshot.timed()
		}),
		probes("a full Info", atMost(50), func(time.Duration) { c.discardInfo() }))
}

// discardInfo keeps none of the reply, since growing a buffer that large would
// delay the other clients in this process.
func (c crowd) discardInfo() {
	request, err := c.request(harness.Basic, harness.Call{Method: "Info"}).HTTP(c.caddy.URL)
	harness.Check(c.session, err)
	response, err := http.DefaultClient.Do(request)
	harness.Check(c.session, err)
	defer response.Body.Close()
	size, err := io.Copy(io.Discard, response.Body)
	if err != nil || size < int64(2*c.size*len(anyone)) {
		c.session.Fatalf("Info gave %s and %d bytes: %v", response.Status, size, err)
	}
}
