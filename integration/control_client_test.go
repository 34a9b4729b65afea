package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// countingApp starts an app, and returns the directive that proxies to it.
func countingApp(t *testing.T) (directive string, served *atomic.Int32) {
	t.Helper()
	served = new(atomic.Int32)
	return proxyTo(t, func(http.ResponseWriter, *http.Request) { served.Add(1) }), served
}

// standing is the gate's JSON.
type standing struct {
	State, User, Resource, Lost, Detail string
	Position                            int
	Seat                                *int
	Fence                               uint64
	Holders                             []string
	Takeover                            bool
}

func readStanding(t *testing.T, reply h.Reply) (s standing) {
	t.Helper()
	if got := reply.Header.Get("Content-Type"); got != "application/json" {
		t.Fatalf("got %v as %q, want JSON", reply, got)
	}
	h.Check(t, json.Unmarshal([]byte(reply.Body), &s))
	return s
}

// expectStanding takes position 0 for no place.
func expectStanding(t *testing.T, reply h.Reply, state string, position int) standing {
	t.Helper()
	s := readStanding(t, reply)
	if s.State != state || s.Position != position {
		t.Fatalf("got %v, want the state %s and the position %d", reply, state, position)
	}
	expectPositionHeader(t, reply, position)
	return s
}

func expectPositionHeader(t *testing.T, reply h.Reply, position int) {
	t.Helper()
	want := ""
	if position > 0 {
		want = strconv.Itoa(position)
	}
	if got := reply.Header.Get("Arcs-Position"); got != want {
		t.Fatalf("got Arcs-Position %q with %v, want %q", got, reply, want)
	}
}

// expectLine has the users ask in turn, and requires the places from 1 on.
func expectLine(t *testing.T, server *h.Server, users ...string) {
	t.Helper()
	for i, user := range users {
		expectPositionHeader(t, server.Expect(full, h.Visit(user, "/")), i+1)
	}
}

func action(name string, visit h.Request) h.Request { return visit.With("Arcs-Action", name) }

func asJSON(visit h.Request) h.Request { return visit.With("Accept", "application/json") }

// longestWait is when the gate ends a wait in which nothing has happened.
const longestWait = 25 * time.Second

// startWait sends a wait. Its result fails the test if the wait ran out, and so
// was not ended by what the test did meanwhile.
func startWait(t *testing.T, server *h.Server, visit h.Request) (result func() h.Reply) {
	t.Helper()
	var reply h.Reply
	done := make(chan error, 1)
	go func() {
		began := time.Now()
		var err error
		if reply, err = server.TrySend(action("wait", visit)); err == nil && time.Since(began) >= longestWait {
			err = fmt.Errorf("nothing ended the wait, which ran out with %v", reply)
		}
		done <- err
	}()
	return func() h.Reply {
		t.Helper()
		h.Check(t, <-done)
		return reply
	}
}

// joinByWait is startWait for a user with no place. The place that appears
// shows that the wait has begun.
func joinByWait(t *testing.T, server *h.Server, visit h.Request) (result func() h.Reply) {
	t.Helper()
	result = startWait(t, server, visit)
	h.Eventually(t, "the wait takes a place", func() bool {
		return readStanding(t, server.Expect(http.StatusOK, action("status", visit))).Position > 0
	})
	return result
}
