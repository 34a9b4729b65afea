package seats_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

// The sale's times are in seconds from its start.
const (
	saleSeats, saleAdmit, saleShare = 50, 90, 2
	saleOpens, saleCrashes, saleOut = 120, 400, 8
	greedyAddress                   = 1
)

// shopper asks again whenever it is told to, unless it has left or is asleep.
type shopper struct {
	name                          string
	address                       uint64
	arrives, leaves, sleeps, stay int
	// rank is where it should stand, and entered is when it got its seat.
	rank, entered int
	// estimates has the times at which it was told that it would enter, by when it was told.
	estimates map[int]float64
}

func (s *shopper) steady() bool { return s.leaves == 0 && s.sleeps == 0 && s.address != greedyAddress }

// newCrowd returns a greedy address, a pre-queue and a burst after the opening, in the order of their arrival.
func newCrowd(random *rand.Rand) (crowd []*shopper) {
	for n := range 1700 {
		s := &shopper{name: strconv.Itoa(n), address: uint64(n + 2), stay: 20 + random.IntN(21), estimates: map[int]float64{}}
		switch {
		case n < 150:
			s.address = greedyAddress
		case n < 1350:
			s.arrives = (n - 150) / 11
		default:
			s.arrives = saleOpens + 1 + (n-1350)/50
		}
		switch kind := random.IntN(10); {
		case s.address == greedyAddress:
		case kind == 0:
			s.leaves = s.arrives + 1
		case kind == 1:
			s.leaves = s.arrives + 1 + random.IntN(900)
		case kind == 2:
			s.sleeps = saleOpens + 10 + random.IntN(600)
		}
		crowd = append(crowd, s)
	}
	return crowd
}

// runSale goes on until the queue is empty. It returns the times of the grants.
func runSale(r *nodetest.Rig, crowd []*shopper) (grants []time.Time) {
	start := time.Now()
	policy := &rules.Policy{
		KeepPlace: clock.Time(15 * time.Minute), PerAddress: saleShare, Admit: saleAdmit, Span: clock.Time(time.Minute),
		Opens: clock.Wall(start.Add(saleOpens * time.Second).UnixMilli()),
	}
	due, holders := map[int][]*shopper{}, 0
	for n, s := range crowd {
		due[s.arrives], s.rank = append(due[s.arrives], s), len(crowd)+n
	}
	for now := 0; len(due) > 0; now++ {
		switch time.Sleep(time.Until(start.Add(time.Duration(now) * time.Second))); now {
		case saleOpens:
			r.Inspect(nodetest.App, func(v arcs.View) {
				for _, m := range v.PoolOf("sale").Members(rules.Waiting, 0, len(crowd)) {
					n, _ := strconv.Atoi(m.User)
					crowd[n].rank = m.Position
				}
			})
		case saleCrashes:
			r.Crash(saleOut * time.Second)
			for end := now + saleOut; now < end; now++ {
				due[end] = append(due[end], due[now]...)
				delete(due, now)
			}
		}
		for _, s := range due[now] {
			c := visit(s.name)
			c.Resource, c.Capacity, c.Policy, c.Address = "sale", saleSeats, policy, s.address
			next := s.sleeps + 130
			switch {
			case s.entered > 0:
				r.Logout(s.name)
				holders--
				continue
			case s.leaves > 0 && now >= s.leaves:
				continue
			case s.sleeps > 0 && now >= s.sleeps && now < next:
			default:
				o := enter(r, c)
				if next = now + int(o.ComeBack.Seconds()); o.Holding {
					s.entered, next, grants = now, now+s.stay, append(grants, time.Now())
					holders++
				} else if o.Estimate > 0 {
					s.estimates[now] = o.Estimate.Seconds()
				}
				if holders > saleSeats || now < saleOpens && (o.Holding || o.Position > 0) {
					r.Fatalf("at %d, with %d holders: %+v", now, holders, o)
				}
			}
			due[next] = append(due[next], s)
		}
		delete(due, now)
	}
	return grants
}

// The seed fixes the crowd. The node draws its own lots, so the bounds are far outside what chance gives.
func TestASale(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		crowd := newCrowd(rand.New(rand.NewPCG(1, 0)))
		grants := runSale(r, crowd)
		for i := saleAdmit; i < len(grants); i++ {
			if span := grants[i].Sub(grants[i-saleAdmit]); span < time.Minute {
				r.Fatalf("%d grants in %v", saleAdmit+1, span)
			}
		}
		expectUniformOrder(r, slices.DeleteFunc(slices.Clone(crowd), func(s *shopper) bool { return !s.steady() || s.arrives >= saleOpens }))
		expectOrderHeld(r, crowd)

		var misses []float64
		for _, s := range crowd {
			for at, estimate := range s.estimates {
				if wait := float64(s.entered - at); s.steady() {
					misses = append(misses, math.Abs(estimate-wait)/wait)
				}
			}
		}
		slices.Sort(misses)
		if r.Logf("the median estimate is off by %.2f", misses[len(misses)/2]); misses[len(misses)/2] > 0.25 {
			r.Fail()
		}
	})
}

// expectUniformOrder takes shoppers by arrival, and compares the fifth in which each came with the fifth that it drew.
func expectUniformOrder(r *nodetest.Rig, early []*shopper) {
	const parts, chanceOfOneInABillion = 5, 76
	drawn := slices.SortedFunc(slices.Values(early), func(x, y *shopper) int { return x.rank - y.rank })
	var counts [parts * parts]float64
	for i, s := range early {
		counts[i*parts/len(early)*parts+slices.Index(drawn, s)*parts/len(early)]++
	}
	expected, chiSquare := float64(len(early))/float64(len(counts)), 0.0
	for _, count := range counts {
		chiSquare += (count - expected) * (count - expected) / expected
	}
	if chiSquare > chanceOfOneInABillion {
		r.Errorf("the order depends on the arrival: %v", counts)
	}
}

func expectOrderHeld(r *nodetest.Rig, crowd []*shopper) {
	// Several seats are on offer at once, and each waiter learns of its own when it next asks.
	const lag = 5 + saleOut
	byRank := slices.SortedFunc(slices.Values(crowd), func(x, y *shopper) int { return x.rank - y.rank })
	firstBehind, lastHonest := math.MaxInt32, 0
	for i, s := range slices.Backward(byRank) {
		if s.leaves == 0 && s.entered == 0 {
			r.Fatalf("%s never got in", s.name)
		}
		if s.address == greedyAddress || s.leaves > 0 {
			continue
		}
		// Someone who slept through their turn is next once they wake. That can take
		// the seat that was on offer to this shopper, who then has to ask once more.
		latest := firstBehind + lag
		for _, ahead := range byRank[:i] {
			if ahead.sleeps > 0 && ahead.entered >= firstBehind && ahead.entered <= s.entered {
				latest += 5
			}
		}
		if s.entered > latest && (s.sleeps == 0 || s.entered > s.sleeps+130+2*lag) {
			r.Errorf("%s entered at %d, after someone behind did at %d", s.name, s.entered, firstBehind)
		}
		firstBehind, lastHonest = min(firstBehind, s.entered), max(lastHonest, s.entered)
	}
	early := slices.DeleteFunc(byRank, func(s *shopper) bool { return s.address != greedyAddress || s.entered > lastHonest-lag })
	if len(early) > saleShare {
		r.Errorf("the greedy address got %d seats while others waited", len(early))
	}
}
