// Package metrics scrapes a test's server as Prometheus would.
package metrics

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	prometheus "github.com/prometheus/common/model"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// Samples has each series of ours under its name without the prefix, and then
// its labels' values: "holders default seats".
type Samples map[string]float64

// Site serves the API at /default, the metrics at /metrics, and the directives everywhere else.
func Site(directives string) string {
	return h.SiteWithAPI("handle /metrics {\nmetrics\n}\nhandle {\n" + directives + "respond ok\n}")
}

// AdminURL is where the admin endpoint serves the metrics.
func AdminURL(server *h.Server) string { return "http://" + server.AdminAddr + "/metrics" }

// Scrape reads an endpoint once, on a new connection.
func Scrape(t *testing.T, url string) Samples {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	h.Check(t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	h.Check(t, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(prometheus.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s gave %s: %v", url, response.Status, err)
	}
	vector, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	h.Check(t, err)
	found := Samples{}
	for _, sample := range vector {
		if name, ours := strings.CutPrefix(string(sample.Metric[prometheus.MetricNameLabel]), "caddy_arcs_"); ours {
			for _, label := range slices.Sorted(maps.Keys(sample.Metric))[1:] {
				name += " " + string(sample.Metric[label])
			}
			found[name] = float64(sample.Value)
		}
	}
	return found
}

// Expect reads both endpoints. It polls, since the old config's listeners
// may answer for a moment after a reload, and counts follow a call's reply.
func Expect(t *testing.T, server *h.Server, want Samples) (got Samples) {
	t.Helper()
	var shown Samples
	defer func() {
		if !maps.Equal(shown, want) {
			t.Logf("the last scrape showed %v", shown)
		}
	}()
	for _, url := range []string{AdminURL(server), server.URL + "/metrics"} {
		h.Eventually(t, fmt.Sprintf("%s shows %v", url, want), func() bool {
			got = Scrape(t, url)
			shown = maps.Clone(got)
			maps.DeleteFunc(shown, func(name string, _ float64) bool { _, wanted := want[name]; return !wanted })
			return maps.Equal(shown, want)
		})
	}
	return got
}
