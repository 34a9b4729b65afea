package arcs

import (
	"iter"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// View reads one application: its leases, and what the extensions keep. Reading is nobody's
// activity. A View is valid until the state next changes.
type View struct {
	rules.View
	a *application
}

// View returns an application as of a moment that is no earlier than Now. One that has
// had no command yet reads as empty.
func (s *State) View(name string, at clock.Moment) View {
	if a := s.byName[name]; a != nil {
		return a.view(at)
	}
	return newApplication(name, s.now, nil).view(at)
}

func (a *application) view(at clock.Moment) View { return View{a.leases.View(at), a} }

// Totals are an application's sizes, with overdue holders included.
type Totals struct {
	rules.Counts
	// Saved counts the resources that have saved state.
	Jobs, Saved int
}

// Totals returns the application's sizes.
func (v View) Totals() Totals {
	jobs, saved := v.a.work.Ledger.Len()
	return Totals{v.Counts(), jobs, saved}
}

// Pool describes one resource.
type Pool struct {
	Resource string
	// Capacity is the one that the latest caller was held to.
	Capacity int
	rules.Occupancy
}

// Pool describes a resource, and reports whether anyone holds it, waits for it or has used it.
func (v View) Pool(resource string) (Pool, bool) {
	pool := v.PoolOf(resource)
	occupancy := pool.Occupancy()
	if series := v.a.meter.History.Find(resource); series != nil {
		return Pool{resource, int(series.Capacity), occupancy}, true
	}
	return Pool{resource, pool.LatestCapacity(), occupancy}, v.InUse(resource)
}

// Resources names up to most of the resources that are in use. Those with a usage history
// of their own come first. Jobs' running chunks come last, though it may take as long as
// passing over all of them.
func (v View) Resources(most int) (names []string) {
	history := &v.a.meter.History
	for _, s := range history.Tracked() {
		if len(names) < most && !s.Rest && v.InUse(s.Resource) && !v.isRunningChunk(s.Resource) {
			names = append(names, s.Resource)
		}
	}
	var chunks []string
	for resource := range v.ResourcesInUse() {
		switch running := v.isRunningChunk(resource); {
		case len(names) >= most:
			return names
		case running && len(chunks) < most:
			chunks = append(chunks, resource)
		case !running && history.Find(resource) == nil:
			names = append(names, resource)
		}
	}
	return append(names, chunks[:max(min(most-len(names), len(chunks)), 0)]...)
}

func (v View) isRunningChunk(resource string) bool {
	chunk, isChunk := v.a.work.Ledger.ChunkOf(resource)
	return isChunk && !chunk.Finished()
}

// Group returns the name under which metrics count a resource's events.
func (v View) Group(resource string) string { return v.a.meter.Group(resource) }

// APIResources names the resources that are a Group of their own. Those are the ones that
// the API named first. A gate's one fixed pool counts too while it is in use, since the
// API may go on using it after the gate has been removed.
func (v View) APIResources() (names []string) {
	for _, s := range v.a.meter.History.Tracked() {
		if !s.Rest && (s.Gate == "" || s.Gate == s.Resource && v.InUse(s.Resource)) {
			names = append(names, s.Resource)
		}
	}
	return names
}

// Usage returns the history of a resource, or of all if none is named. The step is an hour
// or usage.FineStep. Any goroutine may read the result later.
func (v View) Usage(resource string, step time.Duration) iter.Seq[usage.Report] {
	return v.a.meter.History.Reports(resource, step, time.Duration(v.Moment().Time))
}

// Work reads the application's jobs and saved state.
func (v View) Work() work.Reader { return &v.a.work.Ledger }

// Feed reads the application's events and subscriptions.
func (v View) Feed() events.Reader { return &v.a.feed }

// GateOf returns the gate that first named a resource, or "" if that is not known.
func (v View) GateOf(resource string) string {
	if series := v.a.meter.History.Find(resource); series != nil {
		return series.Gate
	}
	return ""
}

// Lost says why a user's last seat at a resource was taken away, if that is known.
func (v View) Lost(user, resource string) rules.Reason { return v.a.losses.Reason(user, resource) }

// Histories names the usage histories, with those that stand for many pools apart.
func (v View) Histories() (own, shared []string) {
	own, shared = []string{}, []string{}
	for _, s := range v.a.meter.History.Tracked() {
		if s.Rest {
			shared = append(shared, s.Resource)
		} else {
			own = append(own, s.Resource)
		}
	}
	return own, shared
}
