package client

import (
	"context"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/sessions"
	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

func TestClientTakesAllOrNone(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	api, ada := server.API("/default"), sessions.Begin(t, server.Addr, "ada", sessions.BriefThreshold)
	api.Expect(1, h.Begin("ben", ""), h.Bind("ben", "rig", ""))
	needs := []client.Need{{Resource: "rig"}, {Resource: "gpu"}}
	_, err := ada.AcquireAll(t.Context(), 0, needs...)
	expectCause(t, err, client.ErrFull)
	h.ExpectHolders(t, api.Info(), "gpu")
	_, err = ada.AcquireAll(t.Context(), 0, append(needs, client.Need{Resource: " rig "})...)
	expectCause(t, err, client.ErrConfig)

	// A lease that is lost during the wait for the next is taken again.
	var group *client.Group
	acquired := make(chan error)
	go func() {
		var err error
		group, err = ada.AcquireAll(t.Context(), h.Patience, needs...)
		acquired <- err
	}()
	h.Eventually(t, "ada waits", func() bool { return cli.HasPlace(t, server, "ada") })
	admin.Run("release", "ada", "gpu")
	h.Eventually(t, "ada has the GPU again", func() bool { return api.Info().Holders("gpu") != nil })
	api.Expect(1, h.End("ben"))
	h.Check(t, <-acquired)
	if rig, gpu := group.Leases[0], group.Leases[1]; rig.Fence <= gpu.Fence {
		t.Errorf("the rig has the fence %d, and the GPU %d", rig.Fence, gpu.Fence)
	}

	admin.Run("release", "ada", "rig")
	h.Eventually(t, "the group ends", func() bool { return group.Context().Err() != nil })
	expectCause(t, context.Cause(group.Context()), client.ErrLost)
	h.ExpectHolders(t, api.Info(), "gpu", "ada")
	h.Check(t, group.Release(t.Context()))
	h.ExpectHolders(t, api.Info(), "gpu")
}
