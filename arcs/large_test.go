package arcs_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// fullPool gives each user, in order, a session and a seat of "pool".
func fullPool(tb testing.TB, users []string, threshold float64) *arcs.State {
	s := arcs.NewState()
	s.Advance(at(0))
	for _, user := range users {
		mustGive(tb, s, begin(user, threshold), rules.Success)
		mustGive(tb, s, bind(user, "pool", len(users)), rules.Success)
	}
	return s
}

func TestLargePoolEvictsLongestOverdueFirst(t *testing.T) {
	users := numbered("holder", 2000)
	s := fullPool(t, users, 60)
	seats := rand.New(rand.NewPCG(1, 2)).Perm(len(users))
	for i, seat := range seats {
		s.Advance(at(time.Duration(i+1) * time.Millisecond))
		mustGive(t, s, begin(users[seat], 60), rules.Success)
	}

	const overdueCount = 1500
	s.Advance(at(time.Minute + overdueCount*time.Millisecond + 1))
	for i, user := range numbered("newcomer", overdueCount) {
		mustGive(t, s, begin(user, 0), rules.Success)
		events := mustGive(t, s, bind(user, "pool", len(users)), rules.Success)
		if len(events) != 3 || events[0].User != users[seats[i]] || events[2].Seat != seats[i] {
			t.Fatalf("%s caused %v, want it to take seat %d from its holder", user, events, seats[i])
		}
	}
	mustGive(t, s, begin("late", 0), rules.Success)
	mustGive(t, s, bind("late", "pool", len(users)), rules.Refused)
}

func TestLargePoolFillsLowestSeatsFirst(t *testing.T) {
	users := numbered("holder", 2000)
	s := fullPool(t, users, 0)
	freed := rand.New(rand.NewPCG(3, 4)).Perm(len(users))[:1000]
	for _, seat := range freed {
		mustGive(t, s, leavePool(users[seat]), rules.Success)
	}
	slices.Sort(freed)
	for _, s := range []*arcs.State{restore(t, s.Snapshot()), s} {
		for i, user := range numbered("visitor", len(freed)) {
			if got := s.Apply(new(enter(user, "pool", len(users), 0))); got.Seat != freed[i] || got.Fence != uint64(len(users)+i+1) {
				t.Fatalf("%s got %+v, want seat %d", user, got, freed[i])
			}
		}
	}
}

// Pools of up to 512 holders are copied for a Report, and larger ones frozen.
func TestReportOfPoolIsOfOneInstant(t *testing.T) {
	for _, size := range []int{512, 513, 1500} {
		users := numbered("holder", size)
		s := fullPool(t, users, 0)
		mustGive(t, s, enter("bystander", "other", 1, 0), rules.Success)
		mustGive(t, s, leavePool(users[0]), rules.Success)
		mustGive(t, s, bind(users[0], "pool", size), rules.Success)

		var want tables
		start := startWall.Time()
		for i, user := range users {
			want.users = append(want.users, rules.UserRow{User: user, Initial: start, Activity: start})
			want.bindings = append(want.bindings, rules.BindingRow{
				User: users[(i+1)%size], Resource: "pool", Initial: start, Update: start, Capacity: int32(size),
			})
		}
		report := s.View(app, clock.Moment{Wall: startWall}).Report("", "pool")
		check := func() {
			if got := read(report); !got.equal(want) {
				t.Errorf("wrong rows for %d holders: %d users and %d bindings", size, len(got.users), len(got.bindings))
			}
		}
		var reader sync.WaitGroup
		reader.Go(check)
		s.Advance(at(time.Second))
		for _, user := range users {
			s.Apply(&arcs.Command{Op: arcs.End, Application: app, User: user})
			s.Apply(new(enter("new "+user, "pool", size, 0)))
		}
		reader.Wait()
		check()
	}
}

func TestMassExpiryIsSpreadOverBatches(t *testing.T) {
	const visitors = 2500
	s := arcs.NewState()
	for _, user := range numbered("visitor", visitors) {
		mustGive(t, s, enter(user, "shop", rules.Unlimited, 1), rules.Success)
	}
	s.Advance(at(time.Hour))
	if s.TimeMatters() || s.Due(at(24*time.Hour).Time) {
		t.Fatal("ticks are wanted while everyone is overdue and nobody is to be dropped")
	}
	moment := at(25 * time.Hour)
	for dropped := 0; dropped < visitors; {
		if !s.Due(moment.Time) {
			t.Fatalf("no tick is wanted after dropping %d", dropped)
		}
		s.Advance(moment)
		n := len(s.TakeEvents())
		if n == 0 || n == visitors {
			t.Fatalf("one batch dropped %d", n)
		}
		dropped += n
	}
	if left := read(s.View(app, clock.Moment{Wall: moment.Wall}).Report("", "")); !left.equal(tables{}) || s.Due(moment.Time) {
		t.Fatalf("%d users are left, or ticks go on", len(left.users))
	}
}

func TestLongNamesAreBounded(t *testing.T) {
	s, long := arcs.NewState(), strings.Repeat("n", 129)
	mustGive(t, s, begin("ann", 0), rules.Success)
	mustGive(t, s, bind("ann", long, 0), rules.Success)
	for _, user := range numbered(long, 499_999) {
		s.Apply(new(begin(user, 0)))
		s.TakeEvents()
	}
	for _, c := range []arcs.Command{begin(long, 0), bind("ann", long+"er", 0), enter(long, "shop", 1, 0)} {
		if result := s.Apply(&c); !errors.Is(result.Err, rules.ErrLimit) || len(s.TakeEvents()) > 0 {
			t.Errorf("operation %d gave %+v, or changed something", c.Op, result)
		}
	}
	mustGive(t, s, enter(long[1:], long, 2, 0), rules.Success)
	mustGive(t, s, arcs.Command{Op: arcs.End, Application: app, User: long + "1"}, rules.Success)
	mustGive(t, s, begin(long, 0), rules.Success)
}
