package arcs_test

import (
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

func TestLargeSnapshotComesInSmallParts(t *testing.T) {
	users := numbered("user", 5000)
	s := fullPool(t, users, 60)
	for i, user := range users {
		switch i % 3 {
		case 0:
			mustGive(t, s, arcs.Command{Op: arcs.End, Application: app, User: user}, rules.Success)
		case 1:
			mustGive(t, s, enter(user, "desk of "+user, 1, 60), rules.Success)
		}
	}
	for _, resource := range numbered(strings.Repeat("r", rules.MaxIdentifierBytes-3), 100) {
		c := bind(users[1], resource, -1)
		c.Given, c.Data = c.Given|rules.GivenData, strings.Repeat("d", rules.MaxDataBytes)
		mustGive(t, s, c, rules.Success)
	}
	s.Apply(&arcs.Command{Op: arcs.Begin, Application: "second", User: "alice"})
	want := read(s.View(app, clock.Moment{Wall: startWall}).Report("", ""))

	// The state moves on while the snapshot is being read.
	snapshot := s.Snapshot()
	var writer sync.WaitGroup
	writer.Go(func() {
		s.Advance(at(time.Second))
		for _, user := range users {
			s.Apply(new(leavePool(user)))
		}
	})
	stored := encodeParts(t, snapshot)
	writer.Wait()

	if len(stored) < 8 {
		t.Errorf("the snapshot has only %d parts", len(stored))
	}
	for i, data := range stored {
		if len(data) > 300<<10 {
			t.Errorf("part %d has %d bytes", i, len(data))
		}
	}
	restored := restore(t, snapshot)
	if got := read(restored.View(app, clock.Moment{Wall: startWall}).Report("", "")); !got.equal(want) {
		t.Errorf("wrong rows: %d users and %d bindings, want %d and %d", len(got.users), len(got.bindings), len(want.users), len(want.bindings))
	}
	if _, ok := restored.View("second", clock.Moment{}).Session("alice"); !ok {
		t.Error("the second application is lost")
	}

	// Go panics if an iterator carries on after its reader has stopped.
	for wanted := range stored {
		for range snapshot {
			if wanted--; wanted < 0 {
				break
			}
		}
	}
}

func TestContradictoryPartsAreRefused(t *testing.T) {
	s := fullPool(t, []string{"alice", "bob"}, 60)
	mustGive(t, s, join("carol", 2), rules.Refused)
	mustGive(t, s, join("dave", 2), rules.Refused)
	stored := encodeParts(t, s.Snapshot())
	for _, test := range []struct {
		name, cause string
		damage      func(c, next *arcs.Part)
	}{
		{"no application", "before any application", func(c, _ *arcs.Part) { c.Application = nil }},
		{"application twice", "application \"app\" comes twice", func(c, next *arcs.Part) { next.Application = c.Application }},
		{"user twice", "user \"bob\" comes twice", func(c, next *arcs.Part) { next.Users = c.Users[1:] }},
		{"resource twice", "resource \"pool\" comes twice", func(c, next *arcs.Part) { next.Resources = c.Resources }},
		{"binding twice", "repeats a holder", func(c, next *arcs.Part) { next.Leases = c.Leases }},
		{"two seats for a user", "repeats a holder", func(c, _ *arcs.Part) { c.Leases[1].User = c.Leases[0].User }},
		{"two users on a seat", "or a seat", func(c, _ *arcs.Part) { c.Leases[1].SeatNumber = c.Leases[0].SeatNumber }},
		{"negative seat", "or a seat", func(c, _ *arcs.Part) { c.Leases[0].SeatNumber = -1 }},
		{"missing user", "no user", func(c, _ *arcs.Part) { c.Users = c.Users[:1] }},
		{"user 0", "no user", func(c, _ *arcs.Part) { c.Leases[0].User = 0 }},
		{"missing resource", "no resource", func(c, _ *arcs.Part) { c.Resources = nil }},
		{"fence not yet given", "past the last fence", func(c, _ *arcs.Part) { c.Application.LastFence = 1 }},
		{"user number not yet given", "past the last user", func(c, _ *arcs.Part) { c.Application.LastUser = 1 }},
		{"no fence left", "out of range", func(c, _ *arcs.Part) { c.Application.LastFence = math.MaxUint64 }},
		{"no fence left for a new application", "out of range", func(c, _ *arcs.Part) { c.FenceFloor = math.MaxUint64 }},
		{"no request left", "out of range", func(c, _ *arcs.Part) { c.Application.LastRequest = math.MaxUint64 }},
		{"no episode left", "out of range", func(c, _ *arcs.Part) { c.Application.Usage.LastEpisode = math.MaxUint64 }},
		{"no event left", "out of range", func(c, _ *arcs.Part) { c.Feed.Header.LastID = math.MaxUint64 }},
		{"no time left", "out of range", func(c, _ *arcs.Part) { c.Time = math.MaxInt64 }},
		{"held neither way", "neither", func(c, _ *arcs.Part) { c.Leases[0].Bound = false }},
		{"only places", "before any application", func(c, _ *arcs.Part) { *c = arcs.Part{Stored: rules.Stored{Places: c.Places}} }},
		{"queue of no resource", "names no resource", func(c, _ *arcs.Part) { c.Queues[0].Pool = 2 }},
		{"queue twice", "a resource that has a queue", func(c, next *arcs.Part) { next.Queues = c.Queues }},
		{"queue number twice", "queue 1 comes twice", func(c, next *arcs.Part) {
			next.Resources, next.Queues = []string{"other"}, slices.Clone(c.Queues)
			next.Queues[0].Pool = 2
		}},
		{"queue number not yet given", "past the last arrival", func(c, _ *arcs.Part) { c.Queues[0].Number = 3 }},
		{"missing queue", "names no queue", func(c, _ *arcs.Part) { c.Queues = nil }},
		{"place for resource 0", "names no queue", func(c, _ *arcs.Part) { c.Places[0].Pool = 0 }},
		{"arrival twice", "place 1 comes twice", func(c, _ *arcs.Part) { c.Places[1].Arrival = 1 }},
		{"arrival not yet given", "past the last arrival", func(c, _ *arcs.Part) { c.Application.LastArrival = 1 }},
		{"two places for a user", "already waits", func(c, _ *arcs.Part) { c.Places[1].User = "carol" }},
		{"place for a holder", "already holds", func(c, _ *arcs.Part) { c.Places[1].User = "bob" }},
	} {
		t.Run(test.name, func(t *testing.T) {
			parts := append(decodeParts(t, stored), new(arcs.Part))
			test.damage(parts[1], parts[2])
			restorer := arcs.NewRestorer()
			for _, part := range parts {
				if err := restorer.Add(part); err != nil {
					if !strings.Contains(err.Error(), test.cause) {
						t.Errorf("the error is %q, want it to say %q", err, test.cause)
					}
					return
				}
			}
			t.Error("the parts were accepted")
		})
	}
}

func TestAStoredResourceThatNobodyHoldsIsForgotten(t *testing.T) {
	s := fullPool(t, []string{"alice"}, 60)
	mustGive(t, s, join("bob", 1), rules.Refused)
	parts := decodeParts(t, encodeParts(t, s.Snapshot()))
	c := parts[len(parts)-1]
	c.Resources, c.Leases, c.Places = append(c.Resources, "with no queue"), nil, nil
	if got := restore(t, slices.Values(parts)).View(app, at(0)).Totals().Pools; got != 0 {
		t.Errorf("%d resources are left", got)
	}
}
