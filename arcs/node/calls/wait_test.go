package calls_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

// A client that retries, or overlaps its requests, has two Binds waiting.
func TestAGrantToTwoWaitsStandsOnlyIfOneHearsOfIt(t *testing.T) {
	const duringGrant, never = time.Second + 3*nodetest.DiskLatency/2, time.Hour
	for second, rivalGets := range map[time.Duration]rules.Code{duringGrant: rules.Success, never: rules.Refused} {
		// The scheduler decides which of the two ends first.
		for range 50 {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				rival := nodetest.AliceHolds(r)
				r.Expect(rules.Success, nodetest.Begin("carol", 0))
				time.AfterFunc(time.Second, func() { r.Expect(rules.Success, nodetest.Release("alice", "doc")) })
				var waits sync.WaitGroup
				for _, leavesAfter := range []time.Duration{duringGrant, second} {
					waits.Go(func() {
						ctx, cancel := context.WithTimeout(r.Context(), leavesAfter)
						defer cancel()
						if _, err := r.Calls.Wait(ctx, nodetest.Bind("carol", "doc", 1), time.Minute); (err == nil) != (leavesAfter == never) {
							r.Errorf("leaving after %v: got %v", leavesAfter, err)
						}
					})
				}
				waits.Wait()
				r.Expect(rivalGets, rival)
			})
		}
	}
}
