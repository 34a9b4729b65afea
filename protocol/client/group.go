package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Need is one of the resources that AcquireAll takes. Its other fields are those of Options.
type Need struct {
	Resource string
	Capacity *int
	Count    int
	Data     string
}

// Group is the leases of one AcquireAll.
type Group struct {
	// Leases has one for each Need, in the order in which they were given.
	Leases []*Lease

	ctx    context.Context
	cancel context.CancelCauseFunc
}

// AcquireAll returns leases on all the resources, or an error and none. It waits for at
// most the given time in all. ctx bounds only this call.
//
// It takes the resources in the order of their names, and keeps the earlier ones while it
// waits for the later. Since every caller uses that order, no two can wait for each other.
func (s *Session) AcquireAll(ctx context.Context, wait time.Duration, needs ...Need) (*Group, error) {
	order, err := orderOf(needs)
	if err != nil {
		return nil, err
	}
	for until := time.Now().Add(wait); ; {
		g := &Group{Leases: make([]*Lease, len(needs))}
		g.ctx, g.cancel = context.WithCancelCause(context.Background())
		if err = g.acquire(ctx, s, needs, order, until); err == nil {
			return g, nil
		}
		// A lease can end while a later one is awaited, as in a long outage. No work
		// has been done under it, so the caller can start again.
		startAgain := g.Err() != nil && s.ctx.Err() == nil && ctx.Err() == nil && time.Now().Before(until)
		_ = g.Release(ctx) // The session goes on trying to free what this could not.
		if !startAgain {
			return nil, err
		}
	}
}

// orderOf checks the needs, and returns their indexes in the order of their resources' names.
func orderOf(needs []Need) ([]int, error) {
	if len(needs) == 0 {
		return nil, fmt.Errorf("%w: name at least one resource", ErrConfig)
	}
	name := func(i int) string { return strings.TrimSpace(needs[i].Resource) }
	order := make([]int, len(needs))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return strings.Compare(name(i), name(j)) })
	for position, i := range order {
		// The server would say so too, but only after the wait for the earlier resources.
		if c := needs[i].Capacity; c != nil && *c != 0 && needs[i].Count > max(*c, -*c) {
			return nil, neverFits(name(i), needs[i].Count, max(*c, -*c))
		}
		if position > 0 && name(i) == name(order[position-1]) {
			return nil, fmt.Errorf("%w: the resource %q is named twice", ErrConfig, name(i))
		}
	}
	return order, nil
}

func (g *Group) acquire(ctx context.Context, s *Session, needs []Need, order []int, until time.Time) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(g.ctx, func() { cancel(context.Cause(g.ctx)) })()
	for _, i := range order {
		need := needs[i]
		l, err := s.Acquire(ctx, need.Resource, Options{Capacity: need.Capacity, Count: need.Count, Data: need.Data, Wait: time.Until(until)})
		if err != nil {
			return err
		}
		g.Leases[i] = l
		context.AfterFunc(l.ctx, func() { g.cancel(context.Cause(l.ctx)) })
	}
	return g.Err()
}

// Context ends as soon as any of the leases does, and with the same cause. The
// others stay held until Release, so that the work can stop first.
func (g *Group) Context() context.Context { return g.ctx }

// Err returns the context's cause, or nil while every lease stands. It reads the clock as Lease.Err does.
func (g *Group) Err() error {
	for _, l := range g.Leases {
		if l != nil && l.Err() != nil {
			g.cancel(l.Err())
		}
	}
	return context.Cause(g.ctx)
}

// Remaining is the least of the leases' own.
func (g *Group) Remaining() time.Duration {
	least := g.Leases[0].Remaining()
	for _, l := range g.Leases[1:] {
		least = min(least, l.Remaining())
	}
	return least
}

// Release cancels the group's context, and releases each of its leases.
func (g *Group) Release(ctx context.Context) error {
	g.cancel(ErrReleased)
	failures := make([]error, len(g.Leases))
	var releases sync.WaitGroup
	for i, l := range g.Leases {
		if l != nil {
			releases.Go(func() { failures[i] = l.Release(ctx) })
		}
	}
	releases.Wait()
	return cmp.Or(failures...)
}
