package engine_test

import (
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func TestStandbyWritesNothingUntilActivated(t *testing.T) {
	test := func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Begin("alice", 60), nodetest.Bind("alice", "seat", 1))
		r.Stop()
		r.Standby = true
		before := r.Appends.Load()
		for range 2 {
			r.Start()
			time.Sleep(time.Hour)
			r.Stop()
		}
		if written := r.Appends.Load() - before; written != 0 {
			r.Errorf("%d batches were written on standby", written)
		}
		r.Start()
		time.Sleep(time.Hour)
		r.Activate()
		time.Sleep(50 * time.Second)
		r.Expect(rules.Success, nodetest.Begin("bob", 0))
		r.Expect(rules.Refused, nodetest.Bind("bob", "seat", 1))
		time.Sleep(11 * time.Second)
		r.Expect(rules.Success, nodetest.Bind("bob", "seat", 1))
	}
	nodetest.WithRig(t, test)
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		b.Stop()
		test(a)
	})
}
