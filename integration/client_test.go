package integration

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

// briefThreshold is for holders that a test outwaits. It leaves a loaded machine
// seconds for each check-in.
const briefThreshold = 4 * time.Second

func beginSession(t *testing.T, address, user string, threshold time.Duration) *client.Session {
	t.Helper()
	session, err := client.Begin(t.Context(), client.Config{URL: "http://" + address + "/default", User: user, Threshold: threshold})
	h.Check(t, err)
	// The context is over by then, so this only stops the check-ins.
	t.Cleanup(func() { _ = session.End(t.Context()) })
	return session
}

func acquireLease(t *testing.T, session *client.Session, resource string, options client.Options) *client.Lease {
	t.Helper()
	lease, err := session.Acquire(t.Context(), resource, options)
	h.Check(t, err)
	return lease
}

func expectCause(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func awaitLeaseEnd(t *testing.T, lease *client.Lease, want error) {
	t.Helper()
	h.Eventually(t, "the lease ends", func() bool { return lease.Context().Err() != nil })
	expectCause(t, context.Cause(lease.Context()), want)
}

func TestClientSharesSeats(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, "")
	ada, ben, cy := beginSession(t, server.Addr, "ada", 0), beginSession(t, server.Addr, "ben", 0), beginSession(t, server.Addr, "cy", 0)
	two := client.Options{Capacity: new(2)}
	first, second := acquireLease(t, ada, "r", two), acquireLease(t, ben, " r ", two)
	if first.Seat != 0 || second.Seat != 1 || second.Fence <= first.Fence {
		t.Fatalf("got seats %d and %d with fences %d and %d", first.Seat, second.Seat, first.Fence, second.Fence)
	}
	_, err := cy.Acquire(t.Context(), "r", client.Options{Capacity: new(2), Wait: 50 * time.Millisecond})
	expectCause(t, err, client.ErrFull)
	_, err = ada.Acquire(t.Context(), "r", two)
	expectCause(t, err, client.ErrHeld)
	_, err = client.Begin(t.Context(), client.Config{URL: server.URL + "/default", User: "ada"})
	expectCause(t, err, client.ErrUserTaken)
	api.Expect(-2, h.End("ada"))

	h.Check(t, first.Release(t.Context()))
	awaitLeaseEnd(t, first, client.ErrReleased)
	acquireLease(t, ada, "r", two)
	h.Check(t, first.Release(t.Context()))
	h.Check(t, ben.End(t.Context()))
	awaitLeaseEnd(t, second, client.ErrReleased)
	expectHolders(t, api, "r", "ada")
}

func TestClientKeepsLeaseThroughRestart(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, "")
	lease := acquireLease(t, beginSession(t, server.Addr, "ada", 15*time.Second), "r", client.Options{})
	server.Kill()
	killed := time.Now()
	server.Start()
	h.Eventually(t, "the new server confirms the lease", func() bool {
		h.Check(t, lease.Err())
		return time.Since(killed) > 15*time.Second-lease.Remaining()+time.Second
	})
	expectHolders(t, api, "r", "ada")
	h.Check(t, lease.Release(t.Context()))
	expectHolders(t, api, "r")
}

func TestClientLearnsOfAnOperator(t *testing.T) {
	t.Parallel()
	server, admin := startManaged(t, "")
	session := beginSession(t, server.Addr, "ada", briefThreshold)
	released, kept := acquireLease(t, session, "released", client.Options{}), acquireLease(t, session, "kept", client.Options{})
	admin.run("release", "ada", "released")
	awaitLeaseEnd(t, released, client.ErrLost)
	h.Check(t, kept.Err())
	expectHolders(t, server.API("/default"), "released")

	admin.run("end", "ada")
	awaitLeaseEnd(t, kept, client.ErrLost)
	_, err := session.Acquire(t.Context(), "kept", client.Options{})
	expectCause(t, err, client.ErrLost)
	expectRows(t, server.API("/default").Info())
}

func TestClientCutOffStopsBeforeTheNextGrant(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, "")
	network := servers.StartRelay(t, server.Addr)
	lease := acquireLease(t, beginSession(t, network.Address(), "ada", briefThreshold), "r", client.Options{})
	network.Cut()
	next := acquireLease(t, beginSession(t, server.Addr, "ben", 0), "r", client.Options{Wait: h.Patience})
	expectCause(t, context.Cause(lease.Context()), client.ErrUnconfirmed)

	network.Mend()
	h.Eventually(t, "the late release ends", func() bool { return lease.Release(t.Context()) == nil })
	h.Check(t, next.Err())
	expectHolders(t, api, "r", "ben")
}

func TestClientSendsKey(t *testing.T) {
	t.Parallel()
	server := h.Start(t, keyedAPIConfig)
	_, err := client.Begin(t.Context(), client.Config{URL: server.URL + "/MyApp"})
	if status, ok := errors.AsType[*client.StatusError](err); !ok || status.Status != http.StatusUnauthorized {
		t.Fatalf("got %v, want status 401", err)
	}
	expectError(t, err, "api_key")
	session, err := client.Begin(t.Context(), client.Config{URL: server.URL + "/MyApp", Key: clientKey})
	h.Check(t, err)
	h.Check(t, session.End(t.Context()))
}

const clientKey = "a-key-that-is-long-enough"

var keyedAPIConfig = h.Global("application MyApp {\napi_key "+clientKey+"\n}") + h.Site("arcs_api")

func TestClientDocsExample(t *testing.T) {
	t.Parallel()
	blocks := readCodeBlocks(t, filepath.Join(h.Root(t), "docs", "client.md"))
	at := slices.IndexFunc(blocks, func(b codeBlock) bool { return b.language == "go" })
	server := newExample(t)
	server.Start()
	source := filepath.Join(t.TempDir(), "main.go")
	h.Check(t, os.WriteFile(source, []byte(strings.ReplaceAll(blocks[at].text, ":"+examplePort, ":"+server.Port)), 0o600))
	cmd := h.Command(t, "go", "run", source)
	cmd.Dir = h.Root(t)
	if output, err := cmd.CombinedOutput(); err != nil || string(output) != blocks[at+1].text {
		t.Fatalf("got %q and %v, want %q", output, err, blocks[at+1].text)
	}
	expectRows(t, server.API("/arcs/MyApp").Info())
}
