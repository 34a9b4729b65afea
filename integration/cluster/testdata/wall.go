package engine

import (
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// This file is added to the engine by an overlay, in the tests' binary only.

// skewedWall is off by WALL_OFFSET. At SIGUSR2 it jumps an hour ahead of the
// monotonic clock, as it does when a machine wakes from suspension.
func skewedWall() func() time.Time {
	var offset atomic.Int64
	initial, _ := time.ParseDuration(os.Getenv("WALL_OFFSET"))
	offset.Store(int64(initial))
	jumps := make(chan os.Signal, 1)
	signal.Notify(jumps, syscall.SIGUSR2)
	go func() {
		for range jumps {
			offset.Add(int64(time.Hour))
		}
	}()
	return func() time.Time { return time.Now().Add(time.Duration(offset.Load())) }
}

// The rules panic at the commands of the user that POISON names.
func init() {
	if poison := os.Getenv("POISON"); poison != "" {
		applyRules = func(s *arcs.State, c *arcs.Command) arcs.Result {
			if c.User == poison {
				panic("a fault in the rules")
			}
			return s.Apply(c)
		}
	}
}
