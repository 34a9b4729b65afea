package arcs

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
)

// meter feeds an application's usage history.
type meter struct {
	usage usage.History
	// stirred has the pools whose holders the command may have changed.
	stirred []meteredPool
}

type meteredPool struct {
	resource string
	series   *usage.Series
}

// disturb follows a change to who holds a pool, or until when.
func (a *application) disturb(ps slot) {
	a.disturbQueue(ps)
	resource := a.pools.At(ps).name
	a.stir(resource, a.usage.Find(resource))
	a.stirChunk(resource)
}

func (a *application) stir(resource string, s *usage.Series) {
	if p := (meteredPool{resource, s}); s != nil && (len(a.stirred) == 0 || a.stirred[len(a.stirred)-1] != p) {
		a.stirred = append(a.stirred, p)
	}
}

// observe counts the holders that a command has left.
func (a *application) observe() {
	now := time.Duration(a.state.now)
	for _, p := range a.stirred {
		p.series.Observe(levels{a}.Level(p.resource, now), now)
	}
	a.stirred = slices.Delete(a.stirred, 0, len(a.stirred))
}

// track returns the series of the pool that a command names, under the capacity
// that the command is held to.
func (a *application) track(c *Command, capacity int) *usage.Series {
	if ps := a.poolByName.find(c.Resource); ps != 0 {
		if strictest, imposed := a.pools.At(ps).imposed.At(0); imposed {
			capacity = min(capacity, int(strictest.Key))
		}
	}
	s := a.usage.Track(c.Resource, c.Gate, capacity)
	a.stir(c.Resource, s)
	return s
}

func (a *application) meterGrant(c *Command, capacity int, bound *Event) {
	if c.Work != nil {
		// A job's chunks would crowd the locks that people use out of the history.
		bound.Group = a.group(c.Resource)
		return
	}
	a.usage.Granted(c.User, c.Resource)
	if s := a.track(c, capacity); bound.FromQueue {
		s.Served(bound.Waited)
	}
	if bound.Group = c.Gate; c.Op == Bind {
		bound.Group = a.group(c.Resource)
	}
}

func (a *application) meterRefusal(c *Command, capacity int) {
	began := a.usage.Refused(a.track(c, capacity), c.User, c.Resource, c.wantLasts(), c.Allow)
	// A gate's visitor, and a Bind that waits, try again and again.
	if began || c.Op == Bind && !c.Queue {
		a.feed.Add(events.Event{Time: int64(a.state.wall), Type: events.Refused, User: strings.Clone(c.User), Resource: strings.Clone(c.Resource)})
	}
}

// refuse records a refusal that was decided without the log.
func (a *application) refuse(c *Command) Result {
	if _, bs := a.find(c.User, c.Resource); bs == 0 {
		a.meterRefusal(c, int(c.Capacity))
	}
	return Result{Code: Refused}
}

// wantLasts is how long a refused caller counts as demand: as long as it would
// have kept a gate's seat, within reason, and no less than it keeps a place.
func (c *Command) wantLasts() time.Duration {
	if c.Op == Bind {
		return time.Duration(patience)
	}
	lasts := min(max(span(c.Threshold), 0), Time(time.Hour))
	if c.Queue || c.Op == Wait {
		lasts = max(lasts, patience)
	}
	return time.Duration(lasts)
}

// RefusalIsNews reports whether a refusal of this Enter should be recorded with Refuse.
func (s *State) RefusalIsNews(c Command, at Time) bool {
	return s.readable(c.Application).usage.Stale(c.User, c.Resource, c.wantLasts(), time.Duration(at))
}

// Group names a resource for counting: by the gate that first named it, by
// itself if it has a usage history of its own, or else with the empty name,
// which no resource can have.
func (s *State) Group(application, resource string) string {
	return s.readable(application).group(resource)
}

func (a *application) group(resource string) string {
	switch s := a.usage.Find(resource); {
	case s == nil:
		return ""
	case s.Gate != "":
		return s.Gate
	default:
		return OwnGroup(s.Resource)
	}
}

// OwnGroup is the Group of a resource that no gate names. One that could pass
// for a gate's template is quoted.
func OwnGroup(resource string) string {
	if strings.Contains(resource, "{") {
		return strconv.Quote(resource)
	}
	return resource
}

// levels is an application as its usage history sees it.
type levels struct{ *application }

func (l levels) Level(resource string, at time.Duration) int {
	if ps := l.poolByName.find(resource); ps != 0 {
		return l.currentHolders(l.pools.At(ps), Time(at))
	}
	return 0
}

func (l levels) FellBelow(resource string, n int) time.Duration {
	if ps := l.poolByName.find(resource); ps != 0 {
		holders := &l.pools.At(ps).holders
		if last, ok := holders.At(holders.Len() - n); ok {
			return time.Duration(last.Key)
		}
	}
	return 0
}
