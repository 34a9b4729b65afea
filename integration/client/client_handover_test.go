package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/sessions"
	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

func claimChunk(t *testing.T, session *client.Session, job string) *client.Chunk {
	t.Helper()
	chunk, err := session.Claim(t.Context(), job, 0)
	h.Check(t, err)
	return chunk
}

func jobReports(t *testing.T, session *client.Session, job string) (reports []string) {
	t.Helper()
	for r, err := range session.Reports(t.Context(), job) {
		h.Check(t, err)
		reports = append(reports, fmt.Sprintf("%d|%s|%d|%s|%s|%d", r.ID, r.Status, r.Attempts, string(r.Outputs), r.Error, r.Code))
	}
	return reports
}

func expectReports(t *testing.T, session *client.Session, job string, want ...string) {
	t.Helper()
	if got := jobReports(t, session, job); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func expectSaved(t *testing.T, lease *client.Lease, savepoint string, want client.Saved) {
	t.Helper()
	if got, err := lease.Load(t.Context(), savepoint); err != nil || got != want {
		t.Fatalf("got %+v and %v, want %+v", got, err, want)
	}
}

func TestClientAsksAHolder(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	ctx := t.Context()
	ada, ben := sessions.Begin(t, server.Addr, "ada", 0), sessions.Begin(t, server.Addr, "ben", 0)
	sessions.Acquire(t, ada, "doc", client.Options{})
	if holders, err := ben.Holders(ctx, "doc"); err != nil || !slices.Equal(holders, []string{"ada"}) {
		t.Fatalf("got %q and %v", holders, err)
	}
	_, err := ben.Ask(ctx, "nobody", "Hello?", 0)
	expectCause(t, err, client.ErrNoUser)

	answer := func(question string, wantHeard bool) {
		t.Helper()
		requests, err := ada.Requests(ctx, h.Patience)
		if err != nil || len(requests) != 1 || requests[0].From != "ben" || requests[0].Text != question {
			t.Fatalf("got %+v and %v", requests, err)
		}
		if heard, err := ada.Reply(ctx, requests[0].ID, " <yes>\n"); err != nil || heard != wantHeard {
			t.Fatalf("got %v and %v, want %v", heard, err, wantHeard)
		}
	}
	_, err = ben.Ask(ctx, "ada", "Soon?", 50*time.Millisecond)
	expectCause(t, err, client.ErrNoReply)
	answer("Soon?", false)

	replies := make(chan string)
	go func() { replies <- fmt.Sprint(ben.Ask(ctx, "ada", "Now?\n", h.Patience)) }()
	answer("Now?\n", true)
	if got, want := <-replies, fmt.Sprint(" <yes>\n", nil); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
	if requests, err := ada.Requests(ctx, 50*time.Millisecond); err != nil || len(requests) > 0 {
		t.Fatalf("got %+v and %v", requests, err)
	}

	admin.Run("end", "ben")
	_, err = ben.Ask(ctx, "ada", "Still?", 0)
	expectCause(t, err, client.ErrLost)
}

func TestClientSavesState(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	ctx := t.Context()
	// Their check-ins are too rare to be what notices a loss.
	ada, ben := sessions.Begin(t, server.Addr, "ada", time.Hour), sessions.Begin(t, server.Addr, "ben", time.Hour)
	large := strings.Repeat("<", 256<<10)
	lease := sessions.Acquire(t, ada, "doc", client.Options{})
	h.Check(t, errors.Join(lease.Save(ctx, large, "first"), lease.Save(ctx, " later\r\n", "")))
	expectSaved(t, lease, "", client.Saved{State: " later\r\n", LastSavepoint: "first"})
	expectCause(t, lease.Save(ctx, "\xff", ""), client.ErrConfig)
	expectCause(t, lease.Finish(ctx, client.Ending{Outcome: client.Close, Outputs: []byte("{")}), client.ErrConfig)
	h.ExpectError(t, lease.Finish(ctx, client.Ending{Outcome: client.Close, Error: "why"}), "400")
	h.Check(t, lease.Finish(lease.Context(), client.Ending{Outcome: client.Reset, Savepoint: "first"}))
	expectCause(t, lease.Err(), client.ErrReleased)
	expectCause(t, lease.Save(ctx, "late", ""), client.ErrReleased)
	h.Check(t, lease.Release(ctx))

	two := client.Options{Capacity: new(2)}
	lease, rival := sessions.Acquire(t, ada, "doc", two), sessions.Acquire(t, ben, "doc", two)
	expectCause(t, lease.Save(ctx, "mine", ""), client.ErrShared)
	expectCause(t, lease.Finish(ctx, client.Ending{Outcome: client.Close}), client.ErrShared)
	h.Check(t, lease.Err())

	admin.Run("release", "ada", "doc")
	expectCause(t, lease.Save(ctx, "mine", ""), client.ErrLost)
	expectCause(t, context.Cause(lease.Context()), client.ErrLost)
	expectSaved(t, rival, "", client.Saved{State: large, LastSavepoint: "first"})
	admin.Run("end", "ben")
	expectCause(t, rival.Finish(ctx, client.Ending{Outcome: client.Close}), client.ErrLost)
	h.Check(t, lease.Release(ctx))
	expectSaved(t, sessions.Acquire(t, ada, "doc", two), "first", client.Saved{State: large, LastSavepoint: "first"})
}

func TestClientWorksThroughAJob(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	ctx := t.Context()
	ada, ben := sessions.Begin(t, server.Addr, "ada", 0), sessions.Begin(t, server.Addr, "ben", 0)
	description := client.Description{Location: "a.dat", Size: 1 << 40, StartTime: "0", EndTime: "9", Source: "probe"}
	job := client.Job{ID: "job", ChunkCount: 2, Experiment: "trial", Chunks: []client.Description{description}, Requires: []string{"sum"}, Attempts: 2}
	_, err := ada.Claim(ctx, "job", h.Patience)
	expectCause(t, err, client.ErrNoJob)
	h.Check(t, errors.Join(ada.Submit(ctx, job), ben.Submit(ctx, job)))
	expectCause(t, ada.Submit(ctx, client.Job{ID: "job", ChunkCount: 3}), client.ErrJobDiffers)

	first, second := claimChunk(t, ada, "job"), claimChunk(t, ada, " job ")
	if want := (client.Chunk{Lease: first.Lease, Job: "job", Experiment: "trial", ChunkCount: 2, Attempt: 1, Description: description}); *first != want || second.ID != 1 {
		t.Fatalf("got %+v and %+v", first, second)
	}
	_, err = ben.Claim(ctx, "job", 50*time.Millisecond)
	expectCause(t, err, client.ErrFull)
	if got, err := ben.Progress(ctx, "job"); err != nil || got != (client.Progress{ChunkCount: 2, Running: 2}) || got.Done() {
		t.Fatalf("got %+v and %v", got, err)
	}

	// A session that is granted a chunk anew learns that its older lease is gone.
	admin.Run("release", "ada", "job/1")
	stop := context.AfterFunc(second.Context(), func() { _ = second.Release(ctx) })
	defer stop()
	again := claimChunk(t, ada, "job")
	expectCause(t, second.Finish(ctx, client.Ending{Outcome: client.Fail}), client.ErrLost)
	err = again.Finish(ctx, client.Ending{Outcome: client.Close})
	expectCause(t, err, client.ErrIncomplete)
	h.ExpectError(t, err, `"sum"`)
	h.Check(t, claimChunk(t, ben, "job").Finish(ctx, client.Ending{Outcome: client.Fail, Error: "no disk", Code: 28}))

	h.Check(t, first.Save(ctx, "half", "mark"))
	time.AfterFunc(50*time.Millisecond, func() { _ = first.Release(ctx) })
	resumed, err := ben.Claim(ctx, "job", h.Patience)
	if err != nil || resumed.Attempt != 2 || resumed.Saved != (client.Saved{State: "half", LastSavepoint: "mark"}) {
		t.Fatalf("got %+v and %v", resumed, err)
	}
	h.Check(t, resumed.Finish(ctx, client.Ending{Outcome: client.Close, Outputs: json.RawMessage(`{"sum": 7}`)}))
	_, err = ada.Claim(ctx, "job", h.Patience)
	expectCause(t, err, client.ErrJobDone)
	expectReports(t, ada, "job", `0|closed|2|{"sum":7}||0`, "1|failed|2||no disk|28")

	h.Check(t, ada.Discard(ctx, "job"))
	expectCause(t, ada.Discard(ctx, "job"), client.ErrNoJob)
	_, err = ada.Progress(ctx, "job")
	expectCause(t, err, client.ErrNoJob)
}

func TestClientPagesThroughReports(t *testing.T) {
	t.Parallel()
	const chunks = 1200
	server, api := h.StartSite(t, "")
	session := sessions.Begin(t, server.Addr, "ada", 0)
	h.Check(t, session.Submit(t.Context(), client.Job{ID: "job", ChunkCount: chunks}))
	api.Expect(1, h.Begin("ben", ""))
	var calls, want []string
	for n := range chunks {
		calls = append(calls, `{"Method":"Claim","UserID":"ben","JobID":"job"}`,
			fmt.Sprintf(`{"Method":"Finish","UserID":"ben","ResourceID":"job/%d","Outcome":"close"}`, n))
		want = append(want, fmt.Sprint(n, "|closed|1|||0"))
	}
	for array := range slices.Chunk(calls, 1000) {
		server.Expect(http.StatusOK, h.Request{
			Method: http.MethodPost, Path: "/default", Header: h.Header{"Content-Type": "application/json"}, Body: "[" + strings.Join(array, ",") + "]",
		})
	}
	expectReports(t, session, "job", want...)
}
