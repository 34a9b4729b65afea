package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	byHeader    = "user {header.X-User}\n"
	optionUsers = 1000
)

// variant is one way to set a gate up or to call it.
type variant struct {
	name, options string
	// header is added to each request, and want is part of the reply.
	header harness.Header
	want   string
}

// startVariants gives each variant a gate of its own, in front of respond. The
// gates share a process, and each is on a port of its own so that none is behind
// more matchers than another.
func (s *session) startVariants(variants []variant, capacity int) (gates []service) {
	var config strings.Builder
	var addresses []string
	for i, v := range variants {
		port := harness.FreePort(s)
		addresses = append(addresses, "127.0.0.1:"+port)
		gate := fmt.Sprintf("arcs_gate /gate seats-%d %d {\n%s\n}\n", i, capacity, v.options)
		if strings.HasPrefix(v.options, "arcs_gate") {
			gate = v.options
		}
		config.WriteString(strings.Replace(harness.Site(gate+"\nrespond "+appPage), "{$PORT}", port, 1))
	}
	server := s.startCaddy(config.String())
	for _, server.addr = range addresses {
		gates = append(gates, server)
	}
	return gates
}

func (v variant) request(user string) harness.Request {
	r := harness.Visit(user, "/gate").With("Cookie", sessionCookie+user)
	for name, value := range v.header {
		r = r.With(name, value)
	}
	return r
}

// optionCases compares holders' requests under each option with those at a plain gate.
func optionCases(s *session, _ options) []*benchCase {
	gate := func(resource, capacity string) string {
		return fmt.Sprintf("arcs_gate /gate %s %s {\n%s}\n", resource, capacity, byHeader)
	}
	seats, acts := fmt.Sprint(optionUsers), harness.Header{"X-Act": "1"}
	variants := []variant{
		{name: "plain gate", options: byHeader},
		{name: "whoami", options: s.startWhoami()},
		{name: "fold_case", options: "user User:{header.X-User}\nfold_case"},
		{name: "names of 1 kB", options: "user {header.X-Realm}{header.X-User}", header: harness.Header{"X-Realm": strings.Repeat("n", 1000)}},
		{name: "non-ASCII names, fold_case", options: "user Łódź-東京-{header.X-User}\nfold_case"},
		{name: "resource from the path", options: gate("doc:{path}", seats)},
		{name: "a resource for each user", options: gate("doc:{header.X-User}", "1")},
		{name: "capacity from a placeholder", options: gate("sized", "{header.X-Seats}"), header: harness.Header{"X-Seats": seats}},
		{name: "two stacked gates", options: gate("outer", seats) + gate("inner", "unlimited")},
		{name: "threshold 1s", options: byHeader + "threshold 1s"},
		{name: "priority", options: byHeader + "priority {header.X-Act}", header: acts},
		{name: "max_hold, takeover, show_holders, fail_open", options: byHeader + "max_hold 1h\ntakeover\nshow_holders\nfail_open"},
		{name: "opens, per_address", options: byHeader + "opens 2020-01-01T00:00:00Z\nper_address 100000"},
		{name: "group, activity input", options: byHeader + "group {header.X-Act}\nactivity input", header: acts},
		{name: "when_full allow", options: byHeader + "when_full allow"},
		{name: "passive, logout, release unmatched", options: byHeader + "passive /poll\nlogout /logout\nrelease /save"},
		{name: "passive", options: byHeader + "passive header X-Act 1", header: acts},
		{name: "release, so a grant each time", options: byHeader + "release header X-Act 1", header: acts},
		// A logout would free the same user's seats at the other gates.
		{name: "logout, with no seat", options: "user leaver-{header.X-User}\nlogout header X-Act 1", header: acts, want: "Your sign-out was sent"},
		{name: "anonymous pass", options: "user {header.X-Absent}\nanonymous pass"},
		{name: "visitor cookie", options: "user {arcs.visitor}"},
	}
	gates := s.startVariants(variants, optionUsers)
	var cases []*benchCase
	for i, v := range variants {
		g := gates[i]
		if v.name == "visitor cookie" {
			v.header = harness.Header{"Cookie": visitorCookie(g)}
		}
		request := v.request(anyone)
		c := g.load(v.name, gateClients, optionUsers, g.exchange(request, appPage))
		if v.want != "" {
			c = g.load(v.name, gateClients, optionUsers, g.exchange(request, v.want).partly())
		} else {
			// While other cases run, cached answers expire and short thresholds pass.
			c.refresh = func() { g.play(optionUsers, g.exchange(request.With("X-Act", "0"), appPage)) }
		}
		cases = append(cases, c)
	}
	plain := gates[0]
	plain.fillSeats(optionUsers, variants[0].request, appPage)
	request := variants[0].request(anyone)
	request.Path = "/bare"
	return against(cases[0], append(cases[1:], plain.load("respond", gateClients, optionUsers, plain.exchange(request, appPage)))...)
}

// visitorCookie turns a real one into a cookie for each user.
func visitorCookie(gate service) string {
	request, err := harness.Request{Path: "/gate"}.HTTP("http://" + gate.addr)
	harness.Check(gate.session, err)
	response, err := http.DefaultTransport.RoundTrip(request)
	harness.Check(gate.session, err)
	defer response.Body.Close()
	cookie, _, _ := strings.Cut(response.Header.Get("Set-Cookie"), ";")
	name, value, _ := strings.Cut(cookie, "=")
	if len(value) < len(anyDigits) {
		gate.session.Fatalf("a new visitor got %s and the cookie %q", response.Status, cookie)
	}
	return name + "=" + anyDigits + "A" + value[len(anyDigits)+1:]
}

// pageCases compares each kind of refusal, and the waiting page's own requests, with a line of text.
func pageCases(s *session, _ options) (cases []*benchCase) {
	template := filepath.Join(s.TempDir(), "page.html")
	harness.Check(s, os.WriteFile(template, []byte(
		`<html>{{template "arcs-head" .}}{{template "arcs-style" .}}{{template "arcs-card" .}}{{template "arcs-script" .}}</html>`), 0o600))
	html := harness.Header{"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", "Accept-Language": "en-GB,en;q=0.9"}
	variants := []variant{
		{"text", byHeader, nil, "in the queue"},
		{"when_full refuse", byHeader + "when_full refuse", nil, "taken"},
		{"page off", byHeader + "page off", nil, ""},
		{"the page", byHeader, html, `lang="en"`},
		{"the page in Japanese", byHeader, harness.Header{"Accept": html["Accept"], "Accept-Language": "ja,en;q=0.5"}, `lang="ja"`},
		{"the page with show_holders and takeover", byHeader + "show_holders\ntakeover", html, "holder-0000000"},
		{"a page of one's own", byHeader + "page " + template, html, "<html>"},
		{"the page for a refused form", byHeader, harness.Header{"Accept": html["Accept"], "Content-Type": harness.FormPost.ContentType}, "my words"},
		{"Arcs-Action status", byHeader, harness.Header{"Arcs-Action": "status"}, `"state":"waiting"`},
		{"Arcs-Action wait, after a move", byHeader, harness.Header{"Arcs-Action": "wait", "Arcs-Position": "5000"}, `"state":"waiting"`},
	}
	const seats = 2
	for i, gate := range s.startVariants(variants, seats) {
		v := variants[i]
		gate.play(seats, gate.exchange(harness.Visit("holder-"+anyDigits, "/gate"), appPage))
		gate.play(optionUsers, gate.refusal(harness.Visit(anyone, "/gate"), ""))
		request := v.request(anyone)
		if v.header["Content-Type"] != "" {
			request.Method, request.Body = http.MethodPost, "title=my+words&text="+strings.Repeat("word+", 200)
		}
		e := gate.refusal(request, v.want)
		if v.header["Arcs-Action"] != "" {
			e.status = http.StatusOK
		}
		cases = append(cases, gate.load(v.name, gateClients, optionUsers, e))
	}
	return against(cases[0], cases[1:]...)
}
