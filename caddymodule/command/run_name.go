package command

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	leases "github.com/caddy-arcs/caddy-arcs/protocol/client"
)

// beginNamed begins the session of a run with --user. A killed run's token would
// lock the name for good, since the server ends an overdue session only when one
// of its slots is needed. So each run holds a lock that the next can ask for.
func beginNamed(ctx context.Context, cmd *cobra.Command, config leases.Config) (*leases.Session, error) {
	lock := "run:" + config.User
	session, err := leases.Begin(ctx, config)
	if errors.Is(err, leases.ErrUserTaken) && displace(ctx, cmd, config, lock) {
		session, err = leases.Begin(ctx, config)
	}
	if err != nil {
		return nil, err
	}
	// A rival that is trying to displace this run may have the lock for a moment.
	if _, err := session.Acquire(ctx, lock, leases.Options{Wait: 2 * config.Threshold}); err != nil {
		endSession(cmd, session)
		return nil, err
	}
	return session, nil
}

// displace takes a lock under another name, and gives it back. That ends the
// session of a holder who is overdue.
func displace(ctx context.Context, cmd *cobra.Command, config leases.Config, lock string) (taken bool) {
	config.User = ""
	rival, err := leases.Begin(ctx, config)
	if err != nil {
		return false
	}
	defer endSession(cmd, rival)
	_, err = rival.Acquire(ctx, lock, leases.Options{})
	return err == nil
}
