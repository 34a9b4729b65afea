package arcs_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
)

// shop is one gate with a policy. The wall clock runs with lease time.
type shop struct {
	*testing.T
	state    *arcs.State
	now      clock.Moment
	capacity int32
	policy   rules.Policy
}

func newShop(t *testing.T, capacity int32, policy rules.Policy) *shop {
	policy.KeepPlace = clock.Time(15 * time.Minute)
	return &shop{T: t, state: arcs.NewState(), capacity: capacity, policy: policy}
}

func (s *shop) pass(d time.Duration) {
	s.now.Time, s.now.Wall = s.now.Time+clock.Time(d), s.now.Wall+clock.Wall(d.Milliseconds())
	s.state.Advance(s.now)
}

// restart goes on from a snapshot.
func (s *shop) restart() {
	restorer := arcs.NewRestorer()
	for part := range s.state.Snapshot() {
		if err := restorer.Add(part); err != nil {
			s.Fatal(err)
		}
	}
	s.state = restorer.State()
	s.pass(0)
}

func (s *shop) command(op arcs.Op, user string) arcs.Command {
	return arcs.Command{
		Op: op, Application: "app", User: user, Resource: "shop", Terms: rules.Terms{Gate: "shop", Capacity: s.capacity},
		Queue: true, Policy: new(s.policy), ThereFor: clock.Time(10 * time.Second),
	}
}

func (s *shop) do(op arcs.Op, user string) bool {
	return s.state.Apply(new(s.command(op, user))).Code == rules.Success
}

func (s *shop) enterWith(user string, address uint64, lot uint32) bool {
	c := s.command(arcs.Enter, user)
	c.Address, c.Lot = address, lot
	return s.state.Apply(&c).Code == rules.Success
}

func (s *shop) expectOrder(want ...string) {
	s.Helper()
	var got []string
	for _, m := range s.state.View("app", s.now).PoolOf("shop").Members(rules.Waiting, 0, 100) {
		got = append(got, m.User)
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the order is %v, want %v", got, want)
	}
}

func (s *shop) expect(what string, got, want bool) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestAWaiterWhoIsAwayHoldsNobodyUpAndKeepsItsRank(t *testing.T) {
	s := newShop(t, 1, rules.Policy{})
	for _, user := range []string{"holder", "sleeper", "leaver", "second", "third"} {
		s.do(arcs.Enter, user)
	}
	s.pass(9 * time.Second)
	s.do(arcs.KeepPlace, "second")
	s.do(arcs.Leave, "holder")
	s.expect("passing those who are there", s.do(arcs.Enter, "second"), false)
	s.pass(2 * time.Second)
	s.expect("passing those who are away", s.do(arcs.Enter, "second"), true)
	s.restart()
	s.pass(14 * time.Minute)
	s.do(arcs.Enter, "third")
	s.do(arcs.Enter, "sleeper")
	s.expectOrder("sleeper", "third")
	s.pass(2 * time.Minute)
	for _, user := range []string{"leaver", "third", "sleeper"} {
		s.do(arcs.Enter, user)
	}
	s.expectOrder("sleeper", "third", "leaver")
}

func TestNobodyIsSetAwayJustAfterAnOutage(t *testing.T) {
	s := newShop(t, 0, rules.Policy{})
	s.do(arcs.Enter, "ann")
	s.pass(9 * time.Second)
	s.state.Advance(clock.Moment{Time: s.now.Time, Outage: true})
	s.restart()
	s.pass(9 * time.Second)
	s.expectOrder("ann")
	s.pass(2 * time.Second)
	s.expectOrder()
}

func TestTheOpeningOrdersThoseWhoAreThereByLot(t *testing.T) {
	s := newShop(t, 1, rules.Policy{Opens: 20_000})
	s.expect("entering early", s.enterWith("absent", 0, 1), false)
	s.expect("taking over early", s.do(arcs.Takeover, "absent"), false)
	s.pass(15 * time.Second)
	s.enterWith("unlucky", 0, 9)
	s.enterWith("lucky", 0, 5)
	s.enterWith("unlucky", 0, 2)
	s.restart()
	s.pass(5 * time.Second)
	s.enterWith("late", 0, 0)
	s.enterWith("absent", 0, 0)
	s.expectOrder("lucky", "unlucky", "absent", "late")
	s.expect("the first", s.do(arcs.Enter, "lucky"), true)
}

func TestAnEarlierVisitIsNoWayPastTheCountdown(t *testing.T) {
	s := newShop(t, 10, rules.Policy{})
	visit := func(user string) bool {
		c := s.command(arcs.Enter, user)
		c.Threshold = 300
		return s.state.Apply(&c).Code == rules.Success
	}
	visit("idle")
	s.pass(time.Hour)
	visit("working")
	s.policy.Opens = s.now.Wall + 60_000
	s.expect("a current holder", visit("working"), true)
	s.expect("an overdue holder", visit("idle"), false)
	s.expectOrder("idle")
}

func TestAPauseIsNoWayPastTheCountdown(t *testing.T) {
	s := newShop(t, 10, rules.Policy{})
	c := s.command(arcs.Enter, "idle")
	c.Threshold = 300
	s.state.Apply(&c)
	s.pass(time.Hour)
	s.policy.Opens = s.now.Wall + 60_000
	s.expect("pausing", s.state.Apply(&arcs.Command{Op: arcs.Pause, Application: "app", Resource: "shop", Control: &controls.Args{}}).Code == rules.Success, true)
	s.expect("an overdue holder", s.do(arcs.Enter, "idle"), false)
}

func TestAnAddressWithItsShareIsServedLast(t *testing.T) {
	s := newShop(t, 3, rules.Policy{PerAddress: 2})
	for n := range 5 {
		s.expect("a greedy request", s.enterWith("greedy"+strconv.Itoa(n), 1, 0), n < 3)
	}
	s.restart()
	s.enterWith("ann", 2, 0)
	s.enterWith("ben", 2, 0)
	s.enterWith("cat", 2, 0)
	s.expectOrder("ann", "ben", "greedy3", "greedy4", "cat")
	s.do(arcs.Leave, "greedy0")
	s.do(arcs.Leave, "greedy1")
	s.enterWith("greedy3", 1, 0)
	s.enterWith("greedy4", 1, 0)
	s.enterWith("dan", 3, 0)
	s.expectOrder("ann", "ben", "greedy3", "dan", "greedy4", "cat")
}

func TestTheRateHoldsInEverySpanAndIsSpreadOut(t *testing.T) {
	const admit, span = 20, 10 * time.Second
	s := newShop(t, 1000, rules.Policy{Admit: admit, Span: clock.Time(span)})
	var grants []clock.Time
	for step := range 1000 {
		// Each holder leaves at once, so the pool keeps closing. Now and then nobody comes for a while.
		for step%300 < 250 && s.do(arcs.Enter, "visitor") {
			grants = append(grants, s.now.Time)
			s.do(arcs.Leave, "visitor")
		}
		s.expect("a takeover past the rate", step%300 < 250 && s.do(arcs.Takeover, "visitor"), false)
		s.do(arcs.Unqueue, "visitor")
		if s.pass(100 * time.Millisecond); step%70 == 0 {
			s.restart()
		}
	}
	for i, at := range grants {
		if i >= admit && at-grants[i-admit] < clock.Time(span) || i >= 5 && at-grants[i-5] < clock.Time(time.Second) {
			t.Fatalf("grant %d came too soon: %v", i, grants[:i+1])
		}
	}
	if len(grants) < 168 {
		t.Errorf("there were %d grants in 85 seconds of demand, want 2 a second", len(grants))
	}
}

func TestAnEstimateDoesNotOutlastTheCapacityOrALull(t *testing.T) {
	for name, change := range map[string]func(*shop){
		"raised": func(s *shop) {
			s.capacity = 6
			s.do(arcs.Resize, "")
			for n := 5; n < 10; n++ {
				s.pass(time.Millisecond)
				s.expect("entering an added seat", s.do(arcs.Enter, strconv.Itoa(n)), true)
			}
		},
		"lull": func(s *shop) { s.pass(10 * time.Minute) },
	} {
		s := newShop(t, 1, rules.Policy{})
		estimate := func() time.Duration {
			c := s.command(arcs.Enter, "11")
			s.state.Apply(&c)
			place, _ := s.state.View("app", s.now).Place(c.Args())
			return place.Estimate
		}
		for n := range 12 {
			s.do(arcs.Enter, strconv.Itoa(n))
		}
		for n := range 4 {
			s.pass(2 * time.Second)
			s.do(arcs.Leave, strconv.Itoa(n))
			s.do(arcs.Enter, strconv.Itoa(n+1))
		}
		before := estimate()
		if change(s); before != 14*time.Second || estimate() != 0 {
			t.Errorf("%s: the estimate went from %v to %v, want from 14s to none", name, before, estimate())
		}
	}
}
