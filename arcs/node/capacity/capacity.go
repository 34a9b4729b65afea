// Package capacity knows which capacity is in force for each pool, and holds commands to it.
// An operator's override comes first, then a gate's schedule, and then the config.
//
// A command carries its own capacity, since the log must be enough to replay it. That is also
// why no schedule or time zone is in the state machine. But a request that began under the old
// config may still be running after a reload, and a program may ask for more than a gate allows.
// So a config gives its [Plan] to [Table.Follow], and each command goes through [Table.Apply]
// just before it is judged.
package capacity

import (
	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
)

// Gate names a gate as commands do.
type Gate struct{ Application, Name string }

// Pool names one resource.
type Pool struct{ Application, Resource string }

// Varying stands for the capacity of a gate that has different ones for different requests.
const Varying = -1

// Config is the capacities of one config at one time.
type Config struct {
	Gates map[Gate]int32
	// Ceilings limit every caller of a pool, except the gates that name it with no placeholder.
	Ceilings map[Pool]int32
	// peaks has the highest that each of those ceilings gets at any time of the week.
	peaks map[Pool]int32
	// largest has the largest fixed capacity among the gates of each name.
	largest map[Gate]InForce
}

// Source says where a capacity comes from.
type Source string

// The sources, from the one that comes first.
const (
	FromOverride Source = "override"
	FromSchedule Source = "schedule"
	FromConfig   Source = "config"
	// FromCallers means that Binds, or a gate's placeholder, give the capacity with each request.
	FromCallers Source = "callers"
)

// InForce is a capacity and its source. The capacity is Varying if nobody has given one yet.
type InForce struct {
	Capacity int32
	Source   Source
}

// Table is safe for concurrent use.
type Table struct {
	engine *engine.Engine
	// The engine's lock guards the rest.
	plan   *Plan
	config Config
}

// NewTable returns a table that knows of no config yet.
func NewTable(e *engine.Engine) *Table { return &Table{engine: e} }

// use applies new capacities to those who wait too, and in the same step, or a newcomer could
// take an added seat ahead of them.
//
// If a gate's capacity is Varying, only a waiter's own next request can tell what it now
// is. Until then, the waiter counts as one whom any free seat would admit.
func (t *Table) use(tx engine.Tx, config Config) (resizes []engine.Pending) {
	// A call that is under way may yet take a place at the old capacity.
	underWay := tx.CallsUnderWay()
	for pool, old := range t.config.Ceilings {
		ceiling, fixed := config.Ceilings[pool]
		if !fixed {
			ceiling = rules.Unlimited
		}
		if ceiling > old && (underWay || tx.View(pool.Application).PoolOf(pool.Resource).Occupancy().Waiting > 0) {
			c := arcs.Command{Op: arcs.Resize, Application: pool.Application, Resource: pool.Resource, Given: rules.GivenCeiling, Ceiling: ceiling}
			resizes = append(resizes, tx.Submit(engine.Call{Command: c}))
		}
	}
	t.config = config
	for gate, capacity := range config.Gates {
		terms := rules.Terms{Gate: gate.Name, Capacity: capacity}
		if capacity == Varying {
			terms.Capacity = rules.Unlimited
		}
		if underWay || tx.View(gate.Application).NeedsResize(terms) {
			resizes = append(resizes, tx.Submit(engine.Call{Command: arcs.Command{Op: arcs.Resize, Application: gate.Application, Terms: terms}}))
		}
	}
	return resizes
}

// Apply gives a command the capacity that is in force. It leaves alone those that have none.
func (t *Table) Apply(tx engine.Tx, c *arcs.Command) {
	switch c.Op {
	case arcs.Bind:
		c.KeepsShown = true
		if ceiling, fixed := t.ceiling(tx, c); fixed {
			c.Given, c.Ceiling = c.Given|rules.GivenCeiling, ceiling
			if c.Count > max(ceiling, 1) && t.mayRiseFor(c) {
				c.Given |= rules.GivenPassingCeiling
			}
		}
	case arcs.Enter, arcs.Takeover:
		c.KeepsShown, c.Capacity = true, t.atGate(tx, c)
	case arcs.Set, arcs.Reset:
		c.Ceiling = rules.Unlimited
		if configured := t.configured(tx.View(c.Application), Pool{c.Application, c.Resource}); configured.Source != FromCallers {
			c.Ceiling = configured.Capacity
		}
	}
}

func (t *Table) ceiling(tx engine.Tx, c *arcs.Command) (capacity int32, fixed bool) {
	if override, found := overrideFor(tx, c); found {
		return override.Capacity, true
	}
	capacity, fixed = t.config.Ceilings[Pool{c.Application, c.Resource}]
	return capacity, fixed
}

// mayRiseFor reports whether the end of an override, or of a schedule's hours, could make room for a Bind's Count.
func (t *Table) mayRiseFor(c *arcs.Command) bool {
	if peak, fixed := t.config.peaks[Pool{c.Application, c.Resource}]; fixed {
		return c.Count <= peak
	}
	return c.Given.Has(rules.GivenCapacity)
}

func (t *Table) atGate(tx engine.Tx, c *arcs.Command) int32 {
	if override, found := overrideFor(tx, c); found {
		return override.Capacity
	}
	capacity := c.Capacity
	if configured, known := t.config.Gates[Gate{c.Application, c.Gate}]; known && configured != Varying {
		capacity = configured
	}
	if ceiling, fixed := t.config.Ceilings[Pool{c.Application, c.Resource}]; fixed && c.Gate != c.Resource {
		return min(capacity, ceiling)
	}
	return capacity
}

func overrideFor(tx engine.Tx, c *arcs.Command) (controls.Control, bool) {
	// Most applications have no override, and a view would read two clocks for each call.
	if !tx.State().HasControls(c.Application) {
		return controls.Control{}, false
	}
	return tx.View(c.Application).Control(controls.Override, c.Resource)
}

// Of returns the capacity to show for a pool. The view is one that the engine's lock still covers.
func (t *Table) Of(view arcs.View, pool Pool) InForce {
	if override, found := view.Control(controls.Override, pool.Resource); found {
		return InForce{override.Capacity, FromOverride}
	}
	return t.configured(view, pool)
}

// OfGate returns the capacity that each of a gate's pools has unless it is overridden. Call it under the engine's lock.
func (t *Table) OfGate(gate Gate) InForce {
	if largest, fixed := t.config.largest[gate]; fixed {
		return largest
	}
	return InForce{Varying, FromCallers}
}

func (t *Table) configured(view arcs.View, pool Pool) InForce {
	if own := t.OfGate(Gate{pool.Application, pool.Resource}); own.Source != FromCallers {
		return own
	}
	// The pool may be one of many that a gate with placeholders names.
	shared := t.OfGate(Gate{pool.Application, view.GateOf(pool.Resource)})
	if ceiling, fixed := t.config.Ceilings[pool]; fixed && (shared.Source == FromCallers || ceiling < shared.Capacity) {
		return InForce{ceiling, FromConfig}
	}
	if latest, known := view.Pool(pool.Resource); known && shared.Source == FromCallers {
		shared.Capacity = int32(latest.Capacity)
	}
	return shared
}
