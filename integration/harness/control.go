package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"
)

// Standing is the gate's JSON.
type Standing struct {
	State, User, Resource, Lost, Detail string
	Position                            int
	Seat                                *int
	Fence                               uint64
	Holders                             []string
	Takeover                            bool
}

// ReadStanding requires a reply to be the gate's JSON, and decodes it.
func ReadStanding(t *testing.T, reply Reply) (s Standing) {
	t.Helper()
	if got := reply.Header.Get("Content-Type"); got != "application/json" {
		t.Fatalf("got %v as %q, want JSON", reply, got)
	}
	Check(t, json.Unmarshal([]byte(reply.Body), &s))
	return s
}

// ExpectStanding takes position 0 for no place.
func ExpectStanding(t *testing.T, reply Reply, state string, position int) Standing {
	t.Helper()
	s := ReadStanding(t, reply)
	if s.State != state || s.Position != position {
		t.Fatalf("got %v, want the state %s and the position %d", reply, state, position)
	}
	ExpectPositionHeader(t, reply, position)
	return s
}

// ExpectPositionHeader checks Arcs-Position, which must be absent for position 0.
func ExpectPositionHeader(t *testing.T, reply Reply, position int) {
	t.Helper()
	want := ""
	if position > 0 {
		want = strconv.Itoa(position)
	}
	if got := reply.Header.Get("Arcs-Position"); got != want {
		t.Fatalf("got Arcs-Position %q with %v, want %q", got, reply, want)
	}
}

// ExpectLine has the users ask in turn, and requires the places from 1 on. They stay there until the test ends.
func ExpectLine(t *testing.T, server *Server, users ...string) {
	t.Helper()
	for i, user := range users {
		ExpectPositionHeader(t, server.Expect(Full, Visit(user, "/")), i+1)
		StayThere(t, server, Visit(user, "/"))
	}
}

// StayThere asks for a waiter's status each second, so that however slowly the test runs, the
// waiter is never away. That takes neither a seat nor a place.
func StayThere(t *testing.T, server *Server, visit Request) {
	go func() {
		for {
			select {
			case <-t.Context().Done():
				return
			case <-time.After(time.Second):
				_, _ = server.TrySend(Action("status", visit)) // The test may have stopped the server.
			}
		}
	}()
}

// Action turns a visit into a control request to the gate.
func Action(name string, visit Request) Request { return visit.With("Arcs-Action", name) }

// AsJSON makes a visit ask for JSON.
func AsJSON(visit Request) Request { return visit.With("Accept", "application/json") }

// longestWait is when the gate ends a wait in which nothing has happened.
const longestWait = 25 * time.Second

// StartWait sends a wait. Its result fails the test if the wait ran out, and so
// was not ended by what the test did meanwhile.
func StartWait(t *testing.T, server *Server, visit Request) (result func() Reply) {
	t.Helper()
	var reply Reply
	done := make(chan error, 1)
	go func() {
		began := time.Now()
		var err error
		if reply, err = server.TrySend(Action("wait", visit)); err == nil && time.Since(began) >= longestWait {
			err = fmt.Errorf("nothing ended the wait, which ran out with %v", reply)
		}
		done <- err
	}()
	return func() Reply {
		t.Helper()
		Check(t, <-done)
		return reply
	}
}

// JoinByWait is StartWait for a user with no place. The place that appears
// shows that the wait has begun.
func JoinByWait(t *testing.T, server *Server, visit Request) (result func() Reply) {
	t.Helper()
	result = StartWait(t, server, visit)
	Eventually(t, "the wait takes a place", func() bool {
		return ReadStanding(t, server.Expect(http.StatusOK, Action("status", visit))).Position > 0
	})
	return result
}
