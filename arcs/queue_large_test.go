package arcs_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// join is a request for "pool" that takes a place if it is refused.
func join(user string, capacity int) arcs.Command {
	c := enter(user, "pool", capacity, 0)
	c.Queue = true
	return c
}

func resize(capacity int) arcs.Command {
	return arcs.Command{Op: arcs.Resize, Application: app, Terms: rules.Terms{Capacity: int32(capacity)}}
}

// longQueue has "holder" in the only seat of "pool", and the users waiting for it.
func longQueue(tb testing.TB, users []string) *arcs.State {
	s := arcs.NewState()
	s.Advance(at(0))
	mustGive(tb, s, join("holder", 1), rules.Success)
	for _, user := range users {
		mustGive(tb, s, join(user, 1), rules.Refused)
	}
	return s
}

func countOffers(events []arcs.Event) int {
	return count(events, func(e arcs.Event) bool { return e.Type == rules.Offered })
}

func TestOneFreeSeatWakesOneWaiter(t *testing.T) {
	users := numbered("waiter", 100_000)
	s := longQueue(t, users)
	events := mustGive(t, s, leavePool("holder"), rules.Success)
	if want := (arcs.Event{Event: rules.Event{Type: rules.Offered, User: users[0], Resource: "pool"}, Application: app}); len(events) != 2 || events[1] != want {
		t.Fatalf("freeing a seat caused %d events, want a release and %v", len(events), want)
	}
	if events := mustGive(t, s, join(users[0], 1), rules.Success); countOffers(events) != 0 {
		t.Fatalf("taking the seat caused %v", events)
	}
	for i, user := range users[1:] {
		if place, _ := placeOf(s, join(user, 1), 0); place.Position != i+1 {
			t.Fatalf("%s is at %d, want %d", user, place.Position, i+1)
		}
	}
}

func TestLongerQueuesAreRenewedMoreSeldom(t *testing.T) {
	for length, want := range map[int]time.Duration{99: time.Second, 100: 2 * time.Second, 2899: 29 * time.Second, 4000: 30 * time.Second} {
		s, c := longQueue(t, numbered("waiter", length)), join("waiter0", 1)
		mustGive(t, s, c, rules.Refused)
		before, _ := placeOf(s, c, clock.Time(want))
		if after, _ := placeOf(s, c, clock.Time(want)+1); before.Stale || !after.Stale {
			t.Errorf("in a queue of %d, a request does not vouch for just %v", length, want)
		}
	}
}

func TestManyOffersDelayTheNextReview(t *testing.T) {
	for offers, rest := range map[int]time.Duration{64: 0, 65: 65 * 20 * time.Microsecond} {
		s := longQueue(t, numbered("waiter", 100))
		if got := countOffers(mustGive(t, s, resize(offers+1), rules.Success)); got != offers {
			t.Fatalf("%d seats were offered, want %d", got, offers)
		}
		got := countOffers(mustGive(t, s, leavePool("holder"), rules.Success))
		if rest > 0 {
			if s = restore(t, s.Snapshot()); got != 0 || s.Due(clock.Time(rest)-1) || !s.Due(clock.Time(rest)) {
				t.Fatalf("the review after %d offers does not wait for %v", offers, rest)
			}
			s.Advance(at(rest))
			got = countOffers(s.TakeEvents())
		}
		if got != 1 {
			t.Errorf("after %d offers, a free seat was offered %d times", offers, got)
		}
	}
}

func TestMassReviewsAndLapsesAreSpreadOverBatches(t *testing.T) {
	names := numbered("n", 2500)
	s := arcs.NewState()
	for _, name := range names {
		mustGive(t, s, enter("holder of "+name, name, 1, 1), rules.Success)
		c := enter(name, name, 1, 1)
		c.Queue = true
		mustGive(t, s, c, rules.Refused)
	}
	var offers, left []int
	for moment := at(2 * time.Second); s.Due(moment.Time) && len(offers) < 9; {
		s.Advance(moment)
		offers = append(offers, countOffers(s.TakeEvents()))
	}
	for moment := at(91 * time.Second); s.Due(moment.Time) && len(left) < 9; {
		s.Advance(moment)
		left = append(left, count(names, func(name string) bool { _, ok := placeOf(s, enter(name, name, 1, 1), moment.Time); return ok }))
	}
	if !slices.Equal(offers, []int{1000, 1000, 500}) || !slices.Equal(left, []int{1500, 500, 0}) || s.TimeMatters() {
		t.Errorf("the batches offered %v seats, and then left %v places; Counting is %t", offers, left, s.TimeMatters())
	}
}

func TestEstimateFollowsThePaceOfTheQueue(t *testing.T) {
	users := numbered("waiter", 8)
	s, holder := longQueue(t, users), "holder"
	for i, want := range []time.Duration{0, 0, 50 * time.Second, 40 * time.Second} {
		s.Advance(at(time.Duration(i) * 10 * time.Second))
		mustGive(t, s, leavePool(holder), rules.Success)
		holder = users[i]
		mustGive(t, s, join(holder, 1), rules.Success)
		if last, _ := placeOf(s, join(users[7], 1), s.Now()); last.Estimate != want {
			t.Errorf("after %d were served, the last has %+v; want an estimate of %v", i+1, last, want)
		}
	}
}

// The model's queues are too short for reviews to rest.
func TestTwinsAgreeInACrowd(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	users, w := numbered("u", 900), newTwins()
	ops := []arcs.Op{arcs.Enter, arcs.Enter, arcs.KeepPlace, arcs.KeepPlace, arcs.KeepPlace, arcs.Takeover, arcs.Leave, arcs.Begin, arcs.Bind, arcs.CheckIn}
	var elapsed time.Duration
	mostOffers := 0
	for step := range 8000 {
		c := join(users[random.IntN(len(users))], 100+50*random.IntN(4))
		c.Op, c.Priority = ops[random.IntN(len(ops))], random.Int32N(2)
		c.Given, c.Threshold, c.MaxHold = rules.GivenThreshold|rules.GivenCapacity, float64(5+random.IntN(30)), float64(10*random.IntN(3))
		w.question(c, clock.Moment{Time: clock.Time(elapsed) + clock.Time(random.Int64N(int64(time.Minute)))})
		w.apply(t, c)
		if elapsed += time.Duration(random.IntN(1000)) * time.Microsecond; step%500 == 499 {
			elapsed += 8 * time.Second
		}
		if step%250 == 0 {
			w.restart(t)
		}
		mostOffers = max(mostOffers, countOffers(w.advance(t, at(elapsed))))
	}
	if mostOffers <= 64 {
		t.Errorf("no review rested: the most offers at once were %d", mostOffers)
	}
}
