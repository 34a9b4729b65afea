package usage

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

// Meter keeps a History up to date with what the lease rules do.
type Meter struct {
	History History
	leases  *rules.Leases
	// changed has the pools that the present command may have changed. They are counted
	// once it is done, since an eviction and the grant that follows are one step.
	changed []changedPool
}

type changedPool struct {
	resource string
	series   *Series
}

// NewMeter returns a meter with an empty History.
func NewMeter(leases *rules.Leases) *Meter { return &Meter{leases: leases} }

// Advance starts a batch. Call it before the leases advance, so that it can still see
// the holders that are about to expire.
func (m *Meter) Advance(now clock.Moment) {
	m.History.Advance(time.Duration(now.Time), int64(now.Wall), levels{m.leases})
}

// PoolChanged has a pool counted at the next Observe.
func (m *Meter) PoolChanged(resource string) { m.noteChange(resource, m.History.Find(resource)) }

func (m *Meter) noteChange(resource string, s *Series) {
	if p := (changedPool{resource, s}); s != nil && (len(m.changed) == 0 || m.changed[len(m.changed)-1] != p) {
		m.changed = append(m.changed, p)
	}
}

// Observe counts the holders that a command has left. Call it after each.
func (m *Meter) Observe() {
	now := time.Duration(m.leases.Now().Time)
	for _, p := range m.changed {
		p.series.Observe(levels{m.leases}.Level(p.resource, now), now)
	}
	m.changed = slices.Delete(m.changed, 0, len(m.changed))
}

// Track records the capacity that an applicant is held to, and returns its pool's series.
func (m *Meter) Track(a rules.Applicant) *Series {
	imposed := m.leases.View(m.leases.Now()).PoolOf(a.Resource).Imposed()
	s := m.History.Track(a.Resource, a.Gate, min(a.Limit, imposed))
	m.noteChange(a.Resource, s)
	return s
}

// Granted records a new lease. It leaves out a job's chunks, of which there are so
// many that they would crowd out the resources that people name.
func (m *Meter) Granted(to rules.Applicant, bound *rules.Event) {
	if to.Assigned {
		return
	}
	m.History.Granted(to.User, to.Resource)
	if s := m.Track(to); bound.FromQueue {
		s.Served(bound.Waited)
	}
}

// Refused records a refusal, and reports whether it is the first of an episode.
func (m *Meter) Refused(a rules.Applicant) (first bool) {
	// Someone may be refused by a small capacity of its own, which says nothing of the pool's.
	s := m.History.Find(a.Resource)
	if s != nil && a.KeepsShown && m.leases.View(m.leases.Now()).PoolOf(a.Resource).Holders() > 0 {
		m.noteChange(a.Resource, s)
	} else {
		s = m.Track(a)
	}
	return m.History.Refused(s, a.User, a.Resource, max(a.Count-1, 0), demandLasts(a), a.Allow)
}

// RefusalIsNews reports whether another refusal of the applicant is worth a write. Most are not.
func (m *Meter) RefusalIsNews(a rules.Applicant, at clock.Time) bool {
	return m.History.Stale(a.User, a.Resource, demandLasts(a), time.Duration(at))
}

// longestDemand bounds how long one refusal counts as demand. Replay depends on this value.
const longestDemand = clock.Time(time.Hour)

// demandLasts is how long someone who is refused counts as demand. That is as long as
// they would have kept a seat, and at least as long as they keep a place.
func demandLasts(a rules.Applicant) time.Duration {
	if !a.AtGate {
		return time.Duration(queue.Patience)
	}
	lasts := min(max(clock.Span(a.Threshold), 0), longestDemand)
	if a.Queue {
		lasts = max(lasts, queue.Patience, a.ThereFor)
	}
	return time.Duration(lasts)
}

// Group returns one of a bounded set of names under which to count a resource's events.
// It is the gate that first named the resource, or else the resource itself if that has
// a series of its own, or else the empty name, which no resource can have.
func (m *Meter) Group(resource string) string {
	switch s := m.History.Find(resource); {
	case s == nil:
		return ""
	case s.Gate != "":
		return s.Gate
	default:
		return OwnGroup(s.Resource)
	}
}

// OwnGroup is the Group of a resource that no gate names. A name with a brace is quoted,
// so that it cannot be mistaken for a gate's, which may have placeholders.
func OwnGroup(resource string) string {
	if strings.Contains(resource, "{") {
		return strconv.Quote(resource)
	}
	return resource
}

// levels is the leases as the Pools of a History.
type levels struct{ leases *rules.Leases }

func (l levels) Level(resource string, at time.Duration) int {
	return l.leases.View(clock.Moment{Time: clock.Time(at)}).PoolOf(resource).Current()
}

func (l levels) FellBelow(resource string, n int) time.Duration {
	return time.Duration(l.leases.View(l.leases.Now()).PoolOf(resource).CurrentThrough(n))
}
