package integration

import (
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// restartWithTERM stops Caddy as a service manager does, and starts it again.
func restartWithTERM(t *testing.T, server *h.Server) {
	t.Helper()
	pid := server.PID()
	h.Check(t, syscall.Kill(pid, syscall.SIGTERM))
	h.Eventually(t, "Caddy exits", func() bool { return syscall.Kill(pid, 0) != nil })
	server.Kill() // It has exited already. This drops the connections to it.
	server.Start()
}

func TestWaitsKeepTheirOrderThroughARestart(t *testing.T) {
	t.Parallel()
	server, api, _ := startContested(t, h.Site("arcs_api"))
	users := []string{"first", "second", "third"}
	wait := func(user string) h.Request { return extendedCalls["JSON"](t, "Bind", user, h.Header{"Wait": "300"}) }
	var replies []func() h.Reply
	for _, user := range users {
		api.Expect(1, h.Begin(user, ""))
		replies = append(replies, sendAndQueue(t, server, user, wait(user)))
	}
	restartWithTERM(t, server)
	for _, reply := range replies {
		if got := reply(); got.Status != http.StatusServiceUnavailable {
			t.Fatalf("got %v, want 503", got)
		}
	}

	// A newcomer calls before any of them does, and then they retry from the last to the first.
	newcomer := sendAndQueue(t, server, "ben", wait("ben"))
	for i, user := range slices.Backward(users) {
		replies[i] = sendAndQueue(t, server, user, wait(user))
	}
	users, replies = append(users, "ben"), append(replies, newcomer)
	holder := "ann"
	for i, user := range users {
		api.Expect(1, h.Release(holder, "doc"))
		h.Eventually(t, "the next has the resource", func() bool { return len(api.Info().Bindings) > 0 })
		expectHolders(t, api, "doc", user)
		expectOutcome(t, "Bind", replies[i](), fmt.Sprint("1 ", i+2, " 0"))
		holder = user
	}
}

func TestRunsKeepTheirOrderThroughARestart(t *testing.T) {
	t.Parallel()
	server, admin := startManaged(t, "")
	api := server.API("/default")
	api.Expect(1, h.Begin("holder", "600"), h.Bind("holder", "r", ""))
	var runs []leasedScript
	for i := range 6 {
		user := fmt.Sprint("run", i)
		runs = append(runs, admin.startScript(server.Addr, "echo $ARCS_FENCE", "--wait", "1h", "--user", user))
		awaitQueued(t, server, user, true)
	}
	restartWithTERM(t, server)
	for i := range runs {
		awaitQueued(t, server, fmt.Sprint("run", i), true)
	}

	api.Expect(1, h.Release("holder", "r"))
	var fences []int
	for _, run := range runs {
		fences = append(fences, run.number())
		run.ends(0, "")
	}
	if !slices.IsSorted(fences) {
		t.Errorf("in the order of their arrival, the runs got the fences %v", fences)
	}
}
