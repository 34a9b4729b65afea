package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// repeatAfter is how long a request waits before another member gets it too.
	repeatAfter    = 500 * time.Millisecond
	requestTimeout = 8 * time.Second
)

var errSilent = fmt.Errorf("no member of etcd answered in %v: it is unreachable or has lost its majority", requestTimeout)

// cluster has a client for each member. One client for all would take turns
// among them, and go on sending requests to a member that hangs.
type cluster struct {
	members   []*member
	preferred atomic.Pointer[preference]
	// term is the latest election whose winner was looked for.
	term atomic.Uint64

	open context.Context
	stop context.CancelFunc
}

// preference is the member that gets requests first, for as long as tenure lasts.
type preference struct {
	member int
	tenure context.Context
	end    context.CancelFunc
}

func newCluster(config Config) (*cluster, error) {
	c := new(cluster)
	c.open, c.stop = context.WithCancel(context.Background())
	for _, endpoint := range config.Endpoints {
		m, err := newMember(config, endpoint)
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		c.members = append(c.members, m)
	}
	c.prefer(0)
	return c, nil
}

func (c *cluster) prefer(member int) {
	if present := c.preferred.Load(); present != nil && present.member == member {
		return
	}
	next := &preference{member: member}
	next.tenure, next.end = context.WithCancel(c.open)
	if previous := c.preferred.Swap(next); previous != nil {
		previous.end()
	}
}

// followLeader looks for the leader after each election, since any other member
// adds two hops to every request.
func (c *cluster) followLeader(term uint64) {
	if len(c.members) == 1 || c.term.Swap(term) == term {
		return
	}
	for i, m := range c.members {
		go func() {
			ctx, cancel := context.WithTimeout(c.open, requestTimeout)
			defer cancel()
			_ = m.use(ctx, func(ctx context.Context, client *clientv3.Client) error {
				status, err := pb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, new(pb.StatusRequest))
				if err == nil && status.RaftTerm >= term && status.Leader == status.Header.MemberId {
					c.prefer(i)
				}
				return clientv3.ContextError(ctx, err)
			})
		}()
	}
}

// ask returns the first answer to a request that is safe to repeat. It turns to
// the next member when one fails or is slow, which also covers a request that
// was lost with a leader: etcd would take 7 seconds to say so.
func ask[R any](ctx context.Context, c *cluster, request func(context.Context, *clientv3.Client) (*R, error)) (response *R, repeated bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, errSilent)
	defer cancel()
	type answer struct {
		member   int
		response *R
		err      error
	}
	answers := make(chan answer)
	first, sent, failed := c.preferred.Load().member, 0, 0
	send := func() {
		a := answer{member: (first + sent) % len(c.members)}
		sent++
		go func() {
			a.err = c.members[a.member].use(ctx, func(ctx context.Context, client *clientv3.Client) (err error) {
				a.response, err = request(ctx, client)
				return err
			})
			select {
			case answers <- a:
			case <-ctx.Done():
			}
		}()
	}

	faults := make([]error, len(c.members))
	slow := time.NewTicker(repeatAfter)
	defer slow.Stop()
	send()
	for atOnce := len(c.members) - 1; ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-slow.C:
			atOnce = len(c.members) - 1
			send()
		case a := <-answers:
			failed++
			faults[a.member] = a.err
			switch {
			case a.err == nil:
				if a.member != first {
					c.prefer(a.member)
				}
				return a.response, sent > 1, nil
			case ctx.Err() != nil:
			case isRefusal(a.err):
				return nil, false, explain(a.err)
			case atOnce > 0:
				atOnce--
				send()
			case failed == sent && !errors.Is(a.err, rpctypes.ErrLeaderChanged):
				return nil, false, c.describe(faults)
			}
		}
	}
	return nil, false, context.Cause(ctx)
}

// refusals are about the cluster's data or users, so every member would give the
// same. Any other error may be one member's: it is a learner, is behind, or has
// other settings.
var refusals = []error{
	rpctypes.ErrCompacted, rpctypes.ErrFutureRev, rpctypes.ErrNoSpace,
	rpctypes.ErrAuthFailed, rpctypes.ErrPermissionDenied, rpctypes.ErrUserEmpty,
}

func isRefusal(err error) bool {
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// describe gives each member's fault, since the last to answer may have the least telling one.
func (c *cluster) describe(faults []error) error {
	var described []error
	for i, fault := range faults {
		if fault != nil {
			described = append(described, fmt.Errorf("etcd at %s: %w", c.members[i].endpoint, explain(fault)))
		}
	}
	return errors.Join(described...)
}

func explain(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w: etcd takes no writes until you free space (`etcdctl compact`, then `etcdctl defrag --cluster`) or raise its --quota-backend-bytes, and then run `etcdctl alarm disarm`", err)
	case errors.Is(err, rpctypes.ErrRequestTooLarge):
		return fmt.Errorf("%w: etcd's --max-request-bytes must be at least its default of 1.5 MiB", err)
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w: give the store a username and password", err)
	}
	return err
}

func (c *cluster) Close() error {
	c.stop()
	for _, m := range c.members {
		m.client.Close()
	}
	return nil
}
