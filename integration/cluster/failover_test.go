//go:build ci && unix && !race

package cluster

import (
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
)

func TestPostgresFailsOverToAStandbyThatIsBehind(t *testing.T) {
	t.Parallel()
	primary := servers.StartPostgres(t)
	standby := primary.StartStandby()
	f := startFleet(t, postgres{primary}, h.Gate("seats 2")+"respond {arcs.fence}")
	kept := f[0].Expect(admitted, h.Visit("alice", "/")).Body
	standby.FallBehind(primary)
	lost := f[1].fenceOf("bob")
	f.expectHolders("seats", "alice", "bob")

	primary.FailOver(standby)
	f.awaitRecoveryFromLoss()
	if next := f[2].fenceOf("carol"); next <= lost {
		t.Errorf("the fence %d came after %d", next, lost)
	}
	for _, n := range f {
		n.expectFence("alice", kept)
		n.expectPosition("bob", 1)
	}
}
