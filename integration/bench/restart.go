package main

import (
	"context"
	"fmt"
	"math"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// restartCases times each server from its start after kill -9 to its first
// answer that shows the holders are back.
func restartCases(s *session, o options) []*benchCase {
	peer := func(name string, d *daemon, fill, await func()) *benchCase {
		_, empty := usage(d.pids)
		fill()
		_, full := usage(d.pids)
		s.target(fmt.Sprintf("resident bytes a holder, %d in %s", o.holders, name), noGoal, func() estimate {
			return around((full-empty)/float64(o.holders), math.NaN())
		})
		return &benchCase{name: fmt.Sprintf("restart of %s, %d holders", name, o.holders), clients: []client{action{d.kill, func() {
			d.start()
			await()
		}}}}
	}

	e := s.startEtcd()
	etcd := peer("etcd", e.daemon, func() { e.fill(o.holders) }, func() {
		// The old client would wait a second before it dialled again.
		e.client.Close()
		e.dial()
		if reply, err := e.client.Get(context.Background(), "locks/"+userName(o.holders-1)); err != nil || reply.Count != 1 {
			s.Fatalf("after a restart, etcd gave %v: %v", reply, err)
		}
	})
	var valkey *benchCase
	if d := s.startValkey(); d != nil {
		valkey = peer("Valkey", d, func() { d.play(o.holders, valkeyCall(takeScript, anyone, "crowd", o.holders, 1)) }, func() {
			// Until it has read its log, it answers with an error.
			harness.Eventually(s, "Valkey has its holders", func() bool {
				c := &scriptClient{addr: d.addr, script: []exchange{valkeyCommand(fmt.Sprintf(":%d\r\n", o.holders), "ZCARD", "crowd")}}
				harness.Check(s, c.connect())
				defer c.close()
				return c.call() == nil
			})
		})
	}

	own := s.startCrowd(o.holders).restart()
	s.target(own.name+" / etcd, time", goal{"at most a third", 0, 1.0 / 3}, func() estimate { return own.of(timeEach).over(etcd.of(timeEach)) })
	s.target(own.name+" / Valkey, time", noGoal, func() estimate { return own.of(timeEach).over(valkey.of(timeEach)) })
	return against(etcd, valkey, own)
}
