package client

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestSessionsShareAConnectionUntilTheLastEnds(t *testing.T) {
	var opened atomic.Int32
	closed := make(chan struct{}, 16)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"Success":1}`) // The client would report a failure.
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			opened.Add(1)
		case http.StateClosed:
			closed <- struct{}{}
		}
	}
	server.Start()
	defer server.Close()
	begin := func() *Session {
		s, err := Begin(t.Context(), Config{URL: server.URL, Threshold: time.Hour})
		expect(t, err, nil)
		return s
	}

	last := begin()
	for range 3 {
		expect(t, begin().End(t.Context()), nil)
	}
	if n := opened.Load(); n != 1 {
		t.Errorf("the sessions opened %d connections", n)
	}
	expect(t, last.End(t.Context()), nil)
	for range opened.Load() {
		select {
		case <-closed:
		case <-time.After(30 * time.Second): // An idle connection would close by itself after a minute.
			t.Fatal("a connection outlasted the last session")
		}
	}
}

func TestASessionThatEndsLeavesItsArrayToTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &script{before: func(request context.Context, c call) int {
			if c.Method == "Bind" {
				if sleep(request, time.Second); request.Err() != nil {
					t.Error("the array was cancelled")
				}
			}
			return 0
		}}
		leaver, stayer, start := server.begin(t), server.begin(t), time.Now()
		wait := together(&leaver.route.others, func() {
			if _, err := leaver.Acquire(t.Context(), "r", Options{}); !errors.Is(err, ErrReleased) || time.Since(start) != 0 {
				t.Errorf("got %v after %v, want the session's end at once", err, time.Since(start))
			}
		}, acquiring(t.Context(), t, stayer, "r", Options{}, nil))
		expect(t, leaver.End(t.Context()), nil)
		wait()
		server.expectRequests(t, 1, 1, 1, 2)
	})
}
