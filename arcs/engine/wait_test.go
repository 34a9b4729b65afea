package engine_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// A client that retries, or overlaps its requests, has two Binds waiting.
func TestAGrantToTwoWaitsStandsOnlyIfOneHearsOfIt(t *testing.T) {
	const duringGrant, never = time.Second + 3*diskLatency/2, time.Hour
	for second, rivalGets := range map[time.Duration]arcs.Code{duringGrant: arcs.Success, never: arcs.Refused} {
		// The scheduler decides which of the two ends first.
		for range 50 {
			withRig(t, func(r *rig) {
				rival := aliceHolds(r)
				r.expect(arcs.Success, begin("carol", 0))
				time.AfterFunc(time.Second, func() { r.expect(arcs.Success, release("alice", "doc")) })
				var waits sync.WaitGroup
				for _, leavesAfter := range []time.Duration{duringGrant, second} {
					waits.Go(func() {
						ctx, cancel := context.WithTimeout(r.Context(), leavesAfter)
						defer cancel()
						if _, err := r.Wait(ctx, bind("carol", "doc", 1), time.Minute); (err == nil) != (leavesAfter == never) {
							r.Errorf("leaving after %v: got %v", leavesAfter, err)
						}
					})
				}
				waits.Wait()
				r.expect(rivalGets, rival)
			})
		}
	}
}
