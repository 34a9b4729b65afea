package api

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// awaitCall runs send, and returns once a call has counted as the user's activity.
func (c wireClient) awaitCall(user string, send func()) {
	c.t.Helper()
	activity := func() time.Time {
		users := c.server.API("/default").Info().Users
		return users[slices.IndexFunc(users, func(u h.User) bool { return u.UserID == user })].ActivityTimestamp.Time
	}
	before := activity()
	time.Sleep(2 * time.Millisecond) // Info's times are in milliseconds.
	go send()
	h.Eventually(c.t, user+"'s call has arrived", func() bool { return activity().After(before) })
}

// startWaiting returns once a user's call waits. The function expects its results.
func (c wireClient) startWaiting(call, user string) func(want string) {
	c.t.Helper()
	results := make(chan string, 1)
	c.awaitCall(user, func() { results <- c.try(call + "|Wait=300|UserID=" + user) })
	return func(want string) {
		c.t.Helper()
		c.compare(call, <-results, want)
	}
}

// claimedOnly starts Claim's results for the job j of one chunk.
const claimedOnly = "Success=1|Remaining=1|ChunkCount=1|ResourceID=j/0|ChunkID=0"

func TestLongPollsEndWithAnAnswerOrInTime(t *testing.T) {
	t.Parallel()
	inEachWireProtocol(t, h.APIConfig, func(_ *testing.T, _ string, c wireClient) {
		c.expect("Requests|UserID=ben|Wait=0.05", "Success=1")
		asked := c.startWaiting("Requests", "ben")
		answered := c.startWaiting("Ask|ToUserID=ben|Text=now?", "ann")
		asked("Success=1|{RequestID=1|FromUserID=ann|Text=now?}")
		c.succeed("Reply|UserID=ben|RequestID=1|Text=" + awkwardText + "\r\n\r\nsoon")
		answered("Success=1|Reply=" + awkwardText + "\r\n\r\nsoon")
		c.expect("Ask|UserID=ann|ToUserID=ben|Text=and now?|Wait=0.05", "Success=0")
		c.expect("Reply|UserID=ben|RequestID=2|Text=too late", "Success=0")

		c.succeed("Submit|JobID=j|ChunkCount=1")
		c.expect("Claim|UserID=ann|JobID=j", claimedOnly+"|Fence=1|Attempt=1")
		c.expect("Claim|UserID=ben|JobID=j|Wait=0.05", "Success=0|Remaining=1|ChunkCount=1")
		claimed := c.startWaiting("Claim|JobID=j", "ben")
		c.succeed("Save|UserID=ann|ResourceID=j/0|State=half", "Finish|UserID=ann|ResourceID=j/0|Outcome=suspend")
		claimed(claimedOnly + "|Fence=2|Attempt=1|State=half")
		over := c.startWaiting("Claim|JobID=j", "ann")
		c.succeed("Finish|UserID=ben|ResourceID=j/0|Outcome=close")
		over("Success=0|Remaining=0|ChunkCount=1")
	})
}

// startWithClaimedChunk has ann hold the only chunk of the job j, with saved state.
func startWithClaimedChunk(t *testing.T, config string) wireClient {
	t.Helper()
	c := newWireClient(t, h.Start(t, config), wireJSON)
	c.succeed("Begin|UserID=cy", "Submit|JobID=j|ChunkCount=1")
	c.expect("Claim|UserID=ann|JobID=j", claimedOnly+"|Fence=1|Attempt=1")
	c.succeed("Save|UserID=ann|ResourceID=j/0|State=half")
	return c
}

func TestLongPollsEndWhenTheHolderGoes(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]string{"End": "End|UserID=ann", "overdue": "Begin|UserID=ann|Threshold=0.2"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startWithClaimedChunk(t, h.APIConfig)
			answered, claimed := c.startWaiting("Ask|ToUserID=ann|Text=now?", "cy"), c.startWaiting("Claim|JobID=j", "ben")
			c.succeed(leave)
			claimed(claimedOnly + "|Fence=2|Attempt=2|State=half")
			answered("Success=-1")
			c.expect("Save|UserID=ann|ResourceID=j/0|State=late", "Success=-1")
		})
	}
}

func TestLongPollsEndWithTheirSessionOrJob(t *testing.T) {
	t.Parallel()
	c := startWithClaimedChunk(t, h.APIConfig)
	for _, call := range []string{"Requests", "Claim|JobID=j", "Ask|ToUserID=ann|Text=now?"} {
		ended := c.startWaiting(call, "ben")
		c.succeed("End|UserID=ben")
		ended("Success=-1")
		c.succeed("Begin|UserID=ben")
	}
	c.expect("Requests|UserID=ann", "Success=1")
	discarded := c.startWaiting("Claim|JobID=j", "ben")
	c.succeed("Discard|JobID=j")
	discarded("Success=0|Remaining=0")
}

func TestLongPollsEndWhenTheCallerLeaves(t *testing.T) {
	t.Parallel()
	for name, client := range map[string]*http.Client{"HTTP1": {Timeout: h.Patience}, "HTTP2": h.CleartextHTTP2(t)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startWithClaimedChunk(t, serverOptions(""))
			for _, call := range []string{"Requests", "Claim|JobID=j", "Ask|ToUserID=ann|Text=now?"} {
				agent := "leaves-" + call[:3]
				request, err := c.request(call+"|UserID=ben|Wait=300").With("User-Agent", agent).HTTP(c.server.URL)
				h.Check(t, err)
				ctx, cancel := context.WithCancel(t.Context())
				c.awaitCall("ben", func() {
					if response, err := client.Do(request.WithContext(ctx)); err == nil {
						response.Body.Close()
					}
				})
				cancel()
				c.server.AwaitLog("http.log.access", agent)
			}
			c.expect("Requests|UserID=ann", "Success=1|{RequestID=1|FromUserID=ben|Text=now?}")
			c.expect("Reply|UserID=ann|RequestID=1|Text=yes", "Success=0")
			c.succeed("Finish|UserID=ann|ResourceID=j/0|Outcome=suspend")
			c.expect("Claim|UserID=cy|JobID=j", claimedOnly+"|Fence=2|Attempt=1|State=half")
		})
	}
}

func TestLongPollsOutlastTimeoutsButNotExit(t *testing.T) {
	t.Parallel()
	c := startWithClaimedChunk(t, serverOptions(""))
	h.Check(t, c.server.Reload(serverOptions("timeouts {\nread_body 2s\nwrite 2s\n}")))
	calls := map[string]string{"Requests": "Success=1", "Claim|JobID=j": "Success=0|Remaining=1|ChunkCount=1", "Ask|ToUserID=ann|Text=now?": "Success=0"}
	var waits sync.WaitGroup
	for call, want := range calls {
		waits.Go(func() {
			began := time.Now()
			if got := c.try(call + "|UserID=ben|Wait=2.5"); got != want || time.Since(began) < 2500*time.Millisecond {
				t.Errorf("%s: got %q after %v, want %q", call, got, time.Since(began), want)
			}
		})
	}
	waits.Wait()

	h.Check(t, c.server.Reload(serverOptions("")))
	results := make(chan string, len(calls))
	for call := range calls {
		user := "waiter-" + call[:3]
		c.succeed("Begin|UserID=" + user)
		c.awaitCall(user, func() { results <- c.try(call + "|Wait=300|UserID=" + user) })
	}
	c.server.Stop()
	for range calls {
		if got := <-results; !strings.HasPrefix(got, "503 ") {
			t.Errorf("got %s, want 503", got)
		}
	}
}
