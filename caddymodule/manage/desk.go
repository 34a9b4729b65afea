package manage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// MaxListed bounds each list of one reading, and with it how long the node waits.
const MaxListed = 1000

// The errors that callers tell apart. Any other is the store's.
var (
	ErrNotFound = errors.New("not found")
	ErrBadName  = errors.New("bad name")
	ErrBadValue = errors.New("bad value")
)

// Desk serves an operator for one application.
type Desk struct {
	app    host.App
	config *host.Application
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
	if err != nil {
		return nil, err
	}
	// While the store fails, what this node last knew is still worth seeing. But one that has
	// never read the store knows nothing, and must not pass that off as nobody holding anything.
	if _ = leases.Sync(); !leases.KnowsState() {
		return nil, fmt.Errorf("%w, and this node has not been able to read it, so the leases are not known: %w", engine.ErrUnavailable, leases.Failure())
	}
	return &Desk{app, application, application.ID, leases}, nil
}

// ID returns the application's ID, in lower case.
func (d *Desk) ID() string { return d.id }

// declared names the pools that the config has: those of its gates with one pool each, and then its pool lines.
func (d *Desk) declared() (names []string) {
	for _, gate := range host.GatesOf(d.app, d.id) {
		if gate.OnePool {
			names = append(names, gate.Resource)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.config.Pools)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Skip says how many of an overview's pools, jobs and controls to leave out at the start.
type Skip struct{ Pools, Jobs, Controls int }

// window returns up to most items, after the first skip.
func window[T any](items []T, skip, most int) []T {
	items = items[min(skip, len(items)):]
	return items[:min(most, len(items))]
}

// Overview lists up to most pools, without their members. The config's pools come first, even if
// they are empty. Running chunks are not among them: they count under their jobs. It lists as
// many jobs, and as many controls.
func (d *Desk) Overview(most int, skip Skip) Application {
	result := Application{ID: d.id, Pools: []Pool{}, Evictions: []Eviction{}}
	most = min(most, MaxListed)
	declared, all := d.declared(), d.Controls("", "")
	result.ControlCount, result.Controls = len(all), window(all, skip.Controls, most)
	var others []string
	d.leases.Inspect(d.id, func(v arcs.View) {
		totals := v.Totals()
		result.Users, result.Bindings, result.Waiting, result.Ledger = totals.Users, totals.Bindings, totals.Waiting, v.KeepsLedger()
		result.PoolCount, result.JobCount, result.SavedCount = totals.Pools-v.Work().Running(), totals.Jobs, totals.Saved
		others = v.Resources(min(skip.Pools+most, result.PoolCount))
		for _, job := range window(v.Work().Summaries(skip.Jobs+most), skip.Jobs, most) {
			result.Jobs = append(result.Jobs, presentJob(job))
		}
		for _, name := range declared {
			if !v.InUse(name) {
				result.PoolCount++
			}
		}
	})
	others = slices.DeleteFunc(others, func(name string) bool { return slices.Contains(declared, name) })
	names := window(slices.Concat(declared, others), skip.Pools, most)
	// Sorting them all would read every pool, so only each page is in order.
	slices.Sort(names[min(max(len(declared)-skip.Pools, 0), len(names)):])
	for _, name := range names {
		result.Pools = append(result.Pools, d.Pool(name, 0))
	}
	for _, e := range d.leases.Evictions(d.id) {
		result.Evictions = append(result.Evictions, Eviction{e.Time, e.User, e.Resource, e.Reason})
	}
	return result
}

// Pool reads one resource, with up to so many members of each state.
func (d *Desk) Pool(resource string, members int) Pool {
	result := Pool{Resource: resource}
	var listed []rules.Member
	d.leases.Inspect(d.id, func(v arcs.View) {
		pool, _ := v.Pool(resource)
		inForce := d.leases.Capacities.Of(v, capacity.Pool{Application: d.id, Resource: resource})
		result.Capacity, result.CapacitySource = limited(int(inForce.Capacity)), inForce.Source
		result.Current, result.Overdue, result.Waiting = pool.Current, pool.Overdue, pool.Waiting
		_, result.Paused = v.Control(controls.Pause, resource)
		if heads := v.PoolOf(resource).Headcount(); heads != pool.Occupancy {
			result.Holders = &Holders{heads.Current, heads.Overdue}
		}
		for _, state := range []rules.Membership{rules.Current, rules.Overdue, rules.Waiting} {
			listed = append(listed, v.PoolOf(resource).Members(state, 0, min(members, MaxListed))...)
		}
	})
	result.Members = d.present(listed)
	return result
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
