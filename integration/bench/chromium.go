package main

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	firstPaint = `performance.getEntriesByName("first-contentful-paint")[0]?.startTime`
	loadEnd    = `performance.getEntriesByType("navigation")[0].loadEventEnd`

	loadsPerRound = 4
)

// pageLoadCases has Chromium say when a page was first painted, and when its load event had ended.
func pageLoadCases(s *session, _ options) (cases []*benchCase) {
	program := browser.FindChromium()
	if program == "" {
		s.Fatalf("this suite needs Chromium on PATH: apt-get install chromium")
	}
	site := s.startCaddy(harness.Site(harness.Gate("/with/* with 1") + "reverse_proxy " + s.startPageApp())).caddy.URL
	chromium := browser.StartProgram(s, program)
	// The cases share a tab, since one tab's process can be a few percent quicker than another's.
	reader := chromium.Person()
	reader.SetHeader(harness.UserHeader, "reader")
	for _, page := range []struct{ name, query string }{
		{"a page with no script of its own", ""},
		{"a page with a blocking script", "?scripted"},
		// Any async script can make Chromium draw the page before its load event, instead of after it.
		{"a page with an async script", "?async"},
	} {
		bare, gated := pageLoad{tab: reader, url: site + "/bare/page" + page.query}, pageLoad{tab: reader, url: site + "/with/page" + page.query}
		cases = append(cases, s.compareLoads(page.name, &bare, &gated)...)
	}
	gitea := s.startGitea()
	if gitea == nil {
		return cases
	}
	var loads [2]pageLoad
	tab := chromium.Person()
	for i, site := range s.startGiteaSites(gitea, gitea.String()) {
		loads[i] = pageLoad{tab: tab, url: site + "/"}
	}
	// Cookies take no account of the port, so this signs in to both sites.
	tab.Open(loads[0].url + "user/login")
	tab.Type("#user_name", "alice")
	tab.Type("#password", giteaPassword+"\r")
	tab.Await(`location.pathname == "/"`)
	return append(cases, s.compareLoads("Gitea's dashboard", &loads[0], &loads[1])...)
}

// pageLoad opens one page again and again. Its times are in milliseconds, and each series has the warm-up first.
type pageLoad struct {
	tab             *browser.Tab
	url             string
	loaded, painted series
	// ready is the later of the two. A page with few resources has its load event before anything can be seen.
	ready series
}

func (p *pageLoad) open(gated bool) {
	p.tab.Open(p.url)
	p.tab.Await(firstPaint + " > 0 && " + loadEnd + " > 0")
	if gated {
		p.tab.Await(`performance.getEntriesByType("resource").some((r) => r.name.includes("arcs_action"))`)
	}
	// What this page does after its load is no part of the next one's.
	browser.Eval[bool](p.tab, `new Promise((done) => requestIdleCallback(() => done(true)))`)
	time.Sleep(50 * ms)
}

func (p *pageLoad) measure(gated bool) sample {
	// Leaving a page is part of the next one's load, so each page that is timed follows one of its own kind.
	p.open(gated)
	var loaded, painted, ready series
	for range loadsPerRound {
		p.open(gated)
		load, paint := browser.Eval[float64](p.tab, loadEnd), browser.Eval[float64](p.tab, firstPaint)
		loaded, painted, ready = append(loaded, load), append(painted, paint), append(ready, max(load, paint))
	}
	p.loaded, p.painted, p.ready = append(p.loaded, loaded.mean()), append(p.painted, painted.mean()), append(p.ready, ready.mean())
	return sample{calls: loadsPerRound, elapsed: sum(loaded) / 1000}
}

func (s *session) compareLoads(name string, bare, gated *pageLoad) []*benchCase {
	compare := func(moment string, g goal, with, without *series) {
		s.target("time until "+name+" "+moment+" / no gate", g, func() estimate {
			return (*with)[min(1, len(*with)):].over((*without)[min(1, len(*without)):])
		})
	}
	compare("is loaded and painted", atMost(1.03), &gated.ready, &bare.ready)
	compare("has its load event", atMost(1.03), &gated.loaded, &bare.loaded)
	compare("is first painted", noGoal, &gated.painted, &bare.painted)
	return against(
		&benchCase{name: name + ", no gate", timed: func() sample { return bare.measure(false) }},
		&benchCase{name: name + ", gated", timed: func() sample { return gated.measure(true) }})
}
