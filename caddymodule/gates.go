package caddymodule

import (
	"slices"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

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

// resizeQueues applies this config's capacities to those who already wait.
func (a *App) resizeQueues() {
	capacities, ceilings := map[capacity.Gate]int32{}, map[capacity.Pool]int32{}
	for _, gate := range a.gates {
		name := capacity.Gate{Application: gate.Application, Name: gate.Resource}
		if other, shared := capacities[name]; gate.Capacity < 0 || shared && other != gate.Capacity {
			capacities[name] = capacity.Varying
		} else {
			capacities[name] = gate.Capacity
		}
		// Several gates may give one pool different capacities, as when some seats are kept for staff.
		if pool := (capacity.Pool{Application: gate.Application, Resource: gate.Resource}); gate.IsCeiling() {
			ceilings[pool] = max(ceilings[pool], gate.Capacity)
		}
	}
	if err := a.shared.node.Capacities.Set(capacity.Config{Gates: capacities, Ceilings: ceilings}); err != nil {
		a.logger.Warn("queues keep their old capacities until each waiter's next request", zap.Error(err))
	}
}
