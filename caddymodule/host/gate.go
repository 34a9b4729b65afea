package host

import (
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
)

// Gate is what the app knows of one gate of its config.
type Gate struct {
	Application string
	// Resource is as the config writes it, placeholders and all.
	Resource string
	// OnePool says that Resource has no placeholders.
	OnePool bool
	// Capacity is capacity.Varying if it comes from a placeholder.
	Capacity int32
	Schedule *capacity.Schedule
	// FoldsCase says that its names are in lower case, and Anonymous that its users are not people's names.
	FoldsCase, Anonymous bool
	// ByInput says that what its pages send by themselves is passive.
	ByInput bool
	// Allows says that the gate passes everyone, whether or not a seat is free.
	Allows bool
}

// GatesOf returns an application's gates, one for each Resource.
func GatesOf(app App, application string) (gates []Gate) {
	for _, gate := range app.Gates() {
		if gate.Application == application && !slices.ContainsFunc(gates, func(other Gate) bool { return other.Resource == gate.Resource }) {
			gates = append(gates, gate)
		}
	}
	return gates
}
