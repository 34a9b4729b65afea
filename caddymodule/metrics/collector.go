package metrics

import (
	"errors"
	"math"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}

var (
	holders      = gauge("holders", "Holders that are not overdue, each counted by its units.", poolLabels...)
	overdue      = gauge("overdue", "Overdue holders, whose slots anyone can have, each counted by its units.", poolLabels...)
	waiting      = gauge("waiting", "Places in the queue.", poolLabels...)
	poolCapacity = gauge("capacity", "Seats in the pool, or in each of a gate's pools; +Inf if unlimited.", poolLabels...)
	users        = gauge("users", "Users, overdue ones included.", "application")
	bindings     = gauge("bindings", "Bindings, overdue ones included.", "application")
	storeUp      = gauge("store_up", "1 while the store takes writes, and 0 while it is failing.")
)

// inService belongs to the latest config that took effect.
var inService atomic.Pointer[source]

type source struct {
	app      host.App
	leases   *node.Node
	counters *Counters
}

// Serve makes every registry show this config, which has taken effect.
func Serve(app host.App, leases *node.Node, counters *Counters) {
	inService.Store(&source{app, leases, counters})
}

// Register puts the metrics on a config's registry, unless they are there already.
func Register(ctx caddy.Context) error {
	err := ctx.GetMetricsRegistry().Register(collector{})
	if _, already := errors.AsType[prometheus.AlreadyRegisteredError](err); already {
		return nil
	}
	return err
}

// collector picks the config once for each scrape, so that one which meets a
// reload has each series exactly once.
type collector struct{}

// Describe implements prometheus.Collector. By this a registry knows a second one.
func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{holders, overdue, waiting, poolCapacity, users, bindings, storeUp} {
		descs <- desc
	}
	for _, counter := range NewCounters().all() {
		counter.Describe(descs)
	}
}

// Collect implements prometheus.Collector.
func (collector) Collect(metrics chan<- prometheus.Metric) {
	// A config that has stopped with no successor has no metrics.
	if s := inService.Load(); s != nil && (s.app.Running().Err() == nil || s != inService.Load()) {
		s.collect(metrics)
	}
}

func (s *source) collect(metrics chan<- prometheus.Metric) {
	send := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for _, application := range s.app.Applications() {
		totals, groups := s.read(application.ID)
		WhoamiErrors(application.ID) // Its counters then show as 0.
		send(users, float64(totals.Users), application.ID)
		send(bindings, float64(totals.Bindings), application.ID)
		for resource, group := range groups {
			s.counters.expect(application.ID, resource)
			name := label(resource)
			send(holders, float64(group.Current), application.ID, name)
			send(overdue, float64(group.Overdue), application.ID, name)
			send(waiting, float64(group.Waiting), application.ID, name)
			if group.Capacity == rules.Unlimited {
				send(poolCapacity, math.Inf(1), application.ID, name)
			} else if group.Capacity >= 0 {
				send(poolCapacity, float64(group.Capacity), application.ID, name)
			}
		}
	}
	up := 1.0
	if s.leases.Failure() != nil {
		up = 0
	}
	send(storeUp, up)
	for _, counter := range s.counters.all() {
		counter.Collect(metrics)
	}
}

// read returns the figures of each group. A Capacity that is not known is negative.
func (s *source) read(application string) (totals arcs.Totals, groups map[string]arcs.Pool) {
	groups = map[string]arcs.Pool{}
	gates := host.GatesOf(s.app, application)
	s.leases.Inspect(application, func(v arcs.View) {
		totals = v.Totals()
		inForce := func(resource string) arcs.Pool {
			pool, _ := v.Pool(resource)
			pool.Capacity = int(s.leases.Capacities.Of(v, capacity.Pool{Application: application, Resource: resource}).Capacity)
			return pool
		}
		for _, name := range v.APIResources() {
			groups[usage.OwnGroup(name)] = inForce(name)
		}
		for _, gate := range gates {
			if gate.OnePool {
				groups[gate.Resource] = inForce(gate.Resource)
			} else {
				each := s.leases.Capacities.OfGate(capacity.Gate{Application: application, Name: gate.Resource})
				groups[gate.Resource] = arcs.Pool{Capacity: int(each.Capacity), Occupancy: v.GateLoad(gate.Resource)}
			}
		}
	})
	return totals, groups
}
