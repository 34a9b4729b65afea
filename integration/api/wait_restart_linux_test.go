package api

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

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
	h.RestartWithTERM(t, server)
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
		h.ExpectHolders(t, api.Info(), "doc", user)
		expectOutcome(t, "Bind", replies[i](), fmt.Sprint("1 ", i+2, " 0"))
		holder = user
	}
}
