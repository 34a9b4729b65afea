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

func init() { caddy.RegisterModule(stopwatch{}) }

// stopwatch times another handler, with no network and nothing behind it. With
// no handler it times the making of the requests, for the caller to subtract.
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
	var passed atomic.Int64
	var workers sync.WaitGroup
	runtime.ReadMemStats(&before)
	start := time.Now()
	for core := range t.Cores {
		share := users[core*t.Users/t.Cores : (core+1)*t.Users/t.Cores]
		workers.Go(func() { passed.Add(s.repeat(r, share, t.Calls/t.Cores)) })
	}
	workers.Wait()
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	return json.NewEncoder(w).Encode(timing{elapsed.Seconds(), after.Mallocs - before.Mallocs, passed.Load()})
}

// repeat makes each request afresh, as the server would, since a handler may
// leave state in one. It returns how many got through.
func (s *stopwatch) repeat(outer *http.Request, users []http.Header, calls int) (passed int64) {
	next := caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error {
		passed++
		return nil
	})
	connection := context.WithoutCancel(outer.Context())
	server := connection.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	w := httptest.NewRecorder()
	for call := range calls {
		ctx, cancel := context.WithCancel(connection)
		r := outer.WithContext(ctx)
		r.Method, r.Header, r.Body, r.ContentLength = http.MethodGet, users[call%len(users)], http.NoBody, 0
		r = caddyhttp.PrepareRequest(r, caddy.NewReplacer(), w, server)
		if s.handler == nil {
			passed++
		} else {
			_ = s.handler.ServeHTTP(w, r, next) // A refusal shows in the count.
		}
		cancel()
	}
	return passed
}
