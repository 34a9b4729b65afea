package main

import (
	"fmt"
	"strconv"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// growthCases compares calls on a crowded resource with the same calls on a small
// one. Memory is read under that load, when it includes the collector's headroom.
func growthCases(s *session, o options) (cases []*benchCase) {
	small, large := s.startCrowd(fewHolders).cases(), s.startCrowd(o.crowd()).cases()
	for i := range small {
		s.target(fmt.Sprintf("%s / %d, time", large[i].name, fewHolders), atMost(2), func() estimate { return small[i].of(rate).over(large[i].of(rate)) })
		cases = append(cases, against(small[i], large[i])...)
	}

	medium := s.startCrowd(o.holders).cases()[0]
	gate := s.startCaddy(harness.Site(fmt.Sprintf("arcs_gate seats %d {\nuser {header.X-User}\n}\nrespond %s", o.holders, appPage)))
	gated := gate.holders(fmt.Sprintf("gate, %d seats", o.holders), o.holders, visitTo("/"))
	memory := func(kind string, holders int, most float64, c *benchCase) {
		s.target(fmt.Sprintf("resident bytes a holder, %d %s", holders, kind), atMost(most), func() estimate {
			return c.of(resident).less(small[0].of(resident), 1).scaled(1 / float64(holders-fewHolders))
		})
	}
	memory("at a gate", o.holders, 600, gated)
	memory("by the API", o.holders, 500, medium)
	memory("by the API", o.crowd(), 500, large[0])
	medium.baseline = small[0]
	return append(cases, medium, gated)
}

func (c crowd) cases() []*benchCase {
	const passer = "passer-" + anyDigits
	refused := c.result(c.request(harness.Basic, harness.Bind(anyGuest, "crowd", strconv.Itoa(c.size))), 0)
	c.begin("second-" + anyGuest)
	info := c.exchange(c.request(harness.Basic, harness.Call{Method: "Info", UserID: anyone}), "\tcrowd\t").partly()
	return []*benchCase{
		c.calls(c.named("Bind and Release"), harness.Basic, bindAndRelease("second-"+anyGuest, "crowd", c.size+fewHolders)...),
		c.load(c.named("refused Bind"), apiClients, apiClients, refused),
		c.calls(c.named("Begin and End"), harness.Basic, harness.Begin(passer, threshold), harness.End(passer)),
		c.load(c.named("CheckIn"), apiClients, c.size, c.script(harness.Basic, harness.CheckIn(anyone))...),
		c.load(c.named("Info of a user"), apiClients, c.size, info),
		c.load(c.named("gate"), gateClients, gateClients, c.visit),
	}
}
