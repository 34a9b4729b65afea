package engine_test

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
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

func TestWaitsAreBounded(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, begin("ann", 0))
		ctx, leave := context.WithCancel(r.Context())
		var waiting sync.WaitGroup
		for range 20_000 {
			waiting.Go(func() {
				if _, err := r.Wait(ctx, arcs.Command{Op: arcs.Requests, Application: app, User: "ann"}, time.Minute); !errors.Is(err, context.Canceled) {
					r.Errorf("a wait within the limit gave %v", err)
				}
			})
		}
		synctest.Wait()
		if _, err := r.Wait(ctx, bind("ann", "doc", 1), time.Minute); !errors.Is(err, engine.ErrBusy) {
			r.Errorf("one wait too many gave %v", err)
		}
		r.expect(arcs.Refused, release("ann", "doc"))
		leave()
		waiting.Wait()
		if result, err := r.Wait(r.Context(), bind("ann", "doc", 1), time.Minute); result.Code != arcs.Success {
			r.Errorf("once they have left: %+v, %v", result, err)
		}
	})
}

func TestABacklogRefusesAllButCheckIns(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, begin("ann", 0))
		r.stop()
		r.latency = time.Second
		r.start()
		large := arcs.Call{Command: bind("ann", "doc", 1)}
		large.Data = strings.Repeat("d", 400<<10)
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() {
				if _, err := r.Engine.Run(r.Context(), []arcs.Call{large}); err != nil {
					r.Errorf("a call that was accepted gave %v", err)
				}
			})
		}
		time.Sleep(5 * time.Second)
		r.expectError(engine.ErrBusy, begin("ben", 0))
		r.expect(arcs.Success, checkIn("ann"))
		callers.Wait()
		r.expect(arcs.NoSuchUser, checkIn("ben"))
		r.expect(arcs.Success, begin("ben", 0))
	})
}

func TestAFloodOfRefusalsStarvesNoCall(t *testing.T) {
	withRig(t, func(r *rig) {
		r.stop()
		r.latency = 100 * time.Millisecond
		r.start()
		r.expect(arcs.Success, enter("holder"))
		for n := range 10_000 {
			r.expect(arcs.Refused, enter(strings.Repeat("v", 1000)+strconv.Itoa(n)))
		}
		before := r.appends.Load()
		r.expect(arcs.Success, begin("ann", 0))
		if batches := r.appends.Load() - before; batches > 3 {
			r.Errorf("the call waited for %d batches", batches)
		}
	})
}

func TestAFloodOfRefusalsLeavesRoomForTheLargestSubmit(t *testing.T) {
	withRig(t, func(r *rig) {
		r.stop()
		r.latency = 100 * time.Millisecond
		r.start()
		r.expect(arcs.Success, enter("holder"))
		var flood sync.WaitGroup
		defer flood.Wait()
		flood.Go(func() {
			for n := range 10_000 {
				time.Sleep(time.Millisecond / 2)
				_, _ = r.try(enter(strings.Repeat("v", 1000) + strconv.Itoa(n)))
			}
		})
		time.Sleep(time.Second)
		chunk := work.Description{Location: strings.Repeat("l", 1000)}
		terms := work.Terms{ChunkCount: 1000, Chunks: slices.Repeat([]work.Description{chunk}, work.MaxDescriptionsBytes/chunk.Bytes())}
		before := r.appends.Load()
		r.expect(arcs.Success, arcs.Command{Op: arcs.Submit, Application: app, Work: &work.Request{Job: "job", Terms: &terms}})
		if batches := r.appends.Load() - before; batches > 3 {
			r.Errorf("the call waited for %d batches", batches)
		}
	})
}
