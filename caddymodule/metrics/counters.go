// Package metrics puts a node on Caddy's Prometheus registry.
package metrics

import (
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
)

const prefix = "caddy_arcs_"

// poolLabels never name a user, and the rules bound their resources.
var poolLabels = []string{"application", "resource"}

// label gives each arcs.Event.Group its own. A name that would pass for the
// rest's label is quoted, and so is one that would pass for that.
func label(group string) string {
	switch {
	case group == "":
		return usage.RestOfAPI
	case strings.Trim(group, `"\`) == usage.RestOfAPI:
		return strconv.Quote(group)
	}
	return group
}

// Counters live as long as their engine, so that a reload resets nothing.
type Counters struct {
	grants, refusals, evictions *prometheus.CounterVec
	waits                       *prometheus.HistogramVec
	commits                     prometheus.Histogram
	// latestRefused saves finding a counter for each refusal, since a crowd is at one pool.
	latestRefused atomic.Pointer[poolCounter]
}

type poolCounter struct {
	prometheus.Counter
	application, group string
}

// NewCounters starts from zero.
func NewCounters() *Counters {
	counter := func(name, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, poolLabels)
	}
	return &Counters{
		grants:    counter("grants_total", "Bindings granted."),
		refusals:  counter("refusals_total", "Requests at gates, and Bind calls, that found no room."),
		evictions: counter("evictions_total", "Bindings lost to idleness, a takeover or max_hold."),
		waits: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "wait_seconds", Help: "Time in the queue of those who got a seat from it.",
			Buckets: []float64{1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600},
		}, poolLabels),
		commits: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "commit_seconds", Help: "Time for the store to make a batch durable.",
			Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 4},
		}),
	}
}

// Count takes committed changes.
func (c *Counters) Count(events []arcs.Event) {
	// A large batch's grants are mostly of one group, and finding a counter is dear.
	var grants prometheus.Counter
	var previous *arcs.Event
	for i := range events {
		switch e := &events[i]; e.Type {
		case rules.Bound:
			if previous == nil || previous.Application != e.Application || previous.Group != e.Group {
				grants, previous = c.grants.WithLabelValues(e.Application, label(e.Group)), e
			}
			grants.Inc()
			if e.FromQueue {
				c.waits.WithLabelValues(e.Application, label(e.Group)).Observe(e.Waited.Seconds())
			}
		case rules.Evicted:
			c.evictions.WithLabelValues(e.Application, label(e.Group)).Inc()
		default:
		}
	}
}

// Refused is part of node.Observer.
func (c *Counters) Refused(application, group string) {
	latest := c.latestRefused.Load()
	if latest == nil || latest.application != application || latest.group != group {
		latest = &poolCounter{c.refusals.WithLabelValues(application, label(group)), application, group}
		c.latestRefused.Store(latest)
	}
	latest.Inc()
}

// Committed is part of node.Observer.
func (c *Counters) Committed(took time.Duration) { c.commits.Observe(took.Seconds()) }

// expect makes a pool's counters show as 0, so that a rate sees their first rise.
func (c *Counters) expect(application, group string) {
	for _, counter := range []*prometheus.CounterVec{c.grants, c.refusals, c.evictions} {
		counter.WithLabelValues(application, label(group))
	}
}

func (c *Counters) all() []prometheus.Collector {
	return []prometheus.Collector{c.grants, c.refusals, c.evictions, c.waits, c.commits, whoamiErrors}
}
