package main

import (
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	firstPaint = `performance.getEntriesByName("first-contentful-paint")[0]?.startTime`
	loadEnd    = `performance.getEntriesByType("navigation")[0].loadEventEnd`
)

// pageLoadCases has Chromium say when a page was first painted, and when its load event had ended.
func pageLoadCases(s *session, _ options) (cases []*benchCase) {
	program := browser.FindChromium()
	if program == "" {
		s.Fatalf("this suite needs Chromium on PATH: apt-get install chromium")
	}
	server := s.startCaddy(harness.Site(harness.Gate("/with/* with 1") + "reverse_proxy " + s.startPageApp()))
	chromium := browser.StartProgram(s, program)
	load := func(name, path string) (c *benchCase, painted *series) {
		tab := chromium.Person()
		tab.SetHeader(harness.UserHeader, "reader")
		c, painted = server.newCase(name), new(series)
		c.timed = func() sample {
			tab.Open(server.caddy.URL + path)
			tab.Await(firstPaint + " > 0 && " + loadEnd + " > 0")
			if strings.HasPrefix(path, "/with") {
				tab.Await(`performance.getEntriesByType("resource").some((r) => r.name.includes("arcs_action"))`)
			}
			// What this page does after its load is no part of the next one's.
			time.Sleep(50 * ms)
			*painted = append(*painted, browser.Eval[float64](tab, firstPaint))
			return sample{calls: 1, elapsed: browser.Eval[float64](tab, loadEnd) / 1000}
		}
		return c, painted
	}
	for _, page := range []struct{ name, query string }{{"a page with no script of its own", ""}, {"a page with one", "?scripted"}} {
		bare, barePainted := load(page.name+", no gate", "/bare/page"+page.query)
		gated, painted := load(page.name+", gated", "/with/page"+page.query)
		s.target("time to load "+page.name+" / no gate", atMost(1.03), func() estimate { return gated.of(timeEach).over(bare.of(timeEach)) })
		// Each series has the warm-up first.
		s.target("time to first paint of "+page.name+" / no gate", noGoal, func() estimate { return (*painted)[1:].over((*barePainted)[1:]) })
		cases = append(cases, against(bare, gated)...)
	}
	return cases
}
