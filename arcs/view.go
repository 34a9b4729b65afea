package arcs

import (
	"iter"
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

// Usage returns the history of a resource, or with none of all, by the hour or
// by usage.FineStep. Any goroutine may read it later.
func (v View) Usage(resource string, step time.Duration) iter.Seq[usage.Report] {
	return v.a.usage.Reports(resource, step, time.Duration(v.now))
}
