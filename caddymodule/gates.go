package caddymodule

import (
	"slices"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// DeclareGate implements host.App.
func (a *App) DeclareGate(gate host.Gate) {
	if !slices.Contains(a.gates, gate) {
		a.gates = append(a.gates, gate)
	}
}

// Gates implements host.App.
func (a *App) Gates() []host.Gate { return a.gates }

// resizeQueues applies this config's capacities to those who already wait. Where
// a resource's capacity differs between requests, each learns its own at its next.
func (a *App) resizeQueues() {
	capacities := map[engine.Gate]int32{}
	for _, gate := range a.gates {
		differs := func(other host.Gate) bool {
			return other.Application == gate.Application && other.Resource == gate.Resource && other != gate
		}
		if gate.Capacity >= 0 && !slices.ContainsFunc(a.gates, differs) {
			capacities[engine.Gate{Application: gate.Application, Name: gate.Resource}] = gate.Capacity
		}
	}
	if err := a.shared.engine.SetCapacities(capacities); err != nil {
		a.logger.Warn("queues keep their old capacities until each waiter's next request", zap.Error(err))
	}
}
