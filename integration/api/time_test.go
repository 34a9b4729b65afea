package api

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestExtremeThresholds(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.APIConfig)
	api := server.API("/MyApp")
	api.Expect(1, h.Begin("rival", ""))
	for _, huge := range []string{"2147483647", "1e18", "1e308"} {
		api.Expect(1, h.Begin(huge, huge), h.Bind(huge, huge, ""))
		api.Expect(0, h.Bind("rival", huge, ""))
	}

	api.Expect(1, h.Begin("tiny", "1e-12"), h.Bind("tiny", "doc", ""))
	// Some systems' clocks move only in milliseconds.
	time.Sleep(20 * time.Millisecond)
	api.Expect(1, h.Bind("rival", "doc", ""))
	api.Expect(-1, h.CheckIn("tiny"))

	for _, invalid := range []string{"NaN", "Inf", "-1"} {
		h.ExpectMention(t, server.Expect(http.StatusBadRequest, api.Request(h.Begin("invalid", invalid))).Body, "Threshold")
	}
	api.Expect(-1, h.CheckIn("invalid"))
}

// silentHolder starts a server on which a holder of "doc" has just been active,
// with this threshold, and a rival has a session.
func silentHolder(t *testing.T, threshold time.Duration) (server *h.Server, activeAfter time.Time, rivalWins func() bool) {
	t.Helper()
	server = h.Start(t, h.APIConfig)
	api := server.API("/MyApp")
	api.Expect(1, h.Begin("rival", ""), h.Begin("holder", fmt.Sprint(threshold.Seconds())))
	activeAfter = time.Now()
	api.Expect(1, h.Bind("holder", "doc", ""))
	return server, activeAfter, func() bool { return api.Call(h.Bind("rival", "doc", "")) == 1 }
}

// restart kills the server and starts it after a pause. It returns the time
// from which the holder is owed its threshold: the restart, unless a slow
// machine may have let it become overdue first.
func restart(server *h.Server, pause time.Duration, activeAfter time.Time, threshold time.Duration) time.Time {
	server.Kill()
	current := time.Since(activeAfter) < threshold
	time.Sleep(pause)
	if current {
		activeAfter = time.Now()
	}
	server.Start()
	return activeAfter
}

func TestDowntimeIsNotIdleness(t *testing.T) {
	t.Parallel()
	const threshold = 3 * time.Second
	server, activeAfter, rivalWins := silentHolder(t, threshold)
	time.Sleep(threshold / 2)
	h.AwaitEviction(t, restart(server, threshold, activeAfter, threshold), threshold, rivalWins)
}

func TestRestartsCannotKeepASilentHolderForever(t *testing.T) {
	t.Parallel()
	const threshold, uptime, mostRestarts = 4500 * time.Millisecond, 1500 * time.Millisecond, 30
	server, activeAfter, rivalWins := silentHolder(t, threshold)
	time.Sleep(uptime)
	activeAfter = restart(server, 0, activeAfter, threshold)

	// The rival asks only as each run starts, so the server must keep the time
	// that passes without any call.
	restarts := 1
	h.AwaitEviction(t, activeAfter, threshold, func() bool {
		if rivalWins() {
			return true
		}
		if restarts++; restarts > mostRestarts {
			t.Fatalf("the holder is still current after %d runs of %v", mostRestarts, uptime)
		}
		time.Sleep(uptime)
		server.Kill()
		server.Start()
		return false
	})
}

func TestOverdueStaysOverdueAcrossARestart(t *testing.T) {
	t.Parallel()
	const threshold = 2 * time.Second
	server, _, rivalWins := silentHolder(t, threshold)
	api := server.API("/MyApp")
	// A later holder with the same threshold shows when the first is overdue.
	api.Expect(1, h.Begin("witness", fmt.Sprint(threshold.Seconds())), h.Bind("witness", "other", ""))
	h.Eventually(t, "the witness is evicted", func() bool { return api.Call(h.Bind("rival", "other", "")) == 1 })

	server.Kill()
	server.Start()
	h.ExpectHolders(t, api.Info(), "doc", "holder")
	if !rivalWins() {
		t.Error("the restart made an overdue holder current")
	}
}
