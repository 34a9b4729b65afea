package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// batchSize requests are made, untimed, and then served. So few stay in the cache.
const batchSize = 100

func init() { caddy.RegisterModule(stopwatch{}) }

// stopwatch times another handler, with no network and nothing behind it. With
// no handler it measures itself, for the caller to subtract.
type stopwatch struct {
	HandlerRaw json.RawMessage `json:"of,omitempty" caddy:"namespace=http.handlers inline_key=handler"`

	handler caddyhttp.MiddlewareHandler
}

// trial is a request's body, and timing its reply.
type (
	trial  struct{ Cores, Users, Calls int }
	timing struct {
		Seconds     float64
		Allocations uint64
		Passed      int64
	}
)

func (stopwatch) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.stopwatch", New: func() caddy.Module { return new(stopwatch) }}
}

func (s *stopwatch) Provision(ctx caddy.Context) error {
	if s.HandlerRaw == nil {
		return nil
	}
	module, err := ctx.LoadModule(s, "HandlerRaw")
	s.handler, _ = module.(caddyhttp.MiddlewareHandler)
	return err
}

func (s *stopwatch) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	var t trial
	if err := json.NewDecoder(r.Body).Decode(&t); err != nil {
		return caddyhttp.Error(http.StatusBadRequest, err)
	}
	users := make([]http.Header, t.Users)
	for i := range users {
		users[i] = http.Header{"X-User": {fmt.Sprintf("user-%07d", i)}}
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(t.Cores))

	var before, after runtime.MemStats
	var passed, nanoseconds, ready atomic.Int64
	var workers sync.WaitGroup
	runtime.ReadMemStats(&before)
	for core := range t.Cores {
		workers.Go(func() {
			own, calls := users[core*t.Users/t.Cores:(core+1)*t.Users/t.Cores], t.Calls/t.Cores
			for first := 0; first < calls; first += batchSize {
				requests, cancel := newRequests(r, own, first, min(batchSize, calls-first))
				// The cores start together, or they would never contend.
				for ready.Add(1); ready.Load() < int64((first/batchSize+1)*t.Cores); {
					runtime.Gosched()
				}
				start := time.Now()
				through := s.serveAll(requests)
				nanoseconds.Add(int64(time.Since(start)))
				passed.Add(through)
				cancel()
			}
		})
	}
	workers.Wait()
	runtime.ReadMemStats(&after)
	elapsed := time.Duration(nanoseconds.Load() / int64(t.Cores))
	return json.NewEncoder(w).Encode(timing{elapsed.Seconds(), after.Mallocs - before.Mallocs, passed.Load()})
}

// newRequests makes each afresh, as the server would, since a handler may leave
// state in one.
func newRequests(outer *http.Request, users []http.Header, first, n int) (requests []*http.Request, cancelAll func()) {
	connection, cancelAll := context.WithCancel(context.WithoutCancel(outer.Context()))
	server := connection.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	w := httptest.NewRecorder()
	for i := range n {
		ctx, cancel := context.WithCancel(connection)
		_ = cancel // cancelAll does it.
		r := outer.WithContext(ctx)
		r.Method, r.Header, r.Body, r.ContentLength = http.MethodGet, users[(first+i)%len(users)], http.NoBody, 0
		requests = append(requests, caddyhttp.PrepareRequest(r, caddy.NewReplacer(), w, server))
	}
	return requests, cancelAll
}

// serveAll returns how many requests got through.
func (s *stopwatch) serveAll(requests []*http.Request) (passed int64) {
	next := caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error {
		passed++
		return nil
	})
	w := httptest.NewRecorder()
	for _, r := range requests {
		if s.handler == nil {
			passed++
		} else {
			_ = s.handler.ServeHTTP(w, r, next) // A refusal shows in the count.
		}
	}
	return passed
}
