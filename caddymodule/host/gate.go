package host

import (
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// Gate is what the app knows of one gate of its config.
type Gate struct {
	Application string
	// Resource is as the config writes it, placeholders and all.
	Resource string
	// OnePool says that Resource has no placeholders.
	OnePool bool
	// Capacity is negative if it comes from a placeholder.
	Capacity int32
	// Allows says that the gate passes everyone, whether or not a seat is free.
	Allows bool
}

// IsCeiling reports whether the gate's capacity binds the other callers of its pool.
func (g Gate) IsCeiling() bool { return g.OnePool && g.Capacity >= 0 && !g.Allows }

// GatesOf returns an application's gates, one for each Resource, with the
// largest of their capacities.
func GatesOf(app App, application string) (gates []Gate) {
	for _, gate := range app.Gates() {
		if gate.Application != application {
			continue
		}
		i := slices.IndexFunc(gates, func(other Gate) bool { return other.Resource == gate.Resource })
		if i < 0 {
			gates = append(gates, gate)
		} else {
			gates[i].Capacity = max(gates[i].Capacity, gate.Capacity)
		}
	}
	return gates
}

// Pool reads the one pool of a gate, with the capacity that the config gives it,
// or else the latest caller's, or else a negative one.
func (g Gate) Pool(v arcs.View) arcs.Pool {
	pool, known := v.Pool(g.Resource)
	if g.Capacity >= 0 || !known {
		pool.Capacity = int(g.Capacity)
	}
	return pool
}
