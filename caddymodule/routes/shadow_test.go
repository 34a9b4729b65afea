package routes_test

import (
	"net/http"
	"strings"
	"testing"
)

// gateFor returns a gate whose own matcher has these paths.
func gateFor(paths ...string) string {
	return gateMatching(`[{"path":["` + strings.Join(paths, `","`) + `"]}]`)
}

func gateMatching(sets string) string { return "gate a {|`" + sets + "`|}" }

// appAt returns a handle block that serves the app.
func appAt(matcher string) string { return "handle " + matcher + " {|" + app + "|}|" }

func inHandle(directives string) string { return "handle {|" + directives + "|}" }

func inRoute(directives string) string { return "route {|" + directives + "|}" }

func TestAGateWhosePathsAnEarlierBlockServesFailsTheLoad(t *testing.T) {
	for _, site := range []string{
		appAt("/edit/*") + inHandle(gateFor("/edit/*")),
		appAt("/edit/*") + inRoute(gateFor("/edit/*")),
		appAt("/edit*") + inHandle(gateFor("/Edit/plan", "/edit/*/raw")),
		appAt("/edit/*") + inHandle(gateMatching(`[{"path":["/edit/*"],"method":["POST"]}]`)),
		appAt("/edit*") + "route /edit/* {|gate a|}",
		appAt("/edit/*") + appAt("/new") + inHandle(gateFor("/edit/*", "/new")),
		"@php path *.php|" + appAt("@php") + inHandle(gateFor("*.php")),
		"handle_path /edit/* {|" + app + "|}|" + inHandle(gateFor("/edit/*")),
		"route {|reverse_proxy /edit/* localhost:3000|" + gateFor("/edit/*") + "|}",
		"handle /edit/new {|respond new|}|" + appAt("/edit/*") + inHandle(gateFor("/edit/*")),
	} {
		if _, err := load(t, "", site); err == nil || !strings.Contains(err.Error(), "no request gets to a, because the app is served at") {
			t.Errorf("%s\ngave %v", site, err)
		}
	}
}

// Each target proves that the gate is of some use, by getting to it.
func TestAGateThatSomeRequestGetsToLoads(t *testing.T) {
	var answers []answer
	for site, target := range map[string]string{
		appAt("/edit/raw/*") + inHandle(gateFor("/edit/*")):                                           "/edit/plan",
		appAt("/edit/*") + inHandle(gateFor("/edit/*", "/new")):                                       "/new",
		appAt("/edit/*") + inHandle("gate a"):                                                         "/",
		appAt("/edit/?") + inHandle(gateFor("/edit/*")):                                               "/edit/plan",
		appAt("/*/*") + inHandle(gateFor("/edit/*")):                                                  "/edit/plan/1",
		appAt("/{query.at}*") + inHandle(gateFor("/edit/*")):                                          "/edit/plan?at=x",
		appAt("/edit/*") + inHandle(gateMatching(`[{"path_regexp":{"pattern":"/edit/.*"}}]`)):         "/wiki/edit/plan",
		appAt("/edit/*") + inHandle(gateMatching(`[{"path":["/edit/*"]},{"query":{"do":["edit"]}}]`)): "/?do=edit",
		appAt("/edit/*") + "handle_path /wiki/* {|" + gateFor("/edit/*") + "|}":                       "/wiki/edit/plan",
		"@save {|path /edit/*|method POST|}|" + appAt("@save") + inHandle(gateFor("/edit/*")):         "/edit/plan",
		"handle /edit/new {|header X-New 1|}|" + appAt("/edit/*") + inRoute(gateFor("/edit/*")):       "/edit/new",
		"handle /edit/* {|reverse_proxy /edit/raw/* localhost:3000|}|" + inRoute(gateFor("/edit/*")):  "/edit/plan",
		"handle /edit/* {|" + gateFor("/edit/*") + "|" + app + "|}|" + inHandle(gateFor("/edit/*")):   "/edit/plan",
	} {
		if _, err := load(t, "", site); err != nil {
			t.Errorf("%s\ngave %v", site, err)
		} else {
			answers = append(answers, answer{site: site, target: target, want: "reached"})
		}
	}
	expectAnswers(t, func(*gate, http.ResponseWriter, *http.Request) any { return "reached" }, answers)
}
