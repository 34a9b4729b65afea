package arcs_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// atEachSize times a call on a small and a large full pool. If nothing scans
// the holders, the two differ only by tree depth and cache misses.
func atEachSize(b *testing.B, threshold float64, run func(b *testing.B, s *arcs.State, holders []string)) {
	for _, size := range []int{1_000, 1_000_000} {
		b.Run(fmt.Sprint("holders=", size), func(b *testing.B) {
			holders := numbered("holder", size)
			s := fullPool(b, holders, threshold)
			newcomer := begin("newcomer", threshold)
			newcomer.Limits.Users = size + 1
			mustGive(b, s, newcomer, rules.Success)
			b.ReportAllocs()
			run(b, s, holders)
		})
	}
}

// stride is a prime, so stepping by it visits every holder, out of order.
const stride = 7919

func BenchmarkBindRelease(b *testing.B) {
	atEachSize(b, 600, func(b *testing.B, s *arcs.State, holders []string) {
		for i := 0; b.Loop(); i = (i + stride) % len(holders) {
			mustGive(b, s, leavePool(holders[i]), rules.Success)
			mustGive(b, s, bind(holders[i], "pool", len(holders)), rules.Success)
		}
	})
}

func BenchmarkRefusedBind(b *testing.B) {
	atEachSize(b, 600, func(b *testing.B, s *arcs.State, holders []string) {
		for b.Loop() {
			mustGive(b, s, bind("newcomer", "pool", len(holders)), rules.Refused)
		}
	})
}

// Each round is a Begin and a Bind, by the user whom the last round wiped out.
func BenchmarkEvictingBind(b *testing.B) {
	atEachSize(b, 0.001, func(b *testing.B, s *arcs.State, holders []string) {
		user := "newcomer"
		for elapsed := time.Second; b.Loop(); elapsed += time.Millisecond {
			s.Advance(at(elapsed))
			c := begin(user, 0.001)
			c.Limits.Users = len(holders) + 1
			mustGive(b, s, c, rules.Success)
			first := mustGive(b, s, bind(user, "pool", len(holders)), rules.Success)[0]
			if first.Type != rules.Evicted {
				b.Fatalf("the first event is %+v, want an eviction", first)
			}
			user = first.User
		}
	})
}

// Each holder checks in every ten seconds, so every call moves a deadline.
func BenchmarkCheckIn(b *testing.B) {
	atEachSize(b, 600, func(b *testing.B, s *arcs.State, holders []string) {
		elapsed, pause := 10*time.Second, 10*time.Second/time.Duration(len(holders))
		for i := 0; b.Loop(); i = (i + stride) % len(holders) {
			elapsed += pause
			s.Advance(at(elapsed))
			mustGive(b, s, arcs.Command{Op: arcs.CheckIn, Application: app, User: holders[i]}, rules.Success)
		}
	})
}

// The usage history must notice when any of the pools stops being full.
func BenchmarkBatchWithFullPools(b *testing.B) {
	s := arcs.NewState()
	s.Advance(at(0))
	for _, resource := range numbered("pool", 200) {
		for _, user := range numbered(resource+" holder", 20) {
			mustGive(b, s, enter(user, resource, 20, 1e6), rules.Success)
		}
	}
	for elapsed := time.Duration(0); b.Loop(); elapsed += time.Millisecond {
		s.Advance(at(elapsed))
	}
}

// Each job is discarded when it is done, so its size holds however long this runs.
func BenchmarkClaimFinish(b *testing.B) {
	for _, chunks := range []int32{1_000, 1_000_000} {
		b.Run(fmt.Sprint("chunks=", chunks), func(b *testing.B) {
			s := arcs.NewState()
			mustGive(b, s, begin("worker", 600), rules.Success)
			r := &work.Args{Job: "job", Spec: &work.Spec{ChunkCount: chunks}, Outcome: work.Close}
			b.ReportAllocs()
			for n := int32(0); b.Loop(); n++ {
				if n%chunks == 0 {
					s.Apply(&arcs.Command{Op: arcs.Discard, Application: app, Work: r})
					mustGive(b, s, arcs.Command{Op: arcs.Submit, Application: app, Work: r}, rules.Success)
				}
				claimed := s.Apply(&arcs.Command{Op: arcs.Claim, Application: app, User: "worker", Work: r})
				mustGive(b, s, arcs.Command{Op: arcs.Finish, Application: app, User: "worker", Resource: claimed.Work.Resource, Work: r}, rules.Success)
			}
		})
	}
}
