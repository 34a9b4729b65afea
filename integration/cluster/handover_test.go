//go:build ci && unix && !race

package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// outcome has the results of the methods that these tests call.
type outcome struct {
	Success, ChunkID, Attempt, Remaining int
	Reply, State, LastSavepoint          string
	Requests                             []struct {
		RequestID        uint64
		FromUserID, Text string
	}
	err error
}

// begin sends a JSON call with these members, and does not wait for its reply.
func (n *node) begin(method, user, members string) <-chan outcome {
	request := h.Request{
		Method: http.MethodPost, Path: "/default", Header: h.Header{"Content-Type": "application/json"},
		Body: fmt.Sprintf(`{"Method":%q,"UserID":%q,%s}`, method, user, members),
	}
	if user == "" {
		request.Body = fmt.Sprintf(`{"Method":%q,%s}`, method, members)
	}
	answer := make(chan outcome, 1)
	go func() {
		var o outcome
		if reply, err := n.TrySend(request); err != nil || reply.Status != http.StatusOK {
			o.err = fmt.Errorf("%s: got %v and %w", request.Body, reply, err)
		} else {
			o.err = json.Unmarshal([]byte(reply.Body), &o)
		}
		answer <- o
	}()
	return answer
}

func expectOutcome(t *testing.T, want int, answer <-chan outcome) outcome {
	t.Helper()
	o := <-answer
	if o.err != nil || o.Success != want {
		t.Fatalf("got %+v, want %d", o, want)
	}
	return o
}

func testHandover(t *testing.T, db database) {
	f := startFleet(t, db, "")
	f[0].api.Expect(1, h.Begin("alice", ""), h.Begin("bob", ""), h.Begin("carol", ""))
	askAcrossNodes(t, f)
	claimAcrossNodes(t, f)
	loadAfterKill(t, f)
}

func askAcrossNodes(t *testing.T, f fleet) {
	polled := f[1].begin("Requests", "alice", `"Wait":100`)
	asked := f[0].begin("Ask", "bob", `"ToUserID":"alice","Text":"May I?","Wait":100`)
	requests := expectOutcome(t, 1, polled).Requests
	if len(requests) != 1 || requests[0].FromUserID != "bob" || requests[0].Text != "May I?" {
		t.Fatalf("got %+v", requests)
	}
	expectOutcome(t, 1, f[2].begin("Reply", "alice", fmt.Sprintf(`"RequestID":%d,"Text":"Go ahead"`, requests[0].RequestID)))
	if got := expectOutcome(t, 1, asked).Reply; got != "Go ahead" {
		t.Fatalf("got the reply %q", got)
	}
}

// awaitClaim returns once a Claim waits, which its user's activity shows.
func (n *node) awaitClaim(user string) <-chan outcome {
	n.t.Helper()
	activity := func() (at time.Time) {
		for _, u := range n.awaitInfo().Users {
			if u.UserID == user {
				at = u.ActivityTimestamp.Time
			}
		}
		return at
	}
	before := activity()
	time.Sleep(2 * time.Millisecond) // Timestamps count milliseconds.
	answer := n.begin("Claim", user, `"JobID":"job","Wait":100`)
	h.Eventually(n.t, "the Claim has found no chunk", func() bool { return !activity().Equal(before) })
	return answer
}

func claimAcrossNodes(t *testing.T, f fleet) {
	expectOutcome(t, 1, f[2].begin("Submit", "", `"JobID":"job","ChunkCount":1`))
	expectOutcome(t, 1, f[0].begin("Claim", "alice", `"JobID":"job"`))
	waiting := f[1].awaitClaim("bob")
	expectOutcome(t, 1, f[0].begin("Save", "alice", `"ResourceID":"job/0","State":"half"`))
	expectOutcome(t, 1, f[2].begin("Finish", "alice", `"ResourceID":"job/0","Outcome":"suspend"`))
	if got := expectOutcome(t, 1, waiting); got.State != "half" || got.Attempt != 1 {
		t.Fatalf("got %+v", got)
	}
	f.expectHolders("job/0", "bob")

	waiting = f[0].awaitClaim("carol")
	expectOutcome(t, 1, f[2].begin("Finish", "bob", `"ResourceID":"job/0","Outcome":"close"`))
	if got := expectOutcome(t, 0, waiting); got.Remaining != 0 {
		t.Fatalf("got %+v after the job's end", got)
	}
}

func loadAfterKill(t *testing.T, f fleet) {
	f[0].api.Expect(1, h.Bind("alice", "doc", ""))
	expectOutcome(t, 1, f[0].begin("Save", "alice", `"ResourceID":"doc","State":"outline","Savepoint":"first"`))
	expectOutcome(t, 1, f[0].begin("Save", "alice", `"ResourceID":"doc","State":"draft"`))
	f[0].Kill()
	f[1].api.Expect(1, h.End("alice"), h.Bind("bob", "doc", ""))
	expectOutcome(t, -1, f[2].begin("Save", "alice", `"ResourceID":"doc","State":"too late"`))
	current := expectOutcome(t, 1, f[2].begin("Load", "bob", `"ResourceID":"doc"`))
	first := expectOutcome(t, 1, f[1].begin("Load", "bob", `"ResourceID":"doc","Savepoint":"first"`))
	if current.State != "draft" || current.LastSavepoint != "first" || first.State != "outline" {
		t.Fatalf("got %+v and %+v", current, first)
	}
}
