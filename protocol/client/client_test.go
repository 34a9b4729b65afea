package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// script stands in for the server, where a test needs minutes or exact times.
// The tests in integration use the real one.
type script struct {
	// before runs ahead of each reply. A status other than 0 replaces it.
	before func(ctx context.Context, first call) (status int)

	mu    sync.Mutex
	calls []call
	// sizes has the number of calls in each request.
	sizes              []int
	full, grantedAgain bool
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	array := bytes.HasPrefix(body, []byte("["))
	if !array {
		body = slices.Concat([]byte("["), body, []byte("]"))
	}
	var calls []call
	if err := json.Unmarshal(body, &calls); err != nil {
		return nil, err
	}
	s.change(func() { s.calls, s.sizes = append(s.calls, calls...), append(s.sizes, len(calls)) })
	if s.before != nil {
		if status := s.before(r.Context(), calls[0]); status != 0 {
			return &http.Response{StatusCode: status, Body: http.NoBody}, nil
		}
	}
	for _, c := range calls {
		if status := map[string]int{"Bind bad": 400, "CheckIn in doubt": 503}[c.Method+" "+c.ResourceID]; status != 0 {
			return &http.Response{StatusCode: status, Body: http.NoBody}, nil
		}
	}
	var results []string
	s.change(func() {
		for _, c := range calls {
			switch {
			case c.Method == "Info":
				results = append(results, `{"Resources":[{"ResourceID":"r"}]}`)
			case c.Method == "Bind" && s.full, c.Method == "CheckIn" && c.Fence == 7 && s.grantedAgain:
				results = append(results, `{"Success":0}`)
			case c.Method == "Bind" && c.ResourceID == "past a limit":
				results = append(results, `{"Error":{"status":507}}`)
			default:
				results = append(results, `{"Success":1,"Fence":7}`)
			}
		}
	})
	reply := strings.Join(results, ",")
	if array {
		reply = "[" + reply + "]"
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(reply))}, nil
}

func (s *script) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *script) received(method string) (calls []call) {
	s.change(func() {
		calls = slices.DeleteFunc(slices.Clone(s.calls), func(c call) bool { return c.Method != method })
	})
	return calls
}

const threshold = 40 * time.Second

func (s *script) begin(t *testing.T) *Session {
	t.Helper()
	return s.beginWith(t, Config{Threshold: threshold})
}

func (s *script) beginWith(t *testing.T, config Config) *Session {
	t.Helper()
	config.URL, config.Transport = "http://arcs.test/app", s
	session, err := Begin(t.Context(), config)
	expect(t, err, nil)
	t.Cleanup(func() { session.cancel(nil) })
	return session
}

func (s *script) acquire(t *testing.T) *Lease {
	t.Helper()
	lease, err := s.begin(t).Acquire(t.Context(), "r", Options{})
	expect(t, err, nil)
	return lease
}

func expect(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestLeaseCountsFromSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		const firstCheckIn = threshold / checkInsPerThreshold
		lease := (&script{before: func(ctx context.Context, c call) int {
			if c.Method == "CheckIn" && time.Since(start) > firstCheckIn {
				return http.StatusServiceUnavailable
			}
			sleep(ctx, map[string]time.Duration{"CheckIn": 9 * time.Second}[c.Method])
			return 0
		}}).acquire(t)
		<-lease.Context().Done()
		expect(t, lease.Err(), ErrUnconfirmed)
		if got, want := time.Since(start), firstCheckIn+threshold*3/4; got != want || lease.Remaining() != threshold/4 {
			t.Errorf("ended after %v with %v left, want %v with a quarter of the threshold", got, lease.Remaining(), want)
		}
	})
}

func TestSuspensionEndsLeaseForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(script)
		lease := server.acquire(t)
		lease.confirmed.Store(&instant{time.Now(), clockWithSleep() - threshold})
		time.Sleep(2 * clockCheck)
		expect(t, context.Cause(lease.Context()), ErrUnconfirmed)
		time.Sleep(threshold)
		if binds, releases := server.received("Bind"), server.received("Release"); len(binds) != 1 || len(releases) != 1 {
			t.Errorf("got %+v and %+v, want one of each", binds, releases)
		}
	})
}

func TestAnotherGrantIsALoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(script)
		lease := server.acquire(t)
		time.Sleep(10 * threshold)
		expect(t, lease.Err(), nil)
		server.change(func() { server.grantedAgain = true })
		time.Sleep(threshold)
		expect(t, lease.Err(), ErrLost)
	})
}

func TestOnlyPassingFailuresAreRetried(t *testing.T) {
	for status, attempts := range map[int]int{307: 1, 400: 1, 401: 1, 429: 1, 507: 1, 502: 3, 503: 3} {
		synctest.Test(t, func(t *testing.T) {
			server := new(script)
			server.before = func(_ context.Context, c call) int {
				if c.Method == "Release" && len(server.received("Release")) < 3 {
					return status
				}
				return 0
			}
			err := server.acquire(t).Release(t.Context())
			releases := server.received("Release")
			unfenced := func(c call) bool { return c.Fence != 7 }
			if len(releases) != attempts || (err == nil) != (attempts > 1) || slices.ContainsFunc(releases, unfenced) {
				t.Errorf("status %d: got %v after %+v, want %d fenced attempts", status, err, releases, attempts)
			}
		})
	}
}

func TestLongWaitAlwaysHasARequestWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, server := time.Now(), &script{full: true}
		covered := start
		server.before = func(ctx context.Context, c call) int {
			if wait := time.Duration(c.Wait * float64(time.Second)); wait > 0 {
				server.change(func() {
					if wait > longestWait || covered != start && !time.Now().Before(covered) {
						t.Errorf("a wait of %v began at %v, and the last ended at %v", wait, time.Now(), covered)
					}
					covered = time.Now().Add(wait)
				})
				sleep(ctx, wait)
			}
			return 0
		}
		_, err := server.begin(t).Acquire(t.Context(), "r", Options{Wait: time.Hour})
		expect(t, err, ErrFull)
		if waited := covered.Sub(start); waited != time.Hour {
			t.Errorf("waited %v", waited)
		}
	})
}

func TestGrantWithoutReplyIsFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		server := &script{before: func(_ context.Context, c call) int {
			if c.Method == "Bind" && ctx.Err() == nil {
				cancel()
				return http.StatusBadGateway
			}
			return 0
		}}
		_, err := server.begin(t).Acquire(ctx, "r", Options{})
		expect(t, err, context.Canceled)
		synctest.Wait()
		if ends := server.received("Finish"); len(ends) != 1 || ends[0].Fence != 7 || ends[0].Outcome != Suspend {
			t.Errorf("got %+v, want one fenced suspend", ends)
		}
	})
}

func TestImportsNeitherCaddyNorTheEngine(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "-f", "{{if and .DepOnly (not .Standard)}}{{.ImportPath}}{{end}}", ".").Output()
	expect(t, err, nil)
	imports := slices.DeleteFunc(strings.Fields(string(output)), func(path string) bool {
		return path == "golang.org/x/sys/unix" || strings.HasPrefix(path, "github.com/go-json-experiment/json")
	})
	if want := []string{"github.com/cenkalti/backoff/v5"}; !slices.Equal(imports, want) {
		t.Errorf("got %q, want %q", imports, want)
	}
}
