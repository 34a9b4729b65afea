//go:build ci && unix && !race

package cluster

import (
	"net/http"
	"path/filepath"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

func TestControlsHoldOnEveryNode(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		gate := h.RefusingGate("seats 1") + "respond ok"
		f := startFleet(t, db, gate)
		expectInForce := func(nodes ...*node) {
			t.Helper()
			for _, n := range nodes {
				n.Expect(http.StatusForbidden, h.Visit("eve", "/"))
				n.api.Expect(0, h.Begin("eve", ""))
				n.Expect(admitted, h.Visit("alice", "/"))
				n.Expect(admitted, h.Visit("bob", "/"))
				n.Expect(h.Full, h.Visit("carol", "/"))
			}
		}
		f[0].Expect(admitted, h.Visit("eve", "/"))
		cli.NewOperator(t, f[0].Server).Run("ban", "eve")
		cli.NewOperator(t, f[1].Server).Run("set", "seats", "2")
		expectInForce(f...)

		for _, n := range f {
			n.Kill()
		}
		f.start()
		h.Check(t, f[2].Reload(f[2].config+"\nhttp://other.localhost:{$PORT} {\nbind 127.0.0.1\n}\n"))
		// The seats are taken afresh, which only the override allows.
		f[0].api.Expect(1, h.End("alice"), h.End("bob"))
		expectInForce(f[2], f[1], f[0])

		file := filepath.Join(t.TempDir(), "leases.arcs")
		f[0].api.Expect(1, h.End("alice"), h.End("bob"))
		cli.NewOperator(t, f[2].Server).Run("export", file)
		restored := newFleet(t, nil, gate)[0]
		restored.Start()
		cli.NewOperator(t, restored.Server).Run("import", file)
		expectInForce(restored)
	})
}

func TestANodeThatHasNotReadTheStoreKnowsNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		n := newFleet(t, db, "arcs_dashboard /ops\n"+oneSeat)[0]
		n.network.refuse()
		n.Start()
		for _, data := range []string{"live", "csv&range=2d", "history&range=2d", "ledger"} {
			h.ExpectMention(t, n.Expect(http.StatusServiceUnavailable, h.Request{Path: "/ops?application=default&data=" + data}).Body, "not known")
		}
		for _, command := range []string{"status", "usage"} {
			cli.NewOperator(t, n.Server).Fails(cli.ExitStoreFailing, "not known", command)
		}
	})
}
