package client

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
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

// forgetfulNetwork can drop all its connections without telling their ends, as a NAT does when it restarts.
type forgetfulNetwork struct {
	server   *script
	restarts atomic.Int32
}

func (n *forgetfulNetwork) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	dialledAfter := n.restarts.Load()
	go func() {
		defer far.Close()
		for requests := bufio.NewReader(far); ; {
			request, err := http.ReadRequest(requests)
			if err != nil || n.restarts.Load() != dialledAfter {
				_, _ = io.Copy(io.Discard, requests) // It ends when the client hangs up.
				return
			}
			reply, err := n.server.RoundTrip(request)
			if err != nil {
				return
			}
			reply.ProtoMajor, reply.ProtoMinor, reply.TransferEncoding = 1, 1, []string{"chunked"}
			_ = reply.Write(far) // The next read meets any failure.
			reply.Body.Close()
		}
	}()
	return near, nil
}

func TestALeaseOutlastsTheSilentLossOfManyIdleConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := &forgetfulNetwork{server: &script{before: func(request context.Context, c call) int {
			if c.Method == "Info" {
				sleep(request, time.Second)
			}
			return 0
		}}}
		transport := &http.Transport{DialContext: network.dial, MaxIdleConnsPerHost: idleConnections}
		config := Config{URL: "http://arcs.test/app", Threshold: threshold, Transport: transport}
		holder, err := Begin(t.Context(), config)
		expect(t, err, nil)
		defer holder.cancel(nil)
		lease, err := holder.Acquire(t.Context(), "r", Options{})
		expect(t, err, nil)

		// These calls go alone, so each leaves a connection behind.
		other, err := Begin(t.Context(), config)
		expect(t, err, nil)
		var calls sync.WaitGroup
		for range 10 {
			calls.Go(func() {
				if _, err := other.Holders(t.Context(), "r"); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		expect(t, other.End(t.Context()), nil)

		network.restarts.Add(1)
		time.Sleep(2 * threshold)
		expect(t, lease.Err(), nil)
	})
}
