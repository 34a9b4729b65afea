package client

import (
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/sessions"
	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

func TestClientKeepsLeaseWhileTheDiskFails(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, "")
	lease := sessions.Acquire(t, sessions.Begin(t, server.Addr, "ada", sessions.BriefThreshold), "r", client.Options{})
	mend := h.FailWrites(t, server)
	_, err := api.Try(h.Begin("ben", ""))
	h.ExpectError(t, err, "503")
	time.Sleep(sessions.BriefThreshold)
	h.Check(t, lease.Err())
	mend()
	h.Check(t, lease.Release(t.Context()))
	h.ExpectHolders(t, api.Info(), "r")
}
