package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// together starts the calls so that all are ready at the same moment. The first leads the batch.
// It returns a function that waits for them.
func together(b *batcher, calls ...func()) (wait func()) {
	previous := new(batch)
	previous.inside.Add(1)
	b.answered.Store(previous)
	b.callers.Add(1)
	defer b.callers.Add(-1)
	var callers sync.WaitGroup
	for _, makeCall := range calls {
		callers.Go(makeCall)
		synctest.Wait()
	}
	previous.inside.Done()
	synctest.Wait()
	return callers.Wait
}

// acquiring returns a call for together, which must end with this error.
func acquiring(ctx context.Context, t *testing.T, s *Session, resource string, options Options, want error) func() {
	return func() {
		if _, err := s.Acquire(ctx, resource, options); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", resource, err, want)
		}
	}
}

// expectRequests checks the sizes of the requests since it was last called, in any order.
func (s *script) expectRequests(t *testing.T, want ...int) {
	t.Helper()
	s.change(func() {
		if slices.Sort(s.sizes); !slices.Equal(s.sizes, want) {
			t.Errorf("the requests had %v calls, want %v", s.sizes, want)
		}
		s.sizes = nil
	})
}

func TestReadyCallsOfSeveralSessionsShareARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, server, start := t.Context(), new(script), time.Now()
		ann, ben := server.begin(t), server.begin(t)
		keyed := server.beginWith(t, Config{Key: "another", Threshold: threshold})
		server.expectRequests(t, 1, 1, 1)
		calls := []func(){
			acquiring(ctx, t, keyed, "r", Options{}, nil),
			acquiring(ctx, t, ann, "large", Options{Data: strings.Repeat("x", largestSharedCall)}, nil),
		}
		for i := range fullArrayCalls + 2 {
			calls = append(calls, acquiring(ctx, t, []*Session{ann, ben}[i%2], fmt.Sprint(i), Options{}, nil))
		}
		together(&ann.route.others, calls...)()
		server.expectRequests(t, 1, 1, 2, fullArrayCalls)
		if waited := time.Since(start); waited != 0 {
			t.Errorf("the calls waited %v", waited)
		}
	})
}

func TestAnotherCallsFailureIsNotShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(script)
		s := server.begin(t)
		for resource, want := range map[string]int{"bad": http.StatusBadRequest, "past a limit": http.StatusInsufficientStorage} {
			together(&s.route.others, acquiring(t.Context(), t, s, "beside "+resource, Options{}, nil), func() {
				_, err := s.Acquire(t.Context(), resource, Options{})
				if status, ok := errors.AsType[*StatusError](err); !ok || status.Status != want {
					t.Errorf("got %v, want status %d", err, want)
				}
			})()
		}
	})
}

func TestACancelledCallIsUndoneAfterItsArray(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		server := &script{before: func(request context.Context, c call) int {
			if c.Method == "Bind" && ctx.Err() == nil {
				if sleep(request, time.Second); request.Err() != nil {
					t.Error("the array was cancelled")
				}
			}
			return 0
		}}
		leaver, stayer := server.begin(t), server.begin(t)
		wait := together(&leaver.route.others,
			acquiring(ctx, t, leaver, "r", Options{}, context.Canceled), acquiring(t.Context(), t, stayer, "r", Options{}, nil))
		cancel()
		synctest.Wait()
		if looks := server.received("Info"); len(looks) > 0 {
			t.Errorf("%+v could overtake the Bind", looks)
		}
		wait()
		synctest.Wait()
		if ends := server.received("Finish"); len(ends) != 1 {
			t.Errorf("got %+v, want one grant given back", ends)
		}
	})
}

// A Bind that arrived after its caller had tried again and released would take a seat that nobody frees.
func TestNoCallIsDeliveredAfterItsCallersTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		server := &script{before: func(request context.Context, c call) int {
			if c.ResourceID == "delayed" && time.Since(start) == 0 {
				if sleep(request, time.Minute); request.Err() == nil {
					t.Error("the request went on after its caller had tried again")
				}
				return http.StatusBadGateway
			}
			return 0
		}}
		hasty, patient := server.begin(t), server.beginWith(t, Config{Threshold: time.Hour})
		wait := together(&hasty.route.others, acquiring(t.Context(), t, hasty, "delayed", Options{}, nil),
			acquiring(t.Context(), t, hasty, "beside it", Options{}, nil), acquiring(t.Context(), t, patient, "r", Options{}, nil))
		acquiring(t.Context(), t, hasty, "later", Options{}, nil)()
		if waited := time.Since(start); waited != 0 {
			t.Errorf("a later call waited %v for the array", waited)
		}
		time.Sleep(hasty.config.attemptTimeout() + time.Second)
		if held := hasty.standingLeases(); len(held) != 3 {
			t.Error("the hasty session has not tried again")
		}
		wait()
		if binds := server.received("Bind"); len(binds) != 6 {
			t.Errorf("got %+v, want only the array's two Binds repeated", binds)
		}
	})
}

func TestALeaseThatCannotBeConfirmedSparesTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(script).begin(t)
		leases := map[string]*Lease{}
		for _, resource := range []string{"a", "in doubt", "z"} {
			lease, err := s.Acquire(t.Context(), resource, Options{})
			expect(t, err, nil)
			leases[resource] = lease
		}
		time.Sleep(2 * threshold)
		expect(t, leases["in doubt"].Err(), ErrUnconfirmed)
		expect(t, errors.Join(leases["a"].Err(), leases["z"].Err()), nil)
	})
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestRoutesEndWithTheirSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(script)
		for _, transport := range []http.RoundTripper{server, server, transportFunc(server.RoundTrip)} {
			s, err := Begin(t.Context(), Config{URL: "http://arcs.test/app", Transport: transport})
			expect(t, err, nil)
			expect(t, s.End(t.Context()), nil)
		}
		synctest.Wait()
		if len(routes.all) != 0 {
			t.Errorf("%d routes are left", len(routes.all))
		}
	})
}
