package arcs_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// BenchmarkMillionWaiters reports the heap that the state takes for each.
func BenchmarkMillionWaiters(b *testing.B) {
	const crowd = 1_000_000
	for b.Loop() {
		s := newShop(nil, 0, rules.Policy{})
		for n := range crowd {
			c := s.command(arcs.Enter, fmt.Sprintf("%020d", n))
			c.Limits = rules.Limits{Places: crowd, GatePlaces: crowd}
			s.state.Apply(&c)
			s.state.TakeEvents()
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc)/float64(s.state.View("app", s.now).Counts().Waiting), "B/waiter")
	}
}
