package capacity

import (
	"maps"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Plan is all that a config says about capacities, at any time of the week.
type Plan struct {
	Gates []PlannedGate
	// Pools has the ceilings that the config declares with no gate.
	Pools map[Pool]int32
}

// PlannedGate is one gate of a config. Several may have the same name.
type PlannedGate struct {
	Gate
	// Capacity is Varying if it comes from a placeholder.
	Capacity int32
	Schedule *Schedule
	// Binds says that the gate has one pool, whose other callers are held to its capacity.
	Binds bool
}

// peak is the highest capacity that the gate has at any time of the week.
func (g PlannedGate) peak() int32 {
	if g.Capacity == Varying {
		return rules.Unlimited
	}
	peak := g.Capacity
	if g.Schedule != nil {
		for _, rule := range g.Schedule.Rules {
			peak = max(peak, rule.Capacity)
		}
	}
	return peak
}

// At returns the capacities that the plan gives at a time.
func (p Plan) At(now time.Time) Config {
	c := Config{Gates: map[Gate]int32{}, Ceilings: map[Pool]int32{}, peaks: map[Pool]int32{}, largest: map[Gate]InForce{}}
	for _, gate := range p.Gates {
		own := InForce{gate.Capacity, FromConfig}
		if capacity, covered := gate.Schedule.At(now); covered {
			own = InForce{capacity, FromSchedule}
		}
		// Several gates may give one pool different capacities, as when some seats are kept for staff.
		if other, shared := c.Gates[gate.Gate]; shared && other != own.Capacity {
			c.Gates[gate.Gate] = Varying
		} else {
			c.Gates[gate.Gate] = own.Capacity
		}
		if own.Capacity == Varying {
			continue
		}
		if largest, shared := c.largest[gate.Gate]; !shared || own.Capacity > largest.Capacity {
			c.largest[gate.Gate] = own
		}
		if pool := (Pool{gate.Application, gate.Name}); gate.Binds {
			c.Ceilings[pool] = max(c.Ceilings[pool], own.Capacity)
			c.peaks[pool] = max(c.peaks[pool], gate.peak())
		}
	}
	for pool, capacity := range p.Pools {
		if ofGates, gated := c.Ceilings[pool]; !gated || capacity < ofGates {
			c.Ceilings[pool] = capacity
		}
		if ofGates, gated := c.peaks[pool]; !gated || capacity < ofGates {
			c.peaks[pool] = capacity
		}
	}
	return c
}

// Follow puts a plan in force, and keeps to its schedules until it is given another.
func (t *Table) Follow(plan Plan) error {
	tx := t.engine.Lock()
	t.plan = &plan
	resizes := t.use(tx, plan.At(t.engine.Wall().Time()))
	if slices.ContainsFunc(plan.Gates, func(g PlannedGate) bool { return g.Schedule != nil }) {
		t.lookAgain(&plan)
	}
	tx.Unlock()
	return waitFor(resizes)
}

// lookAgain has the schedules read at the start of the next minute. A timer for the next change
// alone would miss it if the wall clock were set, or the machine slept, in the meantime.
func (t *Table) lookAgain(plan *Plan) {
	now := t.engine.Wall().Time()
	time.AfterFunc(now.Truncate(time.Minute).Add(time.Minute).Sub(now), func() {
		tx := t.engine.Lock()
		defer tx.Unlock()
		if t.plan != plan || tx.Closed() {
			return
		}
		config := plan.At(t.engine.Wall().Time())
		if maps.Equal(config.Gates, t.config.Gates) && maps.Equal(config.Ceilings, t.config.Ceilings) {
			t.config = config
		} else {
			// If the store fails to take this, each waiter's next request corrects its own place.
			t.use(tx, config)
		}
		t.lookAgain(plan)
	})
}

func waitFor(resizes []engine.Pending) error {
	for _, resize := range resizes {
		if _, err := resize.Wait(); err != nil {
			return err
		}
	}
	return nil
}
