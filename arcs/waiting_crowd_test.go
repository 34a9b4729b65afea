package arcs_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// enterFor is a request from someone who is told to come back within the given time.
func (s *shop) enterFor(user string, lot int, thereFor time.Duration) bool {
	c := s.command(arcs.Enter, user)
	c.Lot, c.ThereFor = uint32(lot), clock.Time(thereFor)
	return s.state.Apply(&c).Code == rules.Success
}

// These are the first 1,200 of a million, who hear of the opening over five minutes.
func TestALargeOpeningUsesItsRateWhileTheFirstAreOnTheirWay(t *testing.T) {
	const crowd, spread, admit = 1200, 300, 200
	s := newShop(t, 5000, rules.Policy{Opens: 1000, Admit: admit, Span: clock.Time(time.Minute)})
	random, due := rand.New(rand.NewPCG(1, 0)), map[int][]int{}
	for rank := range crowd {
		back := 1 + random.IntN(spread)
		s.enterFor(strconv.Itoa(rank), rank, time.Duration(back+5)*time.Second)
		due[back] = append(due[back], rank)
	}
	admitted := 0
	for now := 1; now <= spread; now++ {
		if s.pass(time.Second); now == spread/2 {
			s.restart()
		}
		for _, rank := range due[now] {
			if !s.enterFor(strconv.Itoa(rank), 0, 8*time.Second) {
				due[now+2] = append(due[now+2], rank)
			} else if admitted++; rank > 2*admit*(now+5)/60 {
				t.Fatalf("number %d got in after %d seconds", rank, now)
			}
		}
	}
	const most = admit * spread / 60
	if t.Logf("%d got in, of the %d that the rate allows", admitted, most); admitted < most*7/10 {
		t.Fail()
	}
}

func TestASeatIsKeptForAWaiterWhoseTurnOfTheRateWasPassedOn(t *testing.T) {
	s := newShop(t, 2, rules.Policy{Opens: 1000, Admit: 60, Span: clock.Time(time.Minute)})
	s.enterFor("first", 1, 5*time.Minute)
	s.enterFor("second", 2, 10*time.Second)
	s.enterFor("third", 3, 10*time.Second)
	s.pass(5 * time.Second)
	s.expect("the second", s.do(arcs.Enter, "second"), true)
	s.restart()
	s.pass(2 * time.Second)
	s.expect("the third, for the first's seat", s.do(arcs.Enter, "third"), false)
	s.expectOrder("first", "third")
	s.expect("the first", s.do(arcs.Enter, "first"), true)
}

func TestAnOutageJustBeforeTheOpeningCostsNoLot(t *testing.T) {
	s := newShop(t, 0, rules.Policy{Opens: 60_000})
	s.enterWith("lucky", 0, 1)
	s.enterWith("unlucky", 0, 2)
	// The lucky one's request fails in the outage, and her page tries again only after the opening.
	s.now.Wall += 30_000
	s.state.Advance(clock.Moment{Time: s.now.Time, Wall: s.now.Wall, Outage: true})
	for range 8 {
		s.pass(5 * time.Second)
		s.do(arcs.Enter, "unlucky")
	}
	s.restart()
	s.do(arcs.Enter, "lucky")
	s.expectOrder("lucky", "unlucky")
}

func TestAFullQueueDropsSurplusAndAwayPlacesForThoseWhoAreThere(t *testing.T) {
	for name, limits := range map[string]rules.Limits{"gate": {GatePlaces: 4}, "application": {Places: 4}} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, 0, rules.Policy{PerAddress: 1})
			joins := func(user string, address uint64) bool {
				c := s.command(arcs.Enter, user)
				c.Address, c.Limits = address, limits
				foreseen := s.state.View("app", s.now).MayQueue(c.Args()) == nil
				s.expect("what MayQueue said of "+user, s.state.Apply(&c).Err == nil, foreseen)
				return foreseen
			}
			joins("leaver", 1)
			s.pass(time.Second)
			joins("sleeper", 2)
			s.pass(time.Minute)
			joins("greedy", 3)
			joins("surplus", 3)
			s.restart()
			s.expect("a further surplus place", joins("more", 3), false)
			s.expect("in place of the surplus one", joins("ann", 4), true)
			s.expect("in place of the longest away", joins("ben", 5), true)
			s.do(arcs.KeepPlace, "sleeper")
			s.expectOrder("sleeper", "greedy", "ann", "ben")
			s.expect("when all are there", joins("cat", 6), false)
		})
	}
}

func TestPlacesThatAUserHasLeftDoNotKeepItOutOfAnotherQueue(t *testing.T) {
	s := newShop(t, 0, rules.Policy{})
	for n := range rules.DefaultMaxUserPlaces + 1 {
		c := s.command(arcs.Enter, "ann")
		c.Resource = strconv.Itoa(n)
		s.expect("joining queue "+c.Resource, s.state.Apply(&c).Err == nil, true)
		s.pass(time.Second)
	}
}
