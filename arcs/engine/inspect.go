package engine

import (
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// evictionsKept is how many recent evictions each application remembers.
const evictionsKept = 100

// Eviction is a binding that its holder did not give up.
type Eviction struct {
	Time time.Time
	arcs.Event
}

// Inspect lets read see an application's committed state. Every other call
// waits meanwhile, so read must be quick, and must not call the Engine.
func (e *Engine) Inspect(application string, read func(arcs.View)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	read(e.state.View(application, arcs.Moment{Time: e.now(), Wall: e.wall()}))
}

// RefreshIdle corrects the idle times of members whose latest requests the log
// does not know of yet.
func (e *Engine) RefreshIdle(application string, members []arcs.Member) {
	for i := range members {
		m := &members[i]
		if h := e.hold(subject{application, m.User, m.Resource}); h != nil {
			h.mu.Lock()
			if h.working > 0 {
				m.Idle = 0
			} else if h.seen > 0 {
				m.Idle = min(m.Idle, e.uptime()-h.seen)
			}
			h.mu.Unlock()
		}
	}
}

// Failure returns why the store is failing, or nil.
func (e *Engine) Failure() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.failure
}

// Evictions returns an application's latest since this process started, newest first.
func (e *Engine) Evictions(application string) []Eviction {
	e.mu.Lock()
	defer e.mu.Unlock()
	recent := slices.Clone(e.evictions[application])
	slices.Reverse(recent)
	return recent
}

func (e *Engine) noteEviction(event *arcs.Event) {
	recent := e.evictions[event.Application]
	recent = append(recent, Eviction{e.wall().Time(), *event})
	e.evictions[event.Application] = recent[max(len(recent)-evictionsKept, 0):]
}
