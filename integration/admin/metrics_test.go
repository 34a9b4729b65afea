package admin

import (
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/markdown"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/metrics"
)

func TestMetricsAcrossReloads(t *testing.T) {
	t.Parallel()
	config := func(capacity int) string {
		return metrics.Site(h.Gate(fmt.Sprint("/ seats ", capacity)) + h.RefusingGate("/open open unlimited"))
	}
	server := h.Start(t, config(2))
	api := server.API("/default")
	want := metrics.Samples{
		"holders default seats": 0, "capacity default seats": 2, "waiting default seats": 0, "grants_total default seats": 0,
		"refusals_total default seats": 0, "evictions_total default seats": 0, "capacity default open": math.Inf(1), "store_up": 1,
	}
	expect := func(changes metrics.Samples) metrics.Samples {
		t.Helper()
		maps.Copy(want, changes)
		return metrics.Expect(t, server, want)
	}
	expect(nil)

	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	for _, user := range []string{"carol", "dave", "carol"} {
		server.Expect(h.Full, h.Visit(user, "/"))
		h.StayThere(t, server, h.Visit(user, "/"))
	}
	api.Expect(1, h.Begin("sleeper", "0.001"), h.Bind("sleeper", "licence", "1"), h.Begin("program", ""), h.Begin("rival", ""))
	expect(metrics.Samples{
		"holders default seats": 2, "waiting default seats": 2, "grants_total default seats": 2, "refusals_total default seats": 3,
		"holders default licence": 0, "overdue default licence": 1, "capacity default licence": 1, "users default": 5, "bindings default": 3,
	})
	api.Expect(1, h.Bind("program", "licence", "1"))
	api.Expect(0, h.Bind("rival", "licence", "1"))
	expect(metrics.Samples{
		"holders default licence": 1, "overdue default licence": 0, "users default": 4,
		"grants_total default licence": 2, "evictions_total default licence": 1, "refusals_total default licence": 1,
	})

	h.Check(t, server.Reload(config(2)))
	expect(nil)

	// A reload can fail before our app is loaded, after that, or as it starts.
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	h.Check(t, err)
	defer taken.Close()
	for _, broken := range []string{
		`{"apps": {"unheard_of": {}}}`,
		metrics.Site(h.RefusingGate("seats 9", "application Undeclared")),
		config(9) + fmt.Sprintf("http://%s {\nbind 127.0.0.1\n}\n", taken.Addr()),
	} {
		h.ExpectError(t, server.Reload(broken))
		h.Eventually(t, "only the failed config's admin endpoint is left", func() bool {
			return len(server.Log("stopped previous server")) == len(server.Log("admin endpoint started"))-1
		})
		expect(nil)
	}

	h.Check(t, server.Reload(config(3)))
	expect(metrics.Samples{"capacity default seats": 3})
	server.Expect(h.Admitted, h.Visit("carol", "/"))
	got := expect(metrics.Samples{
		"holders default seats": 3, "waiting default seats": 1, "grants_total default seats": 3, "users default": 5, "bindings default": 4,
		"wait_seconds_count default seats": 1, "wait_seconds_bucket default 3600 seats": 1,
	})
	// Each of the eleven calls that changed something had a batch of its own.
	if got["wait_seconds_sum default seats"] <= 0 || got["commit_seconds_count"] < 11 || got["commit_seconds_sum"] <= 0 {
		t.Errorf("the times are missing from %v", got)
	}

	// The API goes on with a pool whose gate is gone.
	h.Check(t, server.Reload(metrics.Site("")))
	delete(want, "capacity default open")
	expect(nil)

	h.Check(t, server.Reload(h.Site("respond ok")))
	h.Eventually(t, "a config without arcs has none of its metrics", func() bool { return len(metrics.Scrape(t, metrics.AdminURL(server))) == 0 })
}

func TestMetricsWithoutTheAdminEndpoint(t *testing.T) {
	t.Parallel()
	server := h.Start(t, "{\nadmin off\n}\n"+metrics.Site(h.RefusingGate("Seats 2", "fold_case")))
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	if got := metrics.Scrape(t, server.URL+"/metrics"); got["holders default seats"] != 1 {
		t.Errorf("the metrics are %v", got)
	}
}

func TestCallersCannotMultiplySeries(t *testing.T) {
	t.Parallel()
	const clients, each = 8, 250
	server := h.Start(t, metrics.Site(h.RefusingGate("/edit/* doc:{path.1} 1")+h.RefusingGate("/mine account:{header.X-User} 2")))
	api := server.API("/default")
	var callers sync.WaitGroup
	for client := range clients {
		callers.Go(func() {
			for i := range each {
				user := fmt.Sprint("person", client*each+i)
				for _, request := range []h.Request{
					h.Visit(user, "/edit/"+user), h.Visit(user, "/mine"),
					api.Request(h.Begin(user, "")), api.Request(h.Bind(user, fmt.Sprint("file", client*each+i), fmt.Sprint(1+i%2))),
				} {
					if reply, err := server.TrySend(request); err != nil || reply.Status != http.StatusOK {
						t.Errorf("%+v gave %v, %v", request, reply, err)
						return
					}
				}
			}
		})
	}
	callers.Wait()
	server.Expect(h.Full, h.Visit("latecomer", "/edit/person1999"))

	// The Caddyfile's adapter spells short placeholders out.
	const documents, accounts = " default doc:{http.request.uri.path.1}", " default account:{http.request.header.X-User}"
	got := metrics.Expect(t, server, metrics.Samples{
		"holders" + documents: 2000, "grants_total" + documents: 2000, "capacity" + documents: 1, "refusals_total" + documents: 1,
		"holders" + accounts: 2000, "grants_total default (other)": 2000 - 220, "bindings default": 6000,
	})
	resources := map[string]bool{}
	for name := range got {
		// The second label of whoami's errors is their kind, and no resource.
		if _, resource, labelled := strings.Cut(name, " default "); labelled && !strings.HasPrefix(name, "whoami_errors_total") {
			resources[resource] = true
		}
		if strings.Contains(name, "person") || strings.Contains(name, "latecomer") {
			t.Errorf("a user is a label: %s", name)
		}
	}
	if len(resources) != 220+3 {
		t.Errorf("%d resources are labels, want 220 of the API's, its others and two gates", len(resources))
	}
}

func TestAResourceNamedAsTheRestIsCountedApart(t *testing.T) {
	t.Parallel()
	server := h.Start(t, metrics.Site("arcs_dashboard /seats\n"))
	api := server.API("/default")
	for _, user := range []string{"ann", "bob", "cy"} {
		api.Expect(1, h.Begin(user, ""), h.Bind(user, "(other)", "3"))
	}
	api.Expect(1, h.Bind("ann", `"(other)"`, "2"))
	for i := range 20 + 5 {
		api.Expect(1, h.Bind("ann", fmt.Sprint("lock", i), "1"))
	}
	api.Expect(0, h.Bind("bob", "lock24", "1"))
	got := metrics.Expect(t, server, metrics.Samples{
		"grants_total default (other)": 5, "refusals_total default (other)": 1,
		`grants_total default "(other)"`: 3, `refusals_total default "(other)"`: 0, `holders default "(other)"`: 3,
		`grants_total default "\"(other)\""`: 1,
	})
	if _, found := got["holders default (other)"]; found {
		t.Error("the rest have a gauge")
	}

	h.ExpectMention(t, cli.NewOperator(t, server).Run("usage", "--resource", "(other)"),
		"resource (other)\n3 seats would", "the resources that share (other)\nThese pools share")
	for shared, advice := range map[string]string{"false": "3 seats would", "true": "These pools share"} {
		query := "&application=default&range=2d&resource=(other)&shared=" + shared
		h.ExpectMention(t, server.Expect(http.StatusOK, h.Request{Path: "/seats?data=history" + query}).Body, advice, `"shared":["(other)"]`)
		if csv := server.Expect(http.StatusOK, h.Request{Path: "/seats?data=csv" + query}).Body; strings.Count(csv, ","+shared+"\n") != strings.Count(csv, "(other)") || !strings.Contains(csv, "(other)") {
			t.Errorf("with shared=%s, the CSV is\n%s", shared, csv)
		}
	}
}

func TestAResourceNamedAsATemplateIsCountedApart(t *testing.T) {
	t.Parallel()
	const template = "doc:{http.request.uri.path.1}"
	server := h.Start(t, metrics.Site(h.Gate("/edit/* "+template+" 1")))
	server.Expect(h.Admitted, h.Visit("alice", "/edit/plan"))
	for _, user := range []string{"ann", "bob"} {
		server.API("/default").Expect(1, h.Begin(user, ""), h.Bind(user, template, "3"))
	}
	metrics.Expect(t, server, metrics.Samples{
		"grants_total default " + template: 1, "holders default " + template: 1,
		`grants_total default "` + template + `"`: 2, `holders default "` + template + `"`: 2,
	})
}

func productionPage(t *testing.T) string {
	return filepath.Join(h.Root(t), "docs", "guide", "production.md")
}

func TestTheManualNamesEveryMetricAndNoOther(t *testing.T) {
	t.Parallel()
	server := h.Start(t, metrics.Site(h.Gate("/ seats 1")))
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Full, h.Visit("bob", "/"))
	server.API("/default").Expect(1, h.End("alice"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))

	histogramPart := regexp.MustCompile(`_(bucket|sum|count)$`)
	served, documented := map[string]bool{}, map[string]bool{}
	for series := range metrics.Expect(t, server, metrics.Samples{"wait_seconds_count default seats": 1}) {
		served[histogramPart.ReplaceAllString(strings.Fields(series)[0], "")] = true
	}
	page, err := os.ReadFile(filepath.Join(h.Root(t), "docs", "reference", "configuration.md"))
	h.Check(t, err)
	for _, match := range regexp.MustCompile(`caddy_arcs_(\w+)`).FindAllStringSubmatch(string(page), -1) {
		documented[histogramPart.ReplaceAllString(match[1], "")] = true
	}
	if !maps.Equal(served, documented) {
		t.Errorf("Caddy serves %v, and the page names %v", served, documented)
	}
}

// alertCases is a unit test for promtool. Instance a is healthy, and b is not.
const alertCases = `
rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'caddy_arcs_store_up{instance="a"}', values: 1x40}
      - {series: 'caddy_arcs_store_up{instance="b"}', values: 0x40}
      - {series: 'caddy_arcs_commit_seconds_bucket{instance="a",le="0.1"}', values: 0+60x40}
      - {series: 'caddy_arcs_commit_seconds_bucket{instance="a",le="+Inf"}', values: 0+60x40}
      - {series: 'caddy_arcs_commit_seconds_bucket{instance="b",le="1"}', values: 0+60x40}
      - {series: 'caddy_arcs_commit_seconds_bucket{instance="b",le="+Inf"}', values: 0+60x40}
      - {series: 'caddy_arcs_holders{instance="a",resource="seats"}', values: 17x40}
      - {series: 'caddy_arcs_capacity{instance="a",resource="seats"}', values: 20x40}
      - {series: 'caddy_arcs_holders{instance="a",resource="lock"}', values: 1x40}
      - {series: 'caddy_arcs_capacity{instance="a",resource="lock"}', values: 1x40}
      - {series: 'caddy_arcs_holders{instance="a",resource="account:{user}"}', values: 50x40}
      - {series: 'caddy_arcs_capacity{instance="a",resource="account:{user}"}', values: 2x40}
      - {series: 'caddy_arcs_holders{instance="b",resource="seats"}', values: 18x40}
      - {series: 'caddy_arcs_capacity{instance="b",resource="seats"}', values: 20x40}
      - {series: 'caddy_arcs_waiting{instance="a"}', values: 0x40}
      - {series: 'caddy_arcs_waiting{instance="b"}', values: 3x40}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="ArcsStoreFailing",instance="b"}', value: 1}
          - {labels: '{alertname="ArcsSlowCommits",instance="b"}', value: 1}
          - {labels: '{alertname="ArcsNearlyFull",instance="b"}', value: 1}
          - {labels: '{alertname="ArcsPeopleWaiting",instance="b"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ArcsMissing"}', value: 1}
`

func TestAlertRulesFire(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("promtool"); err != nil {
		h.Missing(t, "promtool", "it comes with Prometheus, such as in Debian's package prometheus")
	}
	dir := t.TempDir()
	for _, block := range markdown.ReadCodeBlocks(t, productionPage(t)) {
		if block.Language == "yaml" {
			h.Check(t, os.WriteFile(filepath.Join(dir, "rules.yml"), []byte(block.Text), 0o600))
		}
	}
	h.Check(t, os.WriteFile(filepath.Join(dir, "cases.yml"), []byte(alertCases), 0o600))
	for _, args := range [][]string{{"check", "rules", "rules.yml"}, {"test", "rules", "cases.yml"}} {
		promtool := h.Command(t, "promtool", args...)
		promtool.Dir = dir
		if output, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, output)
		}
	}
}
