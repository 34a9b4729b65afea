package caddymodule

import (
	"slices"

	"go.uber.org/zap"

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

// resizeQueues applies this config's capacities to those who already wait, or a
// newcomer would pass them for an added seat. Where a resource's capacity
// differs between requests, each learns its own at its next one.
func (a *App) resizeQueues() {
	for _, gate := range a.gates {
		differs := func(other host.Gate) bool {
			return other.Application == gate.Application && other.Resource == gate.Resource && other != gate
		}
		if gate.Capacity < 0 || slices.ContainsFunc(a.gates, differs) {
			continue
		}
		if err := a.shared.engine.Resize(gate.Application, gate.Resource, gate.Capacity); err != nil {
			a.logger.Warn("the queue keeps its old capacity until each waiter's next request", zap.String("resource", gate.Resource), zap.Error(err))
			return
		}
	}
}
