package manage

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// End ends a user's session, bindings and places. The log's fields say who did it.
// Unless shown is nil, it does so only if that lease or place is still as the operator saw it.
func (d *Desk) End(ctx context.Context, log *zap.Logger, user string, shown *controls.Shown) error {
	user, err := checkName("user", user)
	if err != nil {
		return err
	}
	return d.force(ctx, log.With(zap.String("user", user)), "forced end", arcs.Command{Op: arcs.End, User: user, Control: &controls.Args{Shown: shown}}, nil)
}

// Release frees a user's binding or place. The log and shown are as for End.
func (d *Desk) Release(ctx context.Context, log *zap.Logger, user, resource string, shown *controls.Shown) error {
	user, userErr := checkName("user", user)
	resource, resourceErr := checkName("resource", resource)
	if err := cmp.Or(resourceErr, userErr); err != nil {
		return err
	}
	return d.force(ctx, log.With(zap.String("resource", resource), zap.String("user", user)), "forced release",
		arcs.Command{Op: arcs.Release, User: user, Resource: resource, Control: &controls.Args{Shown: shown}},
		fmt.Errorf("%w: %q neither holds nor waits for %q", ErrNotFound, user, resource))
}

// Delete removes a resource's state and savepoints. The log's fields say who did it.
func (d *Desk) Delete(ctx context.Context, log *zap.Logger, resource string) error {
	resource, err := checkName("resource", resource)
	if err != nil {
		return err
	}
	c := arcs.Command{Op: arcs.Forget, Resource: resource}
	return d.force(ctx, log.With(zap.String("resource", resource)), "forced delete", c, d.noState(resource))
}

// Discard removes a job with its results and its chunks' state. The log's fields say who did it.
func (d *Desk) Discard(ctx context.Context, log *zap.Logger, job string) error {
	job, err := checkName("job", job)
	if err != nil {
		return err
	}
	c := arcs.Command{Op: arcs.Discard, Work: &work.Args{Job: job}}
	return d.force(ctx, log.With(zap.String("job", job)), "forced discard", c, fmt.Errorf("%w: the application %s has no job %q", ErrNotFound, d.id, job))
}

// checkName trims an identifier, and says why it is none.
func checkName(of, name string) (string, error) {
	name = strings.TrimSpace(name)
	if err := rules.CheckIdentifier(name); err != nil {
		return "", fmt.Errorf("%w: the %s %w", ErrBadName, of, err)
	}
	return name, nil
}

// force runs an operator's command and logs it, unless the rules refuse it.
func (d *Desk) force(ctx context.Context, log *zap.Logger, message string, c arcs.Command, refused error) error {
	c.Application, c.Reason = d.id, rules.ReasonOperator
	result, err := d.leases.Calls.Do(ctx, c)
	switch {
	case err != nil:
		// It may have taken effect, so it is logged all the same.
	case result.Err != nil:
		return result.Err
	case result.Code == rules.NoSuchUser:
		return fmt.Errorf("%w: the application %s has no user %q", ErrNotFound, d.id, c.User)
	case result.Code == rules.Refused:
		return refused
	}
	log.Info(message, zap.String("application", d.id), zap.Error(err))
	return err
}
