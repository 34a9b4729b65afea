package arcs

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// View reads an application for operators. It counts as nobody's activity, and
// no method takes longer than its result is long. It is valid until the state
// next changes.
type View struct {
	a    *application
	now  Time
	wall Wall
}

// View returns an application as of a moment no earlier than Now.
func (s *State) View(application string, m Moment) View {
	return View{s.readable(application), m.Time, m.Wall}
}

// Totals are an application's sizes, overdue holders included.
type Totals struct {
	Users, Bindings, Pools, Waiting int
	// Saved counts the resources that have state.
	Jobs, Saved int
}

// Totals returns the application's sizes.
func (v View) Totals() Totals {
	jobs, saved := v.a.work.Len()
	return Totals{v.a.users.Len(), v.a.bindings.Len(), v.a.pools.Len(), v.a.places.Len(), jobs, saved}
}

// Occupancy counts those who hold or wait for a pool, or for all of a gate's.
type Occupancy struct{ Current, Overdue, Waiting int }

// Pool describes one resource.
type Pool struct {
	Resource string
	// Capacity is the one that the latest caller was held to.
	Capacity int
	Occupancy
}

// Pool returns a resource, and whether anyone holds it, waits for it or has used it.
func (v View) Pool(resource string) (Pool, bool) {
	a, result := v.a, Pool{Resource: resource}
	series, ps := a.usage.Find(resource), a.poolByName.find(resource)
	if series != nil {
		result.Capacity = int(series.Capacity)
	}
	if ps == 0 {
		return result, series != nil
	}
	p := a.pools.At(ps)
	result.Current = a.currentHolders(p, v.now)
	result.Overdue = p.holders.Len() - result.Current
	if p.queue != 0 {
		result.Waiting = a.queueOf(ps).everyone.Len()
	}
	if latest, ok := p.holders.At(p.holders.Len() - 1); series == nil && ok {
		result.Capacity = a.bindings.At(latest.Slot).heldTo()
	}
	return result, true
}

// heldTo is the capacity under which the binding was made.
func (b *binding) heldTo() int {
	switch {
	case !b.byAPI():
		return int(b.gate.Capacity)
	case b.capacity > 0:
		return int(b.capacity)
	}
	return b.imposes()
}

// Resources names up to most of the resources that someone holds or waits for.
// Those with a usage history of their own come first, and jobs' running chunks
// last, though it may have to pass over all of those.
func (v View) Resources(most int) (names []string) {
	for _, s := range v.a.usage.Tracked() {
		if len(names) < most && !s.Rest && v.a.poolByName.find(s.Resource) != 0 && !v.isRunningChunk(s.Resource) {
			names = append(names, s.Resource)
		}
	}
	var chunks []string
	for _, p := range v.a.pools.All() {
		switch running := v.isRunningChunk(p.name); {
		case len(names) >= most:
			return names
		case running && len(chunks) < most:
			chunks = append(chunks, p.name)
		case !running && v.a.usage.Find(p.name) == nil:
			names = append(names, p.name)
		}
	}
	return append(names, chunks[:max(min(most-len(names), len(chunks)), 0)]...)
}

func (v View) isRunningChunk(pool string) bool {
	chunk, isChunk := v.a.work.ChunkOf(pool)
	return isChunk && !chunk.Finished()
}

// RunningChunks counts the pools that are unfinished chunks of jobs.
func (v View) RunningChunks() int { return v.a.work.Running() }

// Job describes one, if it exists, and names the lowest of its running chunks, up to most.
func (v View) Job(id string, most int) (summary work.Summary, running []string, found bool) {
	j := v.a.work.Job(id)
	if j == nil {
		return summary, nil, false
	}
	occupied := j.Occupied()
	for _, n := range occupied[:min(most, len(occupied))] {
		running = append(running, work.Chunk{Job: j, Number: n}.Resource())
	}
	return j.Summary(), running, true
}

// APIResources names the resources that are a Group of their own: those that
// the API named first, and a gate's one pool while it is in use, which the API
// may go on with once the gate is gone.
func (v View) APIResources() (names []string) {
	for _, s := range v.a.usage.Tracked() {
		if !s.Rest && (s.Gate == "" || s.Gate == s.Resource && v.a.poolByName.find(s.Resource) != 0) {
			names = append(names, s.Resource)
		}
	}
	return names
}

// GateLoad sums the seats and places of all the pools of a gate, named by its
// resource as the config writes it.
func (v View) GateLoad(name string) Occupancy {
	g := v.a.gateByName[name]
	if g == nil {
		return Occupancy{}
	}
	overdue := g.seats.CountBefore(ranked.Entry{Key: int64(v.now)})
	return Occupancy{Current: g.seats.Len() - overdue, Overdue: overdue, Waiting: g.places}
}

// Membership is how a user stands in a pool.
type Membership string

// The memberships.
const (
	Current Membership = "current"
	Overdue Membership = "overdue"
	Waiting Membership = "waiting"
)

// Member is one user who holds or waits for one resource.
type Member struct {
	User, Resource string
	State          Membership
	// Since is when the user got the binding or the place.
	Since time.Time
	// Idle, Seat, Fence and the ways of holding are a holder's.
	Idle          time.Duration
	Seat          int
	Fence         uint64
	ByAPI, ByGate bool
	// Position and Priority are a waiter's.
	Position, Priority int
}

// Members returns part of one of a pool's lists: holders by how soon they are
// overdue, and waiters in their order.
func (v View) Members(resource string, state Membership, skip, most int) (members []Member) {
	ps := v.a.poolByName.find(resource)
	if ps == 0 || skip < 0 {
		return nil
	}
	p := v.a.pools.At(ps)
	overdue := p.holders.Len() - v.a.currentHolders(p, v.now)
	set, from, to := &p.holders, 0, 0
	switch {
	case state == Overdue:
		to = overdue
	case state == Current:
		from, to = overdue, set.Len()
	case state == Waiting && p.queue != 0:
		set = &v.a.queueOf(ps).everyone
		to = set.Len()
	}
	for i := from + min(skip, to); i < to && len(members) < most; i++ {
		if e, _ := set.At(i); state == Waiting {
			members = append(members, v.waiter(e.Slot))
		} else {
			members = append(members, v.holder(e.Slot))
		}
	}
	return members
}

// Memberships returns up to most of a user's bindings and places, and whether
// the user is known at all.
func (v View) Memberships(userName string, most int) (members []Member, known bool) {
	us, places := v.a.userByName.find(userName), v.a.placesOf[userName]
	if us != 0 {
		bindings := v.a.users.At(us).bindings()
		for _, bs := range bindings[:min(most, len(bindings))] {
			members = append(members, v.holder(bs))
		}
	}
	for _, ws := range places[:min(most-len(members), len(places))] {
		members = append(members, v.waiter(ws))
	}
	return members, us != 0 || len(places) > 0
}

// Membership returns a user's binding of a resource, or place in its queue.
func (v View) Membership(userName, resource string) (Member, bool) {
	if _, bs := v.a.find(userName, resource); bs != 0 {
		return v.holder(bs), true
	}
	if ws := v.a.placeOf(userName, v.a.poolByName.find(resource)); ws != 0 {
		return v.waiter(ws), true
	}
	return Member{}, false
}

func (v View) holder(bs slot) Member {
	b := v.a.bindings.At(bs)
	u, active, state := v.a.users.At(b.user), b.update, Current
	if b.byAPI() {
		active = max(active, u.activity)
	}
	if v.a.bindingDeadline(b) < v.now {
		state = Overdue
	}
	return Member{
		User: u.name, Resource: v.a.pools.At(b.pool).name, State: state, Since: b.initial.Time(),
		Idle: time.Duration(max(v.wall-active, 0)) * time.Millisecond,
		Seat: int(b.seat), Fence: b.fence, ByAPI: b.byAPI(), ByGate: b.gate != nil,
	}
}

func (v View) waiter(ws slot) Member {
	w := v.a.places.At(ws)
	return Member{
		User: w.User, Resource: v.a.pools.At(w.Resource).name, State: Waiting,
		Since:    v.wall.Time().Add(-time.Duration(v.now - w.Joined)).Truncate(time.Millisecond),
		Position: v.a.queueOf(w.Resource).everyone.CountBefore(w.entry(ws)) + 1, Priority: int(w.Priority),
	}
}

// Usage returns the history of a resource, or with none of all, by the hour or
// by usage.FineStep. Any goroutine may read it later.
func (v View) Usage(resource string, step time.Duration) iter.Seq[usage.Report] {
	return v.a.usage.Reports(resource, step, time.Duration(v.now))
}

// Names has an application's names at one instant. Any goroutine may search it later.
type Names struct{ records frozen }

// Names freezes the application's names.
func (v View) Names() Names { return Names{v.a.freeze()} }

// Search returns up to most users, and as many resources, whose names have the
// text in any letter case. It reads every name.
func (n Names) Search(text string, most int) (users, resources []string) {
	text = strings.ToLower(text)
	// collect reports whether the list has room for more.
	collect := func(list *[]string, name string) bool {
		if len(*list) < most && strings.Contains(strings.ToLower(name), text) && !slices.Contains(*list, name) {
			*list = append(*list, name)
		}
		return len(*list) < most
	}
	for _, u := range n.records.users.All() {
		if !collect(&users, u.name) {
			break
		}
	}
	for _, w := range n.records.places.All() {
		if !collect(&users, w.User) {
			break
		}
	}
	for _, p := range n.records.pools.All() {
		if !collect(&resources, p.name) {
			break
		}
	}
	return users, resources
}
