package admin

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

// poolUsage merges a pool's rows, since a test may run across the end of one.
type poolUsage struct {
	peak, refused, demand, waits int
	capacity                     string
	wasFull                      bool
}

func readUsage(o cli.Operator, args ...string) map[string]poolUsage {
	o.T.Helper()
	rows, err := csv.NewReader(strings.NewReader(o.Run(append([]string{"usage", "--csv"}, args...)...))).ReadAll()
	h.Check(o.T, err)
	if !slices.Equal(rows[0][:4], []string{"time", "resource", "peak", "refused"}) {
		o.T.Fatalf("got the header %q", rows[0])
	}
	pools := map[string]poolUsage{}
	for _, row := range rows[1:] {
		cell := func(column string) string { return row[slices.Index(rows[0], column)] }
		number := func(column string) int {
			n, err := strconv.Atoi(cell(column))
			h.Check(o.T, err)
			return n
		}
		name := cell("application") + "/" + cell("resource")
		u := pools[name]
		pools[name] = poolUsage{
			max(u.peak, number("peak")), u.refused + number("refused"), max(u.demand, number("demand")),
			u.waits + number("waits"), cell("capacity"), u.wasFull || cell("full_seconds") != "0",
		}
	}
	return pools
}

func TestUsageOfRealTraffic(t *testing.T) {
	t.Parallel()
	server, op := cli.StartManaged(t, h.Gate("/queue queue 2")+h.RefusingGate("/refuse refuse 2")+h.Gate("/allow allow 2", "when_full allow")+"respond ok")
	h.ExpectMention(t, op.Run("usage"), "No resource was held")
	api := server.API("/MyApp")
	api.Expect(1, h.Begin("carol", ""))
	for _, user := range []string{"alice", "bob"} {
		for _, path := range []string{"/queue", "/refuse", "/allow"} {
			server.Expect(h.Admitted, h.Visit(user, path))
		}
		api.Expect(1, h.Begin(user, ""), h.Bind(user, "licence", "2"), h.Bind(user, "unlimited", "0"))
	}
	for range 50 {
		server.Expect(h.Full, h.Visit("carol", "/queue"))
		server.Expect(h.Full, h.Visit("carol", "/refuse"))
		server.Expect(h.Admitted, h.Visit("carol", "/allow"))
		server.Expect(h.Admitted, h.Visit("dave", "/allow"))
		api.Expect(0, h.Bind("carol", "licence", "2"))
	}
	api.Expect(1, h.Bind("carol", "unlimited", "0"), h.End("alice"))
	op.Run("release", "alice", "queue")
	server.Expect(h.Admitted, h.Visit("carol", "/queue"))

	want := map[string]poolUsage{
		"default/queue":   {peak: 2, refused: 1, demand: 3, waits: 1, capacity: "2", wasFull: true},
		"default/refuse":  {peak: 2, refused: 1, demand: 3, capacity: "2", wasFull: true},
		"default/allow":   {peak: 2, refused: 2, demand: 4, capacity: "2", wasFull: true},
		"myapp/licence":   {peak: 2, refused: 1, demand: 3, capacity: "2", wasFull: true},
		"myapp/unlimited": {peak: 3, demand: 3},
	}
	expectUsage := func(args ...string) {
		t.Helper()
		if got := readUsage(op, args...); !maps.Equal(got, want) {
			t.Errorf("usage %q:\ngot  %+v\nwant %+v", args, got, want)
		}
	}
	expectUsage()
	expectUsage("--step", "5m", "--since", "1d")
	h.ExpectMention(t, op.Run("usage", "--resource", "refuse"), "3 seats would have covered all", "cap hid the true demand: someone was turned away 1 time", "PEAK")
	h.ExpectMention(t, op.Run("usage", "--resource", "allow"), "4 seats would have covered all", "would have been refused 2 times")
	op.Fails(cli.ExitNotFound, "no usage history", "usage", "--resource", "licence", "--application", "default")
	if got := readUsage(op, "--since", time.Now().Add(2*time.Hour).Format(time.RFC3339)); len(got) > 0 {
		t.Errorf("the future has %+v", got)
	}

	var reports []struct {
		Resource string
		Seats    map[string]int
		Hidden   bool `json:"demand_hidden"`
	}
	h.Check(t, json.Unmarshal([]byte(op.Run("usage", "--json", "--application", "MyApp")), &reports))
	if got := fmt.Sprint(reports); got != "[{licence map[100:3 95:3 99:3] true} {unlimited map[100:3 95:3 99:3] false}]" {
		t.Errorf("got %s", got)
	}

	server.Kill()
	server.Start()
	expectUsage()
	server.Expect(h.Full, h.Visit("carol", "/refuse"))
	server.Expect(h.Admitted, h.Visit("bob", "/refuse"))
	api.Expect(1, h.End("bob"))
	expectUsage()
}
