package metrics

import (
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"
)

func init() {
	caddy.RegisterModule(new(standIn))
}

// inService belongs to the latest config that started.
var inService atomic.Pointer[source]

// standIn shows the running config's metrics on a new config's registry, until
// that one takes over. Caddy moves the admin endpoint to the new registry before
// it loads any app, and leaves it there if the reload fails.
type standIn struct{ source *source }

// CaddyModule returns the Caddy module information.
func (*standIn) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api.arcs_metrics", New: func() caddy.Module { return new(standIn) }}
}

// Provision implements caddy.Provisioner.
func (s *standIn) Provision(ctx caddy.Context) error {
	if s.source = inService.Load(); s.source == nil {
		return nil
	}
	return ctx.GetMetricsRegistry().Register(s)
}

// Routes implements caddy.AdminRouter, which is only the way to be loaded in time.
func (*standIn) Routes() []caddy.AdminRoute { return nil }

// Describe implements prometheus.Collector. The metrics describe themselves.
func (*standIn) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s *standIn) Collect(metrics chan<- prometheus.Metric) {
	if s.source == inService.Load() && s.source.app.Running().Err() == nil {
		s.source.collect(metrics)
	}
}

var (
	_ caddy.AdminRouter = (*standIn)(nil)
	_ caddy.Provisioner = (*standIn)(nil)
)
