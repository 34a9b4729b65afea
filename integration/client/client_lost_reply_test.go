package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/sessions"
	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

// lossyNetwork loses the next call of a method, or its reply.
type lossyNetwork struct {
	t    *testing.T
	next atomic.Pointer[lostCall]
}

type lostCall struct {
	method string
	// instead runs before the caller gets an error. deliver takes the call to the server.
	instead func(deliver func())
}

func (n *lossyNetwork) lose(method string, instead func(deliver func())) {
	n.next.Store(&lostCall{method, instead})
	n.t.Cleanup(func() {
		if n.next.Load() != nil {
			n.t.Errorf("no %s was lost", method)
		}
	})
}

func (n *lossyNetwork) loseReply(method string) { n.lose(method, func(deliver func()) { deliver() }) }

func (n *lossyNetwork) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Body = io.NopCloser(bytes.NewReader(body))
	loss := n.next.Load()
	if loss == nil || !bytes.HasPrefix(body, []byte(`{"Method":"`+loss.method+`"`)) || !n.next.CompareAndSwap(loss, nil) {
		return http.DefaultTransport.RoundTrip(request)
	}
	loss.instead(func() {
		response, err := http.DefaultTransport.RoundTrip(request.WithContext(n.t.Context()))
		h.Check(n.t, err)
		response.Body.Close()
	})
	return nil, errors.New("the connection broke")
}

// lossyJob is a job with the test's name, and a session of that name on a lossy network.
type lossyJob struct {
	*lossyNetwork
	name    string
	session *client.Session
	api     h.API
	admin   cli.Operator
}

func TestClientAfterALostReply(t *testing.T) {
	t.Parallel()
	server := h.Start(t, cli.ManagedSite(""))
	for name, test := range map[string]func(*testing.T, lossyJob){
		"claim": lostClaimIsTakenUp, "cancelled": cancelledClaimIsGivenBack, "late": lateClaimIsGivenBack,
		"finish": lostFinishIsRecognised, "loss": lostFinishHidesNoLoss, "others": lostRepliesOfOtherCalls,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			network := &lossyNetwork{t: t}
			// Only these two wait for a check-in.
			threshold := h.Patience
			if name == "cancelled" || name == "late" {
				threshold = 15 * time.Second
			}
			session, err := client.Begin(t.Context(), client.Config{URL: server.URL + "/default", User: name, Threshold: threshold, Transport: network})
			h.Check(t, err)
			t.Cleanup(func() { _ = session.End(t.Context()) })
			h.Check(t, session.Submit(t.Context(), client.Job{ID: name, ChunkCount: 2, Requires: []string{"sum"}, Attempts: 4}))
			test(t, lossyJob{network, name, session, server.API("/default"), cli.NewOperator(t, server)})
		})
	}
}

func (j lossyJob) awaitFree(chunk string) {
	j.t.Helper()
	h.Eventually(j.t, "the chunk is free", func() bool { return j.api.Info().Holders(j.name+chunk) == nil })
	expectReports(j.t, j.session, j.name)
}

func lostClaimIsTakenUp(t *testing.T, j lossyJob) {
	j.loseReply("Claim")
	if chunk := claimChunk(t, j.session, j.name); chunk.ID != 0 || chunk.Attempt != 1 {
		t.Fatalf("got %+v", chunk)
	}
	h.ExpectHolders(t, j.api.Info(), j.name+"/1")
}

func cancelledClaimIsGivenBack(t *testing.T, j lossyJob) {
	ctx, cancel := context.WithCancel(t.Context())
	j.lose("Claim", func(deliver func()) {
		deliver()
		h.ExpectHolders(t, j.api.Info(), j.name+"/0", j.name)
		cancel()
	})
	_, err := j.session.Claim(ctx, j.name, 0)
	expectCause(t, err, context.Canceled)
	j.awaitFree("/0")
}

func lateClaimIsGivenBack(t *testing.T, j lossyJob) {
	var deliverLate func()
	j.lose("Claim", func(deliver func()) { deliverLate = deliver })
	chunk := claimChunk(t, j.session, j.name)
	deliverLate()
	j.awaitFree("/1")
	h.Check(t, chunk.Save(t.Context(), "still mine", ""))
}

var closeWithSum = client.Ending{Outcome: client.Close, Outputs: json.RawMessage(`{ "sum": "<1>" }`)}

func lostFinishIsRecognised(t *testing.T, j lossyJob) {
	for _, c := range []struct {
		ending client.Ending
		want   error
	}{
		{client.Ending{Outcome: client.Suspend}, nil},
		{client.Ending{Outcome: client.Undo}, client.ErrInDoubt},
		{client.Ending{Outcome: client.Fail, Error: "no disk", Code: 28}, nil},
		{client.Ending{Outcome: client.Close}, client.ErrIncomplete},
		{closeWithSum, nil},
	} {
		chunk := claimChunk(t, j.session, j.name)
		j.loseReply("Finish")
		expectCause(t, chunk.Finish(chunk.Context(), c.ending), c.want)
		expectCause(t, chunk.Err(), client.ErrReleased)
	}
	expectReports(t, j.session, j.name, `0|closed|3|{"sum":"<1>"}||0`)

	// The end of the session does not make it a loss.
	chunk := claimChunk(t, j.session, j.name)
	j.lose("Finish", func(deliver func()) {
		deliver()
		j.admin.Run("end", j.name)
	})
	h.Check(t, chunk.Finish(t.Context(), closeWithSum))
}

func lostFinishHidesNoLoss(t *testing.T, j lossyJob) {
	chunk := claimChunk(t, j.session, j.name)
	j.lose("Finish", func(func()) { j.admin.Run("release", j.name, j.name+"/0") })
	expectCause(t, chunk.Finish(t.Context(), closeWithSum), client.ErrLost)
	h.Check(t, chunk.Release(t.Context()))

	// An operator's release uses no attempt, so a rival closes the same one.
	rival := sessions.Begin(t, j.admin.Server.Addr, "", 0)
	chunk = claimChunk(t, j.session, j.name)
	j.lose("Finish", func(func()) {
		j.admin.Run("release", j.name, j.name+"/0")
		h.Check(t, claimChunk(t, rival, j.name).Finish(t.Context(), client.Ending{Outcome: client.Close, Outputs: json.RawMessage(`{"sum":2}`)}))
	})
	expectCause(t, chunk.Finish(t.Context(), closeWithSum), client.ErrLost)
}

func lostRepliesOfOtherCalls(t *testing.T, j lossyJob) {
	ctx := t.Context()
	j.loseReply("Discard")
	h.Check(t, j.session.Discard(ctx, j.name))

	lease := sessions.Acquire(t, j.session, "doc", client.Options{})
	j.loseReply("Finish")
	expectCause(t, lease.Finish(ctx, client.Ending{Outcome: client.Close}), client.ErrInDoubt)

	_, err := sessions.Begin(t, j.admin.Server.Addr, "", 0).Ask(ctx, j.name, "May I?", 0)
	expectCause(t, err, client.ErrNoReply)
	requests, err := j.session.Requests(ctx, 0)
	h.Check(t, err)
	j.loseReply("Reply")
	_, err = j.session.Reply(ctx, requests[0].ID, "Yes")
	expectCause(t, err, client.ErrInDoubt)
}
