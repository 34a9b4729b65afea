package seats_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// expectSeatFreeAfter checks that the rival gets in after the threshold, and no
// more than 5% later.
func expectSeatFreeAfter(r *nodetest.Rig, threshold time.Duration, rival arcs.Command) {
	r.Helper()
	r.ExpectFreeAfter(threshold+threshold/40, threshold/40, rival)
}

func TestASeatIsFreeAThresholdAfterTheLastRequest(t *testing.T) {
	for _, last := range []time.Duration{0, time.Second, 2390 * time.Millisecond, 3 * time.Second, 59 * time.Second} {
		nodetest.WithRig(t, func(r *nodetest.Rig) {
			r.Expect(rules.Success, nodetest.Enter("alice"))
			time.Sleep(last)
			r.Expect(rules.Success, nodetest.Enter("alice"))
			expectSeatFreeAfter(r, time.Minute, nodetest.Enter("bob"))
			r.Expect(rules.Refused, nodetest.Enter("alice"))
		})
	}
}

func TestHoldersAndRefusalsNeverWaitForTheStore(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Enter("alice"), nodetest.Begin("carol", 60))
		for range 100 {
			time.Sleep(7 * time.Second)
			began := time.Now()
			r.Expect(rules.Success, nodetest.Enter("alice"), nodetest.CheckIn("carol"))
			r.Expect(rules.Refused, nodetest.Enter("bob"))
			if waited := time.Since(began); waited != 0 {
				r.Fatalf("waited %v on the fake clock", waited)
			}
		}
	})
}

func TestALastMomentRequestBeatsARival(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		rival := nodetest.AliceHolds(r)
		time.Sleep(time.Minute - 3*nodetest.DiskLatency/2)
		r.Expect(rules.Success, nodetest.CheckIn("alice"))
		time.Sleep(nodetest.DiskLatency)
		r.Expect(rules.Refused, rival)
	})
}

func TestARequestInFlightIsTraffic(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		slow := r.StartRequest(nodetest.Enter("alice"))
		time.Sleep(time.Hour)
		r.Expect(rules.Refused, nodetest.Enter("bob"))
		slow.Leave()
		expectSeatFreeAfter(r, time.Minute, nodetest.Enter("bob"))
	})
}

func TestFinishingARequestTakesNoSeat(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		slow := r.StartRequest(nodetest.Enter("alice"))
		r.Expect(rules.Success, nodetest.End("alice"))
		time.Sleep(10 * time.Second)
		slow.Leave()
		time.Sleep(time.Second)
		r.Expect(rules.Success, nodetest.Enter("bob"))
		r.Expect(rules.Refused, nodetest.Enter("alice"))
	})
}

func TestTrafficKeepsAShorterSession(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		slow := r.StartRequest(nodetest.Enter("alice"))
		r.Expect(rules.Success, nodetest.Begin("bob", 0), nodetest.Begin("alice", 1), nodetest.Bind("alice", "doc", 1))
		for range 20 {
			time.Sleep(700 * time.Millisecond)
			r.Expect(rules.Refused, nodetest.Bind("bob", "doc", 1))
		}
		slow.Leave()
		expectSeatFreeAfter(r, time.Second, nodetest.Bind("bob", "doc", 1))
		r.Expect(rules.Success, nodetest.Enter("alice"))
		r.Expect(rules.NoSuchUser, nodetest.CheckIn("alice"))
	})
}

func TestANewThresholdArrivesWithTheNextRequest(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		shorter := nodetest.Enter("alice")
		shorter.Threshold = 4
		r.Expect(rules.Success, nodetest.Enter("alice"), shorter)
		expectSeatFreeAfter(r, 4*time.Second, nodetest.Enter("bob"))
	})
}

func BenchmarkHolderRequest(b *testing.B) {
	e, err := node.Open(b.Context(), storetest.NewMemory(), new(nodetest.Rig).Observer(), engine.Options{})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = e.Close() })
	commands := make([]arcs.Command, 10_000)
	for i := range commands {
		commands[i] = nodetest.Enter("user" + strconv.Itoa(i))
		commands[i].Capacity, commands[i].Threshold = rules.Unlimited, 600
	}
	var starts atomic.Int64
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		var p seats.Request
		for i := int(starts.Add(3001)); pb.Next(); i++ {
			if o, err := e.Seats.Enter(&commands[i%len(commands)], &p); !o.Holding {
				b.Error("refused:", err)
				return
			}
			p.Leave()
		}
	})
}

func TestALoneRequestNeedsOnlyItsRenewal(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		// With no threshold, the log has no ticks to count.
		c := nodetest.Enter("alice")
		c.Threshold = 0
		r.Expect(rules.Success, c)
		time.Sleep(time.Minute)
		for takes, want := range map[time.Duration]int64{time.Millisecond: 1, time.Second: 2} {
			before, q := r.Appends.Load(), r.StartRequest(c)
			time.Sleep(takes)
			q.Leave()
			time.Sleep(time.Minute)
			if writes := r.Appends.Load() - before; writes != want {
				r.Errorf("a request of %v took %d writes, want %d", takes, writes, want)
			}
		}
	})
}

func TestEveryRequestInFlightIsRenewedAmongManyWindows(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		// More than one sweep's worth end together, and shorter windows open later.
		seat := func(user string, n int) arcs.Command {
			c := nodetest.Enter(user)
			c.Resource, c.Threshold = strconv.Itoa(n), []float64{600, 60, 5}[n%3]
			return c
		}
		const seats = 900
		requests := make([]*nodetest.Request, seats)
		for kind := range 3 {
			var entering sync.WaitGroup
			for n := kind; n < seats; n += 3 {
				entering.Go(func() {
					if requests[n] = r.StartRequest(seat("user"+strconv.Itoa(n), n)); n%2 == 0 {
						requests[n].Leave()
					}
				})
			}
			entering.Wait()
		}
		time.Sleep(7 * time.Second)
		for n := range seats {
			if o, _ := r.Seats.Look(new(seat("rival", n))); o.Free != (n%2 == 0 && n%3 == 2) {
				r.Fatalf("seat %d: free is %t", n, o.Free)
			}
		}
		r.ExpectCut(false, requests...)
	})
}
