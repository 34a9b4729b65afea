package engine_test

import (
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

func TestTwoBusyNodesDoNotStarveAThird(t *testing.T) {
	for _, latency := range []time.Duration{diskLatency * 3 / 2, 5 * diskLatency} {
		withCluster(t, func(a, b *rig) {
			quiet := &rig{T: a.T, data: a.data, network: a.network, latency: latency}
			quiet.start()
			defer quiet.stop()
			defer a.keepBusy("a")()
			defer b.keepBusy("b")()
			for range 5 {
				time.Sleep(333 * time.Millisecond)
				began := time.Now()
				quiet.expect(arcs.Success, begin("alice", 0))
				if waited := time.Since(began); waited > time.Second {
					a.Errorf("a call waited %v on the fake clock, at a latency of %v", waited, latency)
				}
			}
		})
	}
}
