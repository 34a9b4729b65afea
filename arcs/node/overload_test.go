package node_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func TestWaitsAreBounded(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Begin("ann", 0))
		ctx, leave := context.WithCancel(r.Context())
		var waiting sync.WaitGroup
		for range 20_000 {
			waiting.Go(func() {
				if _, err := r.Calls.Wait(ctx, arcs.Command{Op: arcs.Requests, Application: nodetest.App, User: "ann"}, time.Minute); !errors.Is(err, context.Canceled) {
					r.Errorf("a wait within the limit gave %v", err)
				}
			})
		}
		synctest.Wait()
		if _, err := r.Calls.Wait(ctx, nodetest.Bind("ann", "doc", 1), time.Minute); !errors.Is(err, engine.ErrBusy) {
			r.Errorf("one wait too many gave %v", err)
		}
		r.Expect(rules.Refused, nodetest.Release("ann", "doc"))
		leave()
		waiting.Wait()
		if result, err := r.Calls.Wait(r.Context(), nodetest.Bind("ann", "doc", 1), time.Minute); result.Code != rules.Success {
			r.Errorf("once they have left: %+v, %v", result, err)
		}
	})
}

func TestABacklogRefusesAllButCheckIns(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Begin("ann", 0))
		r.Stop()
		r.Latency = time.Second
		r.Start()
		large := arcs.Call{Command: nodetest.Bind("ann", "doc", 1)}
		large.Data = strings.Repeat("d", 400<<10)
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() {
				if _, err := r.Calls.Run(r.Context(), []arcs.Call{large}); err != nil {
					r.Errorf("a call that was accepted gave %v", err)
				}
			})
		}
		time.Sleep(5 * time.Second)
		r.ExpectError(engine.ErrBusy, nodetest.Begin("ben", 0))
		r.Expect(rules.Success, nodetest.CheckIn("ann"))
		callers.Wait()
		r.Expect(rules.NoSuchUser, nodetest.CheckIn("ben"))
		r.Expect(rules.Success, nodetest.Begin("ben", 0))
	})
}

func TestAFloodOfRefusalsStarvesNoCall(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Stop()
		r.Latency = 100 * time.Millisecond
		r.Start()
		r.Expect(rules.Success, nodetest.Enter("holder"))
		for n := range 10_000 {
			r.Expect(rules.Refused, nodetest.Enter(strings.Repeat("v", 1000)+strconv.Itoa(n)))
		}
		before := r.Appends.Load()
		r.Expect(rules.Success, nodetest.Begin("ann", 0))
		if batches := r.Appends.Load() - before; batches > 3 {
			r.Errorf("the call waited for %d batches", batches)
		}
	})
}

func TestAFloodOfRefusalsLeavesRoomForTheLargestSubmit(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Stop()
		r.Latency = 100 * time.Millisecond
		r.Start()
		r.Expect(rules.Success, nodetest.Enter("holder"))
		var flood sync.WaitGroup
		defer flood.Wait()
		flood.Go(func() {
			for n := range 10_000 {
				time.Sleep(time.Millisecond / 2)
				_, _ = r.Try(nodetest.Enter(strings.Repeat("v", 1000) + strconv.Itoa(n)))
			}
		})
		time.Sleep(time.Second)
		chunk := work.Description{Location: strings.Repeat("l", 1000)}
		terms := work.Spec{ChunkCount: 1000, Chunks: slices.Repeat([]work.Description{chunk}, work.MaxDescriptionsBytes/chunk.Bytes())}
		before := r.Appends.Load()
		r.Expect(rules.Success, arcs.Command{Op: arcs.Submit, Application: nodetest.App, Work: &work.Args{Job: "job", Spec: &terms}})
		if batches := r.Appends.Load() - before; batches > 3 {
			r.Errorf("the call waited for %d batches", batches)
		}
	})
}
