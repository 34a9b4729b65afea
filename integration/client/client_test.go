package client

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
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/markdown"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/sessions"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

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
	server, api := h.StartSite(t, "")
	ada, ben, cy := sessions.Begin(t, server.Addr, "ada", 0), sessions.Begin(t, server.Addr, "ben", 0), sessions.Begin(t, server.Addr, "cy", 0)
	two := client.Options{Capacity: new(2)}
	first, second := sessions.Acquire(t, ada, "r", two), sessions.Acquire(t, ben, " r ", two)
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
	sessions.Acquire(t, ada, "r", two)
	h.Check(t, first.Release(t.Context()))
	h.Check(t, ben.End(t.Context()))
	awaitLeaseEnd(t, second, client.ErrReleased)
	h.ExpectHolders(t, api.Info(), "r", "ada")
}

func TestClientKeepsLeaseThroughRestart(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, "")
	lease := sessions.Acquire(t, sessions.Begin(t, server.Addr, "ada", 15*time.Second), "r", client.Options{})
	server.Kill()
	killed := time.Now()
	server.Start()
	h.Eventually(t, "the new server confirms the lease", func() bool {
		h.Check(t, lease.Err())
		return time.Since(killed) > 15*time.Second-lease.Remaining()+time.Second
	})
	h.ExpectHolders(t, api.Info(), "r", "ada")
	h.Check(t, lease.Release(t.Context()))
	h.ExpectHolders(t, api.Info(), "r")
}

func TestClientLearnsOfAnOperator(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	session := sessions.Begin(t, server.Addr, "ada", sessions.BriefThreshold)
	released, kept := sessions.Acquire(t, session, "released", client.Options{}), sessions.Acquire(t, session, "kept", client.Options{})
	admin.Run("release", "ada", "released")
	awaitLeaseEnd(t, released, client.ErrLost)
	h.Check(t, kept.Err())
	h.ExpectHolders(t, server.API("/default").Info(), "released")

	admin.Run("end", "ada")
	awaitLeaseEnd(t, kept, client.ErrLost)
	_, err := session.Acquire(t.Context(), "kept", client.Options{})
	expectCause(t, err, client.ErrLost)
	h.ExpectRows(t, server.API("/default").Info())
}

func TestClientCutOffStopsBeforeTheNextGrant(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, "")
	network := servers.StartRelay(t, server.Addr)
	lease := sessions.Acquire(t, sessions.Begin(t, network.Address(), "ada", sessions.BriefThreshold), "r", client.Options{})
	network.Cut()
	next := sessions.Acquire(t, sessions.Begin(t, server.Addr, "ben", 0), "r", client.Options{Wait: h.Patience})
	expectCause(t, context.Cause(lease.Context()), client.ErrUnconfirmed)

	network.Mend()
	h.Eventually(t, "the late release ends", func() bool { return lease.Release(t.Context()) == nil })
	h.Check(t, next.Err())
	h.ExpectHolders(t, api.Info(), "r", "ben")
}

func TestClientSendsKey(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.KeyedAPIConfig)
	_, err := client.Begin(t.Context(), client.Config{URL: server.URL + "/MyApp"})
	if status, ok := errors.AsType[*client.StatusError](err); !ok || status.Status != http.StatusUnauthorized {
		t.Fatalf("got %v, want status 401", err)
	}
	h.ExpectError(t, err, "api_key")
	session, err := client.Begin(t.Context(), client.Config{URL: server.URL + "/MyApp", Key: h.APIKey})
	h.Check(t, err)
	h.Check(t, session.End(t.Context()))
}

func TestClientDocsExample(t *testing.T) {
	t.Parallel()
	blocks := markdown.ReadCodeBlocks(t, filepath.Join(h.Root(t), "docs", "guide", "programs.md"))
	at := slices.IndexFunc(blocks, func(b markdown.CodeBlock) bool { return b.Language == "go" })
	server := h.NewExample(t)
	server.Start()
	source := filepath.Join(t.TempDir(), "main.go")
	h.Check(t, os.WriteFile(source, []byte(strings.ReplaceAll(blocks[at].Text, ":"+h.ExamplePort, ":"+server.Port)), 0o600))
	cmd := h.Command(t, "go", "run", source)
	cmd.Dir = h.Root(t)
	if output, err := cmd.CombinedOutput(); err != nil || string(output) != blocks[at+1].Text {
		t.Fatalf("got %q and %v, want %q", output, err, blocks[at+1].Text)
	}
	h.ExpectRows(t, server.API("/arcs/MyApp").Info())
}
