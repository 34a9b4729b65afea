package metrics

import (
	"math"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}

var (
	holders  = gauge("holders", "Holders that are not overdue.", poolLabels...)
	overdue  = gauge("overdue", "Overdue holders, whose slots anyone can have.", poolLabels...)
	waiting  = gauge("waiting", "Places in the queue.", poolLabels...)
	capacity = gauge("capacity", "Seats in the pool, or in each of a gate's pools; +Inf if unlimited.", poolLabels...)
	users    = gauge("users", "Users, overdue ones included.", "application")
	bindings = gauge("bindings", "Bindings, overdue ones included.", "application")
	storeUp  = gauge("store_up", "1 while the store takes writes, and 0 while it is failing.")
)

// Collector reads the engine at each scrape. Each config registers its own, and
// it shows nothing until that config has started.
type Collector struct{ source atomic.Pointer[source] }

type source struct {
	app      host.App
	leases   *engine.Engine
	counters *Counters
}

// Start says that the config is in service.
func (c *Collector) Start(app host.App, leases *engine.Engine, counters *Counters) {
	s := &source{app, leases, counters}
	inService.Store(s)
	c.source.Store(s)
}

// Describe implements prometheus.Collector. The metrics describe themselves.
func (*Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	if s := c.source.Load(); s != nil {
		s.collect(metrics)
	}
}

func (s *source) collect(metrics chan<- prometheus.Metric) {
	send := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for _, application := range s.app.Applications() {
		totals, groups := s.read(application.ID)
		send(users, float64(totals.Users), application.ID)
		send(bindings, float64(totals.Bindings), application.ID)
		for name, group := range groups {
			s.counters.expect(application.ID, name)
			send(holders, float64(group.Current), application.ID, name)
			send(overdue, float64(group.Overdue), application.ID, name)
			send(waiting, float64(group.Waiting), application.ID, name)
			if group.Capacity == arcs.Unlimited {
				send(capacity, math.Inf(1), application.ID, name)
			} else if group.Capacity >= 0 {
				send(capacity, float64(group.Capacity), application.ID, name)
			}
		}
	}
	up := 1.0
	if s.leases.Failure() != nil {
		up = 0
	}
	send(storeUp, up)
	s.counters.collect(metrics)
}

// read returns the figures of each resource label. A Capacity that is not known is negative.
func (s *source) read(application string) (totals arcs.Totals, groups map[string]arcs.Pool) {
	groups = map[string]arcs.Pool{}
	gates := host.GatesOf(s.app, application)
	s.leases.Inspect(application, func(v arcs.View) {
		totals = v.Totals()
		for _, name := range v.APIResources() {
			groups[name], _ = v.Pool(name)
		}
		for _, gate := range gates {
			if gate.OnePool {
				groups[gate.Resource] = gate.Pool(v)
			} else {
				groups[gate.Resource] = arcs.Pool{Capacity: int(gate.Capacity), Load: v.GateLoad(gate.Resource)}
			}
		}
	})
	return totals, groups
}
