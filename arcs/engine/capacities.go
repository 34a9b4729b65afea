package engine

import "github.com/caddy-arcs/caddy-arcs/arcs"

// Gate names a gate as commands do.
type Gate struct{ Application, Name string }

// Varying stands for the capacity of a gate that does not have just one.
const Varying = -1

// Pool names one resource.
type Pool struct{ Application, Resource string }

// Capacities are those of one config.
type Capacities struct {
	Gates map[Gate]int32
	// Ceilings limit every caller of a pool, except the gates that name it outright.
	Ceilings map[Pool]int32
}

// SetCapacities gives the capacities of a new config's gates. They apply at once:
// to those who wait, or a newcomer would pass them for an added seat, and to
// requests that the old config is still serving.
//
// Only a waiter's own request can tell what a Varying capacity now is. Until it
// comes, or the time for which a seat is kept has passed, the waiter counts as
// one whom any free seat would admit.
func (e *Engine) SetCapacities(capacities Capacities) error {
	e.mu.Lock()
	e.capacities = capacities
	e.mu.Unlock()
	for gate, capacity := range capacities.Gates {
		c := arcs.Command{Op: arcs.Resize, Application: gate.Application, Gate: gate.Name, Capacity: capacity}
		if capacity == Varying {
			c.Capacity = arcs.Unlimited
		}
		e.mu.Lock()
		// A call that is under way may yet take a place at the old capacity.
		if !e.state.NeedsResize(c) && len(e.queue) == 0 && (e.proposed == nil || len(e.proposed.groups) == 0) {
			e.mu.Unlock()
		} else if _, err := e.submitAndUnlock(call{command: c}); err != nil {
			return err
		}
	}
	return nil
}

// resize holds a gate's command to the capacities of the config in force.
func (e *Engine) resize(c *arcs.Command) {
	if capacity, known := e.capacities.Gates[Gate{c.Application, c.Gate}]; known && capacity != Varying {
		c.Capacity = capacity
	}
	if ceiling, fixed := e.capacities.Ceilings[Pool{c.Application, c.Resource}]; fixed && c.Gate != c.Resource {
		c.Capacity = min(c.Capacity, ceiling)
	}
}

// addCeiling holds a Bind to the capacity that the config fixes for its resource, if any.
func (e *Engine) addCeiling(c *arcs.Command) {
	if c.Op != arcs.Bind {
		return
	}
	if ceiling, fixed := e.capacities.Ceilings[Pool{c.Application, c.Resource}]; fixed {
		c.Given, c.Ceiling = c.Given|arcs.GivenCeiling, ceiling
	}
}
