package caddymodule

import (
	"slices"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// DeclareGate implements host.App.
func (a *App) DeclareGate(gate host.Gate) {
	if !slices.Contains(a.gates, gate) {
		a.gates = append(a.gates, gate)
	}
}

// CheckRoutes implements host.App.
func (a *App) CheckRoutes(ctx caddy.Context) error { return a.routes.Check(ctx) }

// Gates implements host.App.
func (a *App) Gates() []host.Gate { return a.gates }

// planCapacities puts this config's capacities in force, for those who already wait too.
func (a *App) planCapacities() {
	plan := capacity.Plan{Pools: map[capacity.Pool]int32{}}
	for _, gate := range a.gates {
		plan.Gates = append(plan.Gates, capacity.PlannedGate{
			Gate:     capacity.Gate{Application: gate.Application, Name: gate.Resource},
			Capacity: gate.Capacity, Schedule: gate.Schedule, Binds: gate.OnePool && !gate.Allows,
		})
	}
	for id, application := range a.applications {
		for resource, ceiling := range application.Pools {
			plan.Pools[capacity.Pool{Application: id, Resource: resource}] = ceiling
		}
	}
	if err := a.shared.node.Capacities.Follow(plan); err != nil {
		a.logger.Warn("queues keep their old capacities until each waiter's next request", zap.Error(err))
	}
}

// writeSettings turns each application's ledger and alert on or off.
func (a *App) writeSettings() {
	all := map[string]arcs.Settings{}
	for id, application := range a.applications {
		settings := application.Settings
		for _, gate := range a.gates {
			if settings.Ledger && gate.Application == id && gate.Anonymous {
				settings.AnonymousGates = append(settings.AnonymousGates, gate.Resource)
			}
		}
		all[id] = settings
	}
	if err := a.shared.node.Configure(all); err != nil {
		a.logger.Warn("ledgers and alerts keep their old settings until the store works", zap.Error(err))
	}
}
