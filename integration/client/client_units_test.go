package client

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/sessions"
	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

func TestALargeRequestIsServedInItsTurn(t *testing.T) {
	t.Parallel()
	server, _ := cli.StartManaged(t, "")
	const smallUsers = 6
	one := client.Options{Capacity: new(4), Wait: h.Patience}
	blocker := sessions.Acquire(t, sessions.Begin(t, server.Addr, "blocker", h.Patience), "gpu", one)

	ctx, stop := context.WithCancel(t.Context())
	var stream sync.WaitGroup
	defer stream.Wait()
	defer stop()
	var grants atomic.Int32
	for i := range smallUsers {
		session := sessions.Begin(t, server.Addr, fmt.Sprint("small", i), h.Patience)
		stream.Go(func() {
			for ctx.Err() == nil {
				if lease, err := session.Acquire(ctx, "gpu", one); err == nil {
					grants.Add(1)
					_ = lease.Release(ctx) // If this failed, the large request would never be served.
				}
			}
		})
	}
	h.Eventually(t, "the small requests flow", func() bool { return grants.Load() > 20 })

	large, served := sessions.Begin(t, server.Addr, "large", h.Patience), make(chan error)
	var all *client.Lease
	go func() {
		var err error
		all, err = large.Acquire(ctx, "gpu", client.Options{Capacity: new(4), Count: 4, Wait: h.Patience})
		served <- err
	}()
	cli.AwaitQueued(t, server, "large", true)
	before := grants.Load()
	h.Eventually(t, "every small request waits behind it", func() bool {
		return len(cli.NewOperator(t, server).Members()) == smallUsers+2 && len(server.API("/default").Info().Holders("gpu")) == 1
	})
	h.Check(t, blocker.Release(t.Context()))
	h.Check(t, <-served)
	if passed := grants.Load() - before; passed > smallUsers || !slices.Equal(all.Seats, []int{0, 1, 2, 3}) {
		t.Errorf("it got the seats %v after %d more small grants", all.Seats, passed)
	}
	h.Check(t, all.Release(t.Context()))
	h.Eventually(t, "the small requests flow again", func() bool { return grants.Load() > before+20 })
}
