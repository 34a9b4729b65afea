package admin

import (
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/metrics"
)

func TestOperatorsSeeUnits(t *testing.T) {
	t.Parallel()
	server := h.Start(t, metrics.Site(""))
	api, op := server.API("/default"), cli.NewOperator(t, server)
	api.Expect(1, h.Begin("ada", ""), h.Begin("ben", ""), h.Bind("ada", "gpu", "4").WithCount("3"))
	api.Expect(0, h.Bind("ben", "gpu", "4").WithCount("2"))
	api.Expect(1, h.Bind("ben", "gpu", "4"))
	metrics.Expect(t, server, metrics.Samples{"holders default gpu": 4, "capacity default gpu": 4, "bindings default": 2})
	table := cli.Squeezed(op.Run("status"))
	h.ExpectMention(t, table, "ada current (3 units)", "ben current")
	if strings.Contains(table, "Showing") {
		t.Errorf("units were taken for holders who are not listed: %s", table)
	}
	h.ExpectMention(t, strings.Join(strings.Fields(op.Run("status", "--json")), ""), `"current":4`, `"holders":{"current":2,"overdue":0}`, `"count":3`)
}
