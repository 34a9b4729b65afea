package engine_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// expectSeatFreeAfter checks that the rival gets in after the threshold, and no
// more than 5% later.
func (r *rig) expectSeatFreeAfter(threshold time.Duration, rival arcs.Command) {
	r.Helper()
	r.expectFreeAfter(threshold+threshold/40, threshold/40, rival)
}

// request is one in flight.
type request struct {
	engine.Passage
	wasCut atomic.Bool
}

func (q *request) Cut() { q.wasCut.Store(true) }

func (r *rig) startRequest(c arcs.Command) *request {
	r.Helper()
	q := new(request)
	q.Request = q
	if o, err := r.Enter(&c, &q.Passage); !o.Holding {
		r.Fatalf("%s was refused: %v", c.User, err)
	}
	return q
}

func TestASeatIsFreeAThresholdAfterTheLastRequest(t *testing.T) {
	for _, last := range []time.Duration{0, time.Second, 2390 * time.Millisecond, 3 * time.Second, 59 * time.Second} {
		withRig(t, func(r *rig) {
			r.expect(arcs.Success, enter("alice"))
			time.Sleep(last)
			r.expect(arcs.Success, enter("alice"))
			r.expectSeatFreeAfter(time.Minute, enter("bob"))
			r.expect(arcs.Refused, enter("alice"))
		})
	}
}

func TestHoldersAndRefusalsNeverWaitForTheStore(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, enter("alice"), begin("carol", 60))
		for range 100 {
			time.Sleep(7 * time.Second)
			began := time.Now()
			r.expect(arcs.Success, enter("alice"), checkIn("carol"))
			r.expect(arcs.Refused, enter("bob"))
			if waited := time.Since(began); waited != 0 {
				r.Fatalf("waited %v on the fake clock", waited)
			}
		}
	})
}

func TestALastMomentRequestBeatsARival(t *testing.T) {
	withRig(t, func(r *rig) {
		rival := aliceHolds(r)
		time.Sleep(time.Minute - 3*diskLatency/2)
		r.expect(arcs.Success, checkIn("alice"))
		time.Sleep(diskLatency)
		r.expect(arcs.Refused, rival)
	})
}

func TestARequestInFlightIsTraffic(t *testing.T) {
	withRig(t, func(r *rig) {
		slow := r.startRequest(enter("alice"))
		time.Sleep(time.Hour)
		r.expect(arcs.Refused, enter("bob"))
		slow.Leave()
		r.expectSeatFreeAfter(time.Minute, enter("bob"))
	})
}

func TestFinishingARequestTakesNoSeat(t *testing.T) {
	withRig(t, func(r *rig) {
		slow := r.startRequest(enter("alice"))
		r.expect(arcs.Success, end("alice"))
		time.Sleep(10 * time.Second)
		slow.Leave()
		time.Sleep(time.Second)
		r.expect(arcs.Success, enter("bob"))
		r.expect(arcs.Refused, enter("alice"))
	})
}

func TestTrafficKeepsAShorterSession(t *testing.T) {
	withRig(t, func(r *rig) {
		slow := r.startRequest(enter("alice"))
		r.expect(arcs.Success, begin("bob", 0), begin("alice", 1), bind("alice", "doc", 1))
		for range 20 {
			time.Sleep(700 * time.Millisecond)
			r.expect(arcs.Refused, bind("bob", "doc", 1))
		}
		slow.Leave()
		r.expectSeatFreeAfter(time.Second, bind("bob", "doc", 1))
		r.expect(arcs.Success, enter("alice"))
		r.expect(arcs.NoSuchUser, checkIn("alice"))
	})
}

func TestANewThresholdArrivesWithTheNextRequest(t *testing.T) {
	withRig(t, func(r *rig) {
		shorter := enter("alice")
		shorter.Threshold = 4
		r.expect(arcs.Success, enter("alice"), shorter)
		r.expectSeatFreeAfter(4*time.Second, enter("bob"))
	})
}

func BenchmarkHolderRequest(b *testing.B) {
	e, err := engine.Open(b.Context(), storetest.NewMemory(), engine.Options{Observer: observer{}})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = e.Close() })
	commands := make([]arcs.Command, 10_000)
	for i := range commands {
		commands[i] = enter("user" + strconv.Itoa(i))
		commands[i].Capacity, commands[i].Threshold = arcs.Unlimited, 600
	}
	var starts atomic.Int64
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		var p engine.Passage
		for i := int(starts.Add(3001)); pb.Next(); i++ {
			if o, err := e.Enter(&commands[i%len(commands)], &p); !o.Holding {
				b.Error("refused:", err)
				return
			}
			p.Leave()
		}
	})
}

func TestALoneRequestNeedsOnlyItsRenewal(t *testing.T) {
	withRig(t, func(r *rig) {
		// With no threshold, the log has no ticks to count.
		c := enter("alice")
		c.Threshold = 0
		r.expect(arcs.Success, c)
		time.Sleep(time.Minute)
		for takes, want := range map[time.Duration]int64{time.Millisecond: 1, time.Second: 2} {
			before, q := r.appends.Load(), r.startRequest(c)
			time.Sleep(takes)
			q.Leave()
			time.Sleep(time.Minute)
			if writes := r.appends.Load() - before; writes != want {
				r.Errorf("a request of %v took %d writes, want %d", takes, writes, want)
			}
		}
	})
}

func TestEveryRequestInFlightIsRenewedAmongManyWindows(t *testing.T) {
	withRig(t, func(r *rig) {
		// More than one sweep's worth end together, and shorter windows open later.
		seat := func(user string, n int) arcs.Command {
			c := enter(user)
			c.Resource, c.Threshold = strconv.Itoa(n), []float64{600, 60, 5}[n%3]
			return c
		}
		const seats = 900
		requests := make([]*request, seats)
		for kind := range 3 {
			var entering sync.WaitGroup
			for n := kind; n < seats; n += 3 {
				entering.Go(func() {
					if requests[n] = r.startRequest(seat("user"+strconv.Itoa(n), n)); n%2 == 0 {
						requests[n].Leave()
					}
				})
			}
			entering.Wait()
		}
		time.Sleep(7 * time.Second)
		for n := range seats {
			if o, _ := r.Look(new(seat("rival", n))); o.Free != (n%2 == 0 && n%3 == 2) {
				r.Fatalf("seat %d: free is %t", n, o.Free)
			}
		}
		r.expectCut(false, requests...)
	})
}
