package metrics

import (
	"context"
	"testing"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/file"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// config is a running app without applications, which tells when it is scraped.
type config struct {
	host.App
	scraped func()
}

func (config) Running() context.Context { return context.Background() }

func (c config) Applications() []*host.Application {
	c.scraped()
	return nil
}

func TestAScrapeAsAReloadTakesOverHasEachSeriesOnce(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	opened, err := file.Open(t.TempDir())
	check(err)
	leases, err := node.Open(t.Context(), opened, struct{ node.Observer }{}, engine.Options{})
	check(err)
	defer leases.Close()
	counters := NewCounters()

	// A registry calls its collectors in any order.
	for range 20 {
		ctx, cancel := caddy.NewContext(caddy.Context{Context: t.Context()})
		defer cancel()
		takeOver := func() { Serve(config{scraped: func() {}}, leases, counters) }
		Serve(config{scraped: takeOver}, leases, counters)
		check(standIn{}.Provision(ctx))
		check(Register(ctx))

		families, err := ctx.GetMetricsRegistry().Gather()
		check(err)
		series := 0
		for _, family := range families {
			if family.GetName() == prefix+"store_up" {
				series += len(family.GetMetric())
			}
		}
		if series != 1 {
			t.Fatalf("store_up has %d series", series)
		}
	}
}
