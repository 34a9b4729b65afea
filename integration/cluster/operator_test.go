//go:build ci && unix && !race

package cluster

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestOperatorsCanAskAnyNode(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		t.Run("for the usage report", func(t *testing.T) { testUsage(t, db) })
		t.Run("to import a file store", func(t *testing.T) { testImport(t, db) })
	})
}

// usageTotals sums up the report of one pool.
type usageTotals struct{ Peak, Demand, Refused int }

func (n *node) usage() (totals usageTotals) {
	n.t.Helper()
	output, err := n.Run("arcs", "usage", "--json", "--step", "5m", "--resource", "seats")
	h.Check(n.t, err)
	var reports []struct{ Rows []usageTotals }
	h.Check(n.t, json.Unmarshal([]byte(output), &reports))
	for _, row := range reports[0].Rows {
		totals = usageTotals{max(totals.Peak, row.Peak), max(totals.Demand, row.Demand), totals.Refused + row.Refused}
	}
	return totals
}

func testUsage(t *testing.T, db database) {
	f := startFleet(t, db, h.Gate("seats 3")+"respond ok")
	for i, user := range []string{"alice", "bob", "carol"} {
		f[i].Expect(admitted, h.Visit(user, "/"))
	}
	// Each is one person, however many nodes refuse them.
	for _, n := range f {
		n.expectPosition("dave", 1)
		n.expectPosition("erin", 2)
	}
	// Batches dated hours apart, by turns, must not push the history out.
	for i := range 700 {
		f[i%2].api.Expect(1, h.Begin("program", ""))
	}
	for i, n := range f {
		if got, want := n.usage(), (usageTotals{Peak: 3, Demand: 5, Refused: 2}); got != want {
			t.Errorf("node %d reports %+v, want %+v", i, got, want)
		}
	}
}

func testImport(t *testing.T, db database) {
	old := newFleet(t, nil, oneSeat)[0]
	old.Start()
	fence := old.Expect(admitted, h.Visit("alice", "/")).Body
	old.expectPosition("bob", 1)
	old.api.Expect(1, h.Begin("program", ""), h.Bind("program", "doc", "1").WithData("draft"))
	file := filepath.Join(t.TempDir(), "leases.arcs")
	_, err := old.Run("arcs", "export", file)
	h.Check(t, err)

	f := startFleet(t, db, oneSeat)
	_, err = f[0].Run("arcs", "import", file)
	h.Check(t, err)
	info, err := f.agreement()
	h.Check(t, err)
	if got, want := info.Rows(), old.api.Info().Rows(); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	// He may have been away since the import, and a status takes no new place.
	h.StayThere(t, f[0].Server, h.Visit("bob", "/"))
	h.Eventually(t, "bob is there", func() bool { return f[1].Send(h.Visit("carol", "/")).Header.Get("Arcs-Position") == "2" })
	for _, n := range f {
		n.expectFence("alice", fence)
		n.expectPosition("carol", 2)
	}
}
