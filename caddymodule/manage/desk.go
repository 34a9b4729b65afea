package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// MaxListed bounds each list of one reading, and with it how long the engine waits.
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
	leases *engine.Engine
}

// Open finds an application, whatever the letter case of id.
func Open(ctx context.Context, app host.App, id string) (*Desk, error) {
	application, err := app.Application(id)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	leases, err := app.Engine(ctx)
	if err == nil {
		_ = leases.Sync() // While the store fails, what this node last knew is still worth seeing.
	}
	return &Desk{app, application.ID, leases}, err
}

// Overview lists up to so many pools, with up to so many members of each state in each.
// The pools of the config's gates come first, even if they are empty. Running chunks
// are not among them: they count under their jobs, of which it lists as many.
func (d *Desk) Overview(pools, members int) Application {
	result := Application{ID: d.id, Pools: []Pool{}, Evictions: []Eviction{}}
	pools = min(pools, MaxListed)
	var gated, others []string
	for _, gate := range host.GatesOf(d.app, d.id) {
		if gate.OnePool {
			gated = append(gated, gate.Resource)
		}
	}
	d.leases.Inspect(d.id, func(v arcs.View) {
		totals := v.Totals()
		result.Users, result.Bindings, result.Waiting = totals.Users, totals.Bindings, totals.Waiting
		result.PoolCount, result.JobCount, result.SavedCount = totals.Pools-v.RunningChunks(), totals.Jobs, totals.Saved
		others = v.Resources(min(pools, result.PoolCount))
		for _, job := range v.Jobs(pools) {
			result.Jobs = append(result.Jobs, presentJob(job))
		}
		for _, name := range gated {
			if pool, _ := v.Pool(name); pool.Occupancy == (arcs.Occupancy{}) {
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
	gate := host.Gate{Resource: resource, Capacity: -1}
	for _, declared := range host.GatesOf(d.app, d.id) {
		if declared.OnePool && declared.Resource == resource {
			gate = declared
		}
	}
	var pool arcs.Pool
	var listed []arcs.Member
	d.leases.Inspect(d.id, func(v arcs.View) {
		pool = gate.Pool(v)
		for _, state := range []arcs.Membership{arcs.Current, arcs.Overdue, arcs.Waiting} {
			listed = append(listed, v.Members(resource, state, 0, min(members, MaxListed))...)
		}
	})
	return Pool{resource, limited(pool.Capacity), pool.Current, pool.Overdue, pool.Waiting, d.present(listed)}
}

// Members reads part of one of a pool's lists: holders by how soon they are
// overdue, and waiters in their order.
func (d *Desk) Members(resource string, state arcs.Membership, skip, most int) []Member {
	var listed []arcs.Member
	d.leases.Inspect(d.id, func(v arcs.View) { listed = v.Members(resource, state, skip, min(most, MaxListed)) })
	return d.present(listed)
}

func (d *Desk) present(listed []arcs.Member) []Member {
	d.leases.RefreshIdle(d.id, listed)
	members := make([]Member, len(listed))
	for i, m := range listed {
		members[i] = Member{User: m.User, Resource: m.Resource, State: m.State, Since: m.Since}
		if m.State == arcs.Waiting {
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

// searching lets one search run at a time, since each reads every name.
var searching = make(chan struct{}, 1)

// membersOfMatch is how many of a matching user's bindings a search shows.
const membersOfMatch = 20

// Search finds up to most users, and as many pools, whose names have the text in
// any letter case. An exact match comes first.
func (d *Desk) Search(ctx context.Context, text string, most int) (Matches, error) {
	select {
	case searching <- struct{}{}:
		defer func() { <-searching }()
	case <-ctx.Done():
		return Matches{}, ctx.Err()
	}
	text, most = strings.TrimSpace(text), min(most, MaxListed)
	var names arcs.Names
	d.leases.Inspect(d.id, func(v arcs.View) { names = v.Names() })
	users, resources := names.Search(text, most)

	result := Matches{Users: []User{}, Pools: []Pool{}, More: len(users) == most || len(resources) == most}
	for _, name := range exactFirst(text, users) {
		var listed []arcs.Member
		var known bool
		d.leases.Inspect(d.id, func(v arcs.View) { listed, known = v.Memberships(name, membersOfMatch) })
		if known {
			result.Users = append(result.Users, User{name, d.present(listed)})
		}
	}
	for _, name := range exactFirst(text, resources) {
		if pool := d.Pool(name, 0); pool.Current+pool.Overdue+pool.Waiting > 0 {
			result.Pools = append(result.Pools, pool)
		}
	}
	return result, nil
}

func exactFirst(text string, names []string) []string {
	slices.Sort(names)
	return slices.Insert(slices.DeleteFunc(names, func(name string) bool { return name == text }), 0, text)
}

// End ends a user's session, bindings and places. The log's fields say who did it.
func (d *Desk) End(ctx context.Context, log *zap.Logger, user string) error {
	user, err := checkName("user", user)
	if err != nil {
		return err
	}
	return d.force(ctx, log.With(zap.String("user", user)), "forced end", arcs.Command{Op: arcs.End, User: user}, nil)
}

// Release frees a user's binding or place. The log's fields say who did it.
func (d *Desk) Release(ctx context.Context, log *zap.Logger, user, resource string) error {
	user, userErr := checkName("user", user)
	resource, resourceErr := checkName("resource", resource)
	if err := cmp.Or(resourceErr, userErr); err != nil {
		return err
	}
	return d.force(ctx, log.With(zap.String("resource", resource), zap.String("user", user)), "forced release",
		arcs.Command{Op: arcs.Release, User: user, Resource: resource}, fmt.Errorf("%w: %q neither holds nor waits for %q", ErrNotFound, user, resource))
}

// checkName trims an identifier, and says why it is none.
func checkName(of, name string) (string, error) {
	name = strings.TrimSpace(name)
	if err := arcs.CheckIdentifier(name); err != nil {
		return "", fmt.Errorf("%w: the %s %w", ErrBadName, of, err)
	}
	return name, nil
}

// force runs an operator's command and logs it, unless the rules refuse it.
func (d *Desk) force(ctx context.Context, log *zap.Logger, message string, c arcs.Command, refused error) error {
	c.Application, c.Reason = d.id, arcs.ReasonOperator
	result, err := d.leases.Do(ctx, c)
	switch {
	case err != nil:
		// It may have taken effect, so it is logged all the same.
	case result.Code == arcs.NoSuchUser:
		return fmt.Errorf("%w: the application %s has no user %q", ErrNotFound, d.id, c.User)
	case result.Code == arcs.Refused:
		return refused
	}
	log.Info(message, zap.String("application", d.id), zap.Error(err))
	return err
}
