// Package capacity knows the capacities of the config that is in force, and holds commands to them.
//
// A command carries its own capacity, since the log must be enough to replay it. But a
// request that began under the old config may still be running after a reload, and a
// program may ask for more than a gate allows. So a config gives its capacities to
// [Table.Set], and each command goes through [Table.Apply] just before it is judged.
package capacity

import (
	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Gate names a gate as commands do.
type Gate struct{ Application, Name string }

// Pool names one resource.
type Pool struct{ Application, Resource string }

// Varying stands for the capacity of a gate that has different ones for different requests.
const Varying = -1

// Config is the capacities of one config.
type Config struct {
	Gates map[Gate]int32
	// Ceilings limit every caller of a pool, except the gates that name it with no placeholder.
	Ceilings map[Pool]int32
}

// Table is safe for concurrent use.
type Table struct {
	engine *engine.Engine
	// config is guarded by the engine's lock.
	config Config
}

// NewTable returns a table that changes no command until Set is called.
func NewTable(e *engine.Engine) *Table { return &Table{engine: e} }

// Set puts a config in force. Its capacities apply at once to those who wait too, or a
// newcomer could take an added seat ahead of them.
//
// If a gate's capacity is Varying, only a waiter's own next request can tell what it now
// is. Until then, the waiter counts as one whom any free seat would admit.
func (t *Table) Set(config Config) error {
	tx := t.engine.Lock()
	t.config = config
	tx.Unlock()
	for gate, capacity := range config.Gates {
		if capacity == Varying {
			capacity = rules.Unlimited
		}
		if _, err := t.resize(gate, capacity).Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) resize(gate Gate, capacity int32) engine.Pending {
	tx := t.engine.Lock()
	defer tx.Unlock()
	terms := rules.Terms{Gate: gate.Name, Capacity: capacity}
	// A call that is under way may yet take a place at the old capacity.
	if !tx.View(gate.Application).NeedsResize(terms) && !tx.CallsUnderWay() {
		return engine.Pending{}
	}
	return tx.Submit(engine.Call{Command: arcs.Command{Op: arcs.Resize, Application: gate.Application, Terms: terms}})
}

// Apply holds a Bind, or a gate's Enter or Takeover, to the config. It leaves other commands alone.
func (t *Table) Apply(_ engine.Tx, c *arcs.Command) {
	if c.Op != arcs.Bind && c.Op != arcs.Enter && c.Op != arcs.Takeover {
		return
	}
	ceiling, fixed := t.config.Ceilings[Pool{c.Application, c.Resource}]
	if c.Op == arcs.Bind {
		if fixed {
			c.Given, c.Ceiling = c.Given|rules.GivenCeiling, ceiling
		}
		return
	}
	if capacity, known := t.config.Gates[Gate{c.Application, c.Gate}]; known && capacity != Varying {
		c.Capacity = capacity
	}
	if fixed && c.Gate != c.Resource {
		c.Capacity = min(c.Capacity, ceiling)
	}
}
