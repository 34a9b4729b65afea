package engine_test

import (
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

func TestStandbyWritesNothingUntilActivated(t *testing.T) {
	test := func(r *rig) {
		r.expect(arcs.Success, begin("alice", 60), bind("alice", "seat", 1))
		r.stop()
		r.standby = true
		before := r.appends.Load()
		for range 2 {
			r.start()
			time.Sleep(time.Hour)
			r.stop()
		}
		if written := r.appends.Load() - before; written != 0 {
			r.Errorf("%d batches were written on standby", written)
		}
		r.start()
		time.Sleep(time.Hour)
		r.Activate()
		time.Sleep(50 * time.Second)
		r.expect(arcs.Success, begin("bob", 0))
		r.expect(arcs.Refused, bind("bob", "seat", 1))
		time.Sleep(11 * time.Second)
		r.expect(arcs.Success, bind("bob", "seat", 1))
	}
	withRig(t, test)
	withCluster(t, func(a, b *rig) {
		b.stop()
		test(a)
	})
}
