package run

import (
	"fmt"
	"slices"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

func TestRunsKeepTheirOrderThroughARestart(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	api := server.API("/default")
	api.Expect(1, h.Begin("holder", "600"), h.Bind("holder", "r", ""))
	var runs []leasedScript
	for i := range 6 {
		user := fmt.Sprint("run", i)
		runs = append(runs, startScript(admin, server.Addr, "echo $ARCS_FENCE", "--wait", "1h", "--user", user))
		cli.AwaitQueued(t, server, user, true)
	}
	h.RestartWithTERM(t, server)
	for i := range runs {
		cli.AwaitQueued(t, server, fmt.Sprint("run", i), true)
	}

	api.Expect(1, h.Release("holder", "r"))
	var fences []int
	for _, run := range runs {
		fences = append(fences, run.number())
		run.ends(0, "")
	}
	if !slices.IsSorted(fences) {
		t.Errorf("in the order of their arrival, the runs got the fences %v", fences)
	}
}
