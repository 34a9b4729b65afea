package manage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// MaxListed bounds each list of one reading, and with it how long the node waits.
const MaxListed = 1000

// The errors that callers tell apart. Any other is the store's.
var (
	ErrNotFound = errors.New("not found")
	ErrBadName  = errors.New("bad name")
)

// Desk serves an operator for one application.
type Desk struct {
	app    host.App
	id     string
	leases *node.Node
}

// Open finds an application, whatever the letter case of id.
func Open(ctx context.Context, app host.App, id string) (*Desk, error) {
	application, err := app.Application(id)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	leases, err := app.Node(ctx)
	if err == nil {
		_ = leases.Sync() // While the store fails, what this node last knew is still worth seeing.
	}
	return &Desk{app, application.ID, leases}, err
}

// ID returns the application's ID, in lower case.
func (d *Desk) ID() string { return d.id }

// poolGates returns the application's gates that have one pool each.
func (d *Desk) poolGates() []host.Gate {
	return slices.DeleteFunc(host.GatesOf(d.app, d.id), func(g host.Gate) bool { return !g.OnePool })
}

// gateOf returns the gate whose one pool this is, or else a gate of unknown capacity.
func (d *Desk) gateOf(resource string) (gate host.Gate, declared bool) {
	for _, gate := range d.poolGates() {
		if gate.Resource == resource {
			return gate, true
		}
	}
	return host.Gate{Resource: resource, Capacity: -1}, false
}

// Overview lists up to so many pools, with up to so many members of each state in each.
// The pools of the config's gates come first, even if they are empty. Running chunks
// are not among them: they count under their jobs, of which it lists as many.
func (d *Desk) Overview(pools, members int) Application {
	result := Application{ID: d.id, Pools: []Pool{}, Evictions: []Eviction{}}
	pools = min(pools, MaxListed)
	var gated, others []string
	for _, gate := range d.poolGates() {
		gated = append(gated, gate.Resource)
	}
	d.leases.Inspect(d.id, func(v arcs.View) {
		totals := v.Totals()
		result.Users, result.Bindings, result.Waiting = totals.Users, totals.Bindings, totals.Waiting
		result.PoolCount, result.JobCount, result.SavedCount = totals.Pools-v.Work().Running(), totals.Jobs, totals.Saved
		others = v.Resources(min(pools, result.PoolCount))
		for _, job := range v.Work().Summaries(pools) {
			result.Jobs = append(result.Jobs, presentJob(job))
		}
		for _, name := range gated {
			if pool, _ := v.Pool(name); pool.Occupancy == (rules.Occupancy{}) {
				result.PoolCount++
			}
		}
	})
	others = slices.DeleteFunc(others, func(name string) bool { return slices.Contains(gated, name) })
	names := slices.Concat(gated, others)
	names = names[:max(min(pools, len(names)), 0)]
	slices.Sort(names[min(len(gated), len(names)):])
	for _, name := range names {
		result.Pools = append(result.Pools, d.Pool(name, members))
	}
	for _, e := range d.leases.Evictions(d.id) {
		result.Evictions = append(result.Evictions, Eviction{e.Time, e.User, e.Resource, e.Reason})
	}
	return result
}

// Pool reads one resource, with up to so many members of each state.
func (d *Desk) Pool(resource string, members int) Pool {
	gate, _ := d.gateOf(resource)
	var pool arcs.Pool
	var holders *Holders
	var listed []rules.Member
	d.leases.Inspect(d.id, func(v arcs.View) {
		pool = gate.Pool(v)
		if heads := v.PoolOf(resource).Headcount(); heads != pool.Occupancy {
			holders = &Holders{heads.Current, heads.Overdue}
		}
		for _, state := range []rules.Membership{rules.Current, rules.Overdue, rules.Waiting} {
			listed = append(listed, v.PoolOf(resource).Members(state, 0, min(members, MaxListed))...)
		}
	})
	return Pool{resource, limited(pool.Capacity), pool.Current, pool.Overdue, pool.Waiting, holders, d.present(listed)}
}

// Members reads part of one of a pool's lists: holders by how soon they are
// overdue, and waiters in their order.
func (d *Desk) Members(resource string, state rules.Membership, skip, most int) []Member {
	var listed []rules.Member
	d.leases.Inspect(d.id, func(v arcs.View) { listed = v.PoolOf(resource).Members(state, skip, min(most, MaxListed)) })
	return d.present(listed)
}

func (d *Desk) present(listed []rules.Member) []Member {
	d.leases.Seats.RefreshIdle(d.id, listed)
	members := make([]Member, len(listed))
	for i, m := range listed {
		members[i] = Member{User: m.User, Resource: m.Resource, State: m.State, Since: m.Since, Count: m.Count}
		if m.State == rules.Waiting {
			members[i].Waiter = &Waiter{m.Position, m.Priority}
			continue
		}
		via := "api"
		if m.ByGate && m.ByAPI {
			via = "gate+api"
		} else if m.ByGate {
			via = "gate"
		}
		members[i].Holder = &Holder{float64(m.Idle.Milliseconds()) / 1000, m.Seat, m.Fence, via}
	}
	return members
}
