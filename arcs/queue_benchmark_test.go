package arcs_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

func atEachLength(b *testing.B, run func(b *testing.B, s *arcs.State, waiters []string)) {
	for _, length := range []int{1_000, 100_000} {
		b.Run(fmt.Sprint("waiting=", length), func(b *testing.B) {
			waiters := numbered("waiter", length)
			s := longQueue(b, waiters)
			b.ReportAllocs()
			run(b, s, waiters)
		})
	}
}

func BenchmarkPlace(b *testing.B) {
	atEachLength(b, func(b *testing.B, s *arcs.State, waiters []string) {
		for i := 0; b.Loop(); i = (i + stride) % len(waiters) {
			if place, _ := placeOf(s, join(waiters[i], 1), 0); place.Position != i+1 {
				b.Fatalf("%s has %+v", waiters[i], place)
			}
		}
	})
}

// Here a tenth has a higher priority, and as many as wait have left at random.
func BenchmarkPlaceInUnevenQueue(b *testing.B) {
	random, s := rand.New(rand.NewPCG(1, 2)), longQueue(b, nil)
	var requests []arcs.Command
	for i := 0; len(requests) < 100_000; i++ {
		c := join(fmt.Sprint("waiter", i), 1)
		c.Priority = random.Int32N(10) / 9
		mustGive(b, s, c, rules.Refused)
		if random.IntN(2) == 0 {
			requests = append(requests, c)
		} else {
			mustGive(b, s, arcs.Command{Op: arcs.Unqueue, Application: app, User: c.User}, rules.Success)
		}
	}
	for i := 0; b.Loop(); i = (i + stride) % len(requests) {
		if _, ok := placeOf(s, requests[i], 0); !ok {
			b.Fatalf("%s has no place", requests[i].User)
		}
	}
}

func BenchmarkRepeatedRefusal(b *testing.B) {
	atEachLength(b, func(b *testing.B, s *arcs.State, waiters []string) {
		for i := 0; b.Loop(); i = (i + stride) % len(waiters) {
			c := join(waiters[i], 1)
			if place, _ := placeOf(s, c, 0); wouldEnter(s, c, clock.Moment{}).Code != rules.Refused || place.Position != i+1 {
				b.Fatalf("%s would get in, or has %+v", c.User, place)
			}
		}
	})
}

// Each round joins at the back and leaves again, so that the length stays.
func BenchmarkJoinQueue(b *testing.B) {
	atEachLength(b, func(b *testing.B, s *arcs.State, _ []string) {
		for b.Loop() {
			mustGive(b, s, join("newcomer", 1), rules.Refused)
			mustGive(b, s, arcs.Command{Op: arcs.Unqueue, Application: app, User: "newcomer"}, rules.Success)
		}
	})
}

// In each round the holder leaves and joins at the back, and the first gets in.
func BenchmarkServeQueue(b *testing.B) {
	atEachLength(b, func(b *testing.B, s *arcs.State, _ []string) {
		for holder := "holder"; b.Loop(); {
			next := mustGive(b, s, leavePool(holder), rules.Success)[1].User
			mustGive(b, s, join(holder, 1), rules.Refused)
			mustGive(b, s, join(next, 1), rules.Success)
			holder = next
		}
	})
}

// A round raises the capacity to admit half the queue. Then everyone enters,
// 10,000 a second, and the first half leaves to make room for the second.
func BenchmarkDrainQueue(b *testing.B) {
	const half = 50_000
	waiters := numbered("waiter", 2*half)
	for b.Loop() {
		b.StopTimer()
		s := longQueue(b, waiters)
		b.StartTimer()
		mustGive(b, s, resize(half+1), rules.Success)
		for i, user := range waiters {
			s.Advance(at(time.Duration(i) * 100 * time.Microsecond))
			if i >= half {
				mustGive(b, s, leavePool(waiters[i-half]), rules.Success)
			}
			mustGive(b, s, join(user, half+1), rules.Success)
		}
	}
}
