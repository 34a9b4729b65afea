// Package sessions takes leases with the Go client. It stands apart from the
// harness, which shares no code with the product.
package sessions

import (
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

// BriefThreshold is for holders that a test outwaits. It leaves a loaded machine
// seconds for each check-in.
const BriefThreshold = 4 * time.Second

// Begin starts a session with the API at /default, which lasts until the test ends.
func Begin(t *testing.T, address, user string, threshold time.Duration) *client.Session {
	t.Helper()
	session, err := client.Begin(t.Context(), client.Config{URL: "http://" + address + "/default", User: user, Threshold: threshold})
	h.Check(t, err)
	// The context is over by then, so this only stops the check-ins.
	t.Cleanup(func() { _ = session.End(t.Context()) })
	return session
}

// Acquire stops the test unless the session gets the lease.
func Acquire(t *testing.T, session *client.Session, resource string, options client.Options) *client.Lease {
	t.Helper()
	lease, err := session.Acquire(t.Context(), resource, options)
	h.Check(t, err)
	return lease
}
