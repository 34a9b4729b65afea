package integration

import (
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

func TestClientKeepsLeaseWhileTheDiskFails(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, "")
	lease := acquireLease(t, beginSession(t, server.Addr, "ada", briefThreshold), "r", client.Options{})
	mend := failWrites(t, server)
	_, err := api.Try(h.Begin("ben", ""))
	expectError(t, err, "503")
	time.Sleep(briefThreshold)
	h.Check(t, lease.Err())
	mend()
	h.Check(t, lease.Release(t.Context()))
	expectHolders(t, api, "r")
}
