package seats_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

// visit is a request at a gate with one seat, whose waiters can be away.
func visit(user string) *arcs.Command {
	c := nodetest.Queued(user)
	c.Threshold, c.Policy = 0, &rules.Policy{KeepPlace: clock.Time(15 * time.Minute)}
	return &c
}

func enter(r *nodetest.Rig, c *arcs.Command) seats.Outlook {
	var request seats.Request
	defer request.Leave()
	o, err := r.Seats.Enter(c, &request)
	if err != nil {
		r.Error(err)
	}
	return o
}

// keepPolling polls as the page does, until a seat is free or ctx ends.
func keepPolling(ctx context.Context, r *nodetest.Rig, user string) {
	for o := (seats.Outlook{}); !o.Free && ctx.Err() == nil; {
		poll, cancel := context.WithTimeout(ctx, 25*time.Second)
		o, _ = r.Seats.Await(poll, visit(user), -1)
		cancel()
	}
}

func countThere(r *nodetest.Rig) (there int) {
	r.Inspect(nodetest.App, func(v arcs.View) { there = v.Counts().Waiting })
	return there
}

func TestThoseWhoHangUpAreMissedAtOnceAndKeepTheirPlaces(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		enter(r, visit("holder"))
		tabs, closeTabs := context.WithCancel(r.Context())
		defer closeTabs()
		for n := range 6 {
			enter(r, visit(strconv.Itoa(n)))
			go keepPolling(tabs, r, strconv.Itoa(n))
		}
		enter(r, visit("seventh"))
		var closed time.Time
		go func() {
			for range 200 {
				if time.Sleep(time.Second); countThere(r) != 7 {
					r.Errorf("only %d are there while their polls are open", countThere(r))
				}
			}
			closed = time.Now()
			closeTabs()
			time.Sleep(nodetest.Moment)
			r.Logout("holder")
		}()
		keepPolling(r.Context(), r, "seventh")
		if took := time.Since(closed); took > time.Second || !enter(r, visit("seventh")).Holding {
			r.Fatalf("the seventh's turn came %v after the others left", took)
		}
		enter(r, visit("later"))
		time.Sleep(130 * time.Second)
		enter(r, visit("later"))
		if o := enter(r, visit("3")); o.Position != 1 {
			r.Errorf("after a sleep: %+v", o)
		}
	})
}

func TestAWaiterIsThereOnEveryNodeWhileOneHasItsPoll(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		enter(a, visit("holder"))
		closing, closeTab := context.WithTimeout(a.Context(), time.Minute)
		staying, stop := context.WithCancel(a.Context())
		var polls sync.WaitGroup
		polls.Go(func() { keepPolling(closing, a, "ann") })
		polls.Go(func() { keepPolling(staying, b, "ann") })
		time.Sleep(5 * time.Second)
		closeTab()
		for range 60 {
			if time.Sleep(time.Second); countThere(a) != 1 {
				a.Error("she is away")
			}
		}
		stop()
		polls.Wait()
		if time.Sleep(time.Second); countThere(a) != 0 {
			a.Error("she is still there")
		}
	})
}

func TestThoseFarBackHoldNoPollAndShareTheirWrites(t *testing.T) {
	const crowd, watched = 8000, 90 * time.Second
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		enter(r, visit("holder"))
		commands, polls, told := 0, 0, make([]time.Duration, crowd+1)
		var waiters sync.WaitGroup
		end := time.Now().Add(watched)
		for n := range crowd {
			waiters.Go(func() {
				c := visit(strconv.Itoa(n))
				for o := enter(r, c); time.Until(end) > o.ComeBack; {
					time.Sleep(o.ComeBack)
					if began := time.Now(); o.FarBack {
						if o, _ = r.Seats.Await(r.Context(), c, -1); time.Since(began) > 0 {
							r.Errorf("the poll at %d was held", o.Position)
						}
					} else {
						o, _ = r.Seats.Look(c)
					}
					tx := r.Lock()
					if told[o.Position] = o.ComeBack; o.FarBack {
						polls++
					}
					tx.Unlock()
				}
			})
		}
		time.Sleep(time.Second)
		r.OnCommand(func(tx engine.Tx, c *arcs.Command, _ arcs.Result) {
			if place, _ := tx.View(c.Application).Place(c.Args()); c.Roll != nil || place.Position > 1000 {
				commands++
			}
		})
		for time.Until(end) > time.Second {
			if time.Sleep(time.Second); countThere(r) != crowd {
				r.Errorf("only %d are there, though all obey", countThere(r))
			}
		}
		waiters.Wait()
		defer r.Lock().Unlock()
		if commands == 0 || commands > polls/20 || told[1] != 5*time.Second || told[4000] <= told[1] || told[crowd] <= told[4000] {
			r.Errorf("%d commands for %d polls; told to come back after %v, %v and %v", commands, polls, told[1], told[4000], told[crowd])
		}
	})
}

func TestThoseFarBackReturnSoonerWhereManySeatsCouldFreeAtOnce(t *testing.T) {
	const position = 3000
	for capacity, longest := range map[int32]time.Duration{1: 30 * time.Second, 200: 15 * time.Second, 500: 6 * time.Second} {
		nodetest.WithRig(t, func(r *nodetest.Rig) {
			var last *arcs.Command
			for n := range int(capacity) + position {
				last = visit(strconv.Itoa(n))
				last.Capacity = capacity
				enter(r, last)
			}
			if o := enter(r, last); o.Position != position || o.ComeBack > longest || o.ComeBack < longest/2 {
				r.Errorf("with %d seats, number %d was told %v", capacity, o.Position, o.ComeBack)
			}
		})
	}
}

// Those who leave while far back are not missed until they are due, and seats are kept for them meanwhile.
func TestSeatsStayInUseWhenNineInTenLeaveFromFarBack(t *testing.T) {
	// The times are in seconds. The leavers come back once or twice, so they are no longer newcomers.
	const capacity, crowd, stay, patience, watched = 600, 12000, 20, 8, 35
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		due, holders, seatSeconds := map[int][]int{}, map[int]bool{}, 0
		for n := range capacity + crowd {
			due[0] = append(due[0], n)
		}
		for now := range watched {
			for _, n := range due[now] {
				c := visit(strconv.Itoa(n))
				if c.Capacity = capacity; holders[n] {
					r.Logout(c.User)
					delete(holders, n)
					continue
				}
				if now > patience && n%10 != 0 {
					continue
				}
				// Near the front, asking each second stands in for an open poll.
				next := now + 1
				switch o := enter(r, c); {
				case o.Holding && now == 0:
					holders[n], next = true, 1+n%stay
				case o.Holding:
					holders[n], next = true, now+stay
				case o.FarBack:
					next = now + int(o.ComeBack.Seconds())
				}
				due[next] = append(due[next], n)
			}
			seatSeconds += len(holders)
			time.Sleep(time.Second)
		}
		if share := float64(seatSeconds) / (capacity * watched); share < 0.9 {
			r.Errorf("%.2f of the seats were in use", share)
		}
	})
}

func TestTheReasonForALostSeatOutlastsASnapshotAndACrash(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.SnapshotBytes = 1
		r.Crash(0)
		enter(r, visit("ann"))
		_, err := r.Seats.Takeover(visit("ben"))
		nodetest.NoError(r.T, err)
		for n := range 50 {
			enter(r, visit(strconv.Itoa(n)))
			time.Sleep(time.Second)
		}
		r.Crash(time.Minute)
		if o := enter(r, visit("ann")); o.Lost != rules.ReasonTakeover {
			r.Errorf("got %+v", o)
		}
	})
}

func TestTheRateIsSharedByTheNodes(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		admitted := 0
		for n := range 590 {
			c := visit(strconv.Itoa(n))
			c.Queue, c.Capacity, c.Policy.Admit, c.Policy.Span = false, 1000, 10, clock.Time(time.Minute)
			if enter([]*nodetest.Rig{a, b}[n%2], c).Holding {
				admitted++
			}
			time.Sleep(90 * time.Millisecond)
		}
		if admitted < 9 || admitted > 10 {
			a.Errorf("%d were admitted in under a minute", admitted)
		}
	})
}

// Two visitors a second stay for 30 seconds, and 25 a second open the page once. Those of
// them who find a free seat keep it until they are overdue.
func TestNobodyWaitsLongWhileSeatsStandEmpty(t *testing.T) {
	const capacity = 200
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		open := func(user string) (*arcs.Command, seats.Outlook) {
			c, request := visit(user), seats.Request{Prompt: true}
			c.Capacity, c.Threshold = capacity, 60
			defer request.Leave()
			o, _ := r.Seats.Enter(c, &request)
			return c, o
		}
		var shoppers sync.WaitGroup
		var waiting atomic.Int32
		shop := func(user string) {
			waiting.Add(1)
			for c, o := open(user); !o.Holding; c, o = open(user) {
				for !o.Free {
					o, _ = r.Seats.Await(r.Context(), c, -1)
				}
			}
			waiting.Add(-1)
			time.Sleep(30 * time.Second)
			r.Logout(user)
		}
		samples, inUse := 0, 0
		for n := range 27 * 240 {
			if user := strconv.Itoa(n); n%27 == 0 || n%27 == 13 {
				shoppers.Go(func() { shop(user) })
			} else {
				open(user)
			}
			if time.Sleep(time.Second / 27); waiting.Load() > 0 {
				r.Inspect(nodetest.App, func(v arcs.View) { samples, inUse = samples+1, inUse+v.PoolOf(visit("").Resource).Current() })
			}
		}
		shoppers.Wait()
		if r.Logf("%d seats are in use while someone waits", inUse/samples); inUse/samples < capacity*95/100 {
			r.Fail()
		}
	})
}
