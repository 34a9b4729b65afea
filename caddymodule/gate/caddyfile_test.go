package gate

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
)

func parse(text string) (*Gate, error) {
	return parseGate(httpcaddyfile.Helper{Dispenser: caddyfile.NewTestDispenser(text)})
}

func TestCaddyfileGivesJSON(t *testing.T) {
	g, err := parse(`arcs_gate doc:{http.request.uri.path.1} 3 {
		application MyApp
		threshold 0
		user {http.request.header.Remote-User}
		anonymous pass
		fold_case
		when_full refuse
		status 503
		passive /poll /events*
		passive {
			method GET
			query hash=0
		}
		logout /logout
		release method POST
		priority {plan.rank}
		max_hold 1s
		takeover
		show_holders
		page off
		fail_open
	}`)
	if err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(g)
	want := `{"resource":"doc:{http.request.uri.path.1}","capacity":3,"application":"MyApp","threshold":0,` +
		`"user":"{http.request.header.Remote-User}","anonymous":"pass","fold_case":true,` +
		`"passive":[{"path":["/poll","/events*"]},{"method":["GET"],"query":{"hash":["0"]}}],"logout":[{"path":["/logout"]}],` +
		`"release":[{"method":["POST"]}],"when_full":"refuse","priority":"{plan.rank}","max_hold":1000000000,` +
		`"takeover":true,"show_holders":true,"status":503,"page":"off","fail_open":true}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestMistakesNameTheirLineAndCure(t *testing.T) {
	block := func(lines string) string { return "arcs_gate seats 2 {\n" + lines + "\n}" }
	for _, test := range []struct{ input, want, line string }{
		{"arcs_gate seats", "a resource and a capacity", ":1"},
		{"arcs_gate seats 2 3", "a resource and a capacity", ":1"},
		{"arcs_gate seats -1", "whole number or unlimited", ":1"},
		{"arcs_gate seats 2.5", "whole number or unlimited", ":1"},
		{`arcs_gate "" 2`, "resource is empty", ":1"},
		{"arcs_gate doc:{path 2", "stray brace", ":1"},
		{block("treshold 1m"), "the options are", ":2"},
		{block("threshold 60"), "with its unit", ":2"},
		{block("threshold -1m"), "negative", ":2"},
		{block("threshold"), "takes one value", ":2"},
		{block("threshold 1m\nthreshold 2m"), "twice", ":3"},
		{block("user alice"), "everyone in one seat", ":2"},
		{block("anonymous allow"), "refuse or pass", ":2"},
		{block("fold_case on"), "takes no value", ":2"},
		{block("when_full wait"), "refuse", ":2"},
		{block("priority high"), "whole number", ":2"},
		{block("max_hold -1s"), "negative", ":2"},
		{block("passive"), "takes a matcher", ":2"},
		{block("logout @nowhere"), "define it", ":2"},
		{block("release verb POST"), "verb", ":2"},
		{block("whoami http://localhost/me"), "json <field>", ":2"},
		{block("whoami http://localhost/me regexp ("), "regexp", ":2"},
		{block("user {a}\nwhoami http://localhost/me json login"), "keep one", ":3"},
		{block("page missing.html"), "missing.html", ":2"},
		{block("status 200"), "400 to 599", ":2"},
		{block("status busy"), "400 to 599", ":2"},
	} {
		_, err := parse(test.input)
		if err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), "Testfile"+test.line) {
			t.Errorf("%q gave %v, want %q at %s", test.input, err, test.want, test.line)
		}
	}
}
