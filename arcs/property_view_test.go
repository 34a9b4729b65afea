package arcs_test

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
)

// inspect reads what an operator can, as of a time that no batch has reached.
// The plain state's holders stay unread, so a read that left a mark would show.
func (h *history) inspect(t *rapid.T) {
	pause := h.pause(t)
	later := clock.Moment{Time: h.moment.Time + clock.Time(pause), Wall: h.moment.Wall + clock.Wall(pause.Milliseconds())}
	for _, m := range h.models {
		for _, when := range []clock.Moment{later, h.moment} {
			h.compareView(t, h.questioned.View(m.name, when), m, when)
			for _, step := range []time.Duration{time.Hour, usage.FineStep} {
				want := slices.Collect(h.plain.View(m.name, when).Usage("", step))
				for name, s := range h.others() {
					if got := slices.Collect(s.View(m.name, when).Usage("", step)); !reflect.DeepEqual(got, want) {
						t.Fatalf("the %s state's usage is\n%+v, but the plain one's\n%+v", name, got, want)
					}
				}
			}
		}
	}
}

func (h *history) compareView(t *rapid.T, v arcs.View, m *model, when clock.Moment) {
	byResource, byUser, byGate := map[string][]rules.Member{}, map[string][]rules.Member{}, map[string]rules.Occupancy{}
	members := m.members(when)
	for _, member := range members {
		byResource[member.Resource], byUser[member.User] = append(byResource[member.Resource], member), append(byUser[member.User], member)
	}
	if got, want := v.Totals(), (arcs.Totals{Counts: rules.Counts{Users: len(m.users), Bindings: len(m.bindings), Pools: len(byResource), Waiting: count(m.places, modelPlace.there)}, Jobs: len(m.jobs), Saved: len(m.states)}); got != want {
		t.Fatalf("the totals are %+v, want %+v", got, want)
	}
	if got, want := slices.Sorted(slices.Values(v.Resources(100))), slices.Sorted(maps.Keys(byResource)); !slices.Equal(got, want) {
		t.Fatalf("the resources are %v, want %v", got, want)
	}
	for _, resource := range h.resourceNames {
		comparePool(t, v, resource, slices.DeleteFunc(byResource[resource], func(member rules.Member) bool {
			return member.State == rules.Waiting && m.place(member.User, resource).away
		}))
	}
	for _, user := range h.userNames {
		got, known := v.Memberships(user, 100)
		if want := byUser[user]; !sameMembers(got, want) || known != (want != nil || m.user(user) != nil) {
			t.Fatalf("%s has %+v, %t; want %+v", user, got, known, want)
		}
	}

	for _, b := range m.bindings {
		load := byGate[b.gateName]
		if b.gate.deadline() >= when.Time {
			load.Current++
		} else if b.gate.held {
			load.Overdue++
		}
		byGate[b.gateName] = load
	}
	for _, gate := range []string{"", "g0", "g1"} {
		want := byGate[gate]
		want.Waiting = count(m.places, func(p modelPlace) bool { return p.gate == gate && p.there() })
		if got := v.GateLoad(gate); got != want {
			t.Fatalf("the gate %q has %+v, want %+v", gate, got, want)
		}
	}
}

func comparePool(t *rapid.T, v arcs.View, resource string, members []rules.Member) {
	pool, _ := v.Pool(resource)
	for state, counted := range map[rules.Membership]int{rules.Current: pool.Current, rules.Overdue: pool.Overdue, rules.Waiting: pool.Waiting} {
		want := slices.DeleteFunc(slices.Clone(members), func(member rules.Member) bool { return member.State != state })
		got := append(v.PoolOf(resource).Members(state, 0, 2), v.PoolOf(resource).Members(state, 2, 100)...)
		for _, member := range want {
			if state != rules.Waiting {
				counted -= max(member.Count-1, 0)
			}
		}
		// The order of current holders may trail their latest activity.
		if counted != len(want) || !sameMembers(got, want) || state != rules.Current && !slices.Equal(got, want) {
			t.Fatalf("%s has %d %s:\n%+v, want\n%+v", resource, counted, state, got, want)
		}
	}
}

func sameMembers(a, b []rules.Member) bool {
	sorted := func(members []rules.Member) []rules.Member {
		return slices.SortedFunc(slices.Values(members), func(x, y rules.Member) int {
			return cmp.Or(cmp.Compare(x.User, y.User), cmp.Compare(x.Resource, y.Resource))
		})
	}
	return slices.Equal(sorted(a), sorted(b))
}

// members lists the holders by deadline, and then the waiters by position.
func (m *model) members(when clock.Moment) (members []rules.Member) {
	holders := m.matching("", "")
	slices.SortStableFunc(holders, func(a, b modelBinding) int { return cmp.Compare(m.bindingDeadline(a), m.bindingDeadline(b)) })
	for _, b := range holders {
		member := rules.Member{
			User: b.User, Resource: b.Resource, State: rules.Current, Since: b.Initial, Idle: when.Wall.Time().Sub(b.Update),
			Count: shownCount(b.units()), Seat: b.seat, Fence: b.fence, ByAPI: b.byAPI, ByGate: b.gate.held,
		}
		if b.byAPI {
			member.Idle = min(member.Idle, when.Wall.Time().Sub(m.user(b.User).Activity))
		}
		if member.Idle = max(member.Idle, 0); m.bindingDeadline(b) < when.Time {
			member.State = rules.Overdue
		}
		members = append(members, member)
	}
	for _, p := range m.places {
		position := 1 + count(m.line(p.resource), func(other modelPlace) bool { return inOrder(other, p) < 0 })
		members = append(members, rules.Member{
			User: p.user, Resource: p.resource, State: rules.Waiting, Count: shownCount(p.units), Position: position, Priority: int(p.priority),
			Since: when.Wall.Time().Add(time.Duration(p.joined - when.Time)).Truncate(time.Millisecond),
		})
	}
	slices.SortStableFunc(members, func(a, b rules.Member) int { return cmp.Compare(a.Position, b.Position) })
	return members
}
