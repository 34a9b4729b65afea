package seats

import (
	"maps"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
)

// Notice is what operators have done that a user with no seat should be told.
type Notice struct {
	// Dismissed says that an operator has just taken the user out of the queue.
	Banned, Dismissed, Paused bool
	// Message is the pause's, and may be empty.
	Message string
}

// KeepsOut reports whether the user gets neither a seat nor a place.
func (n Notice) KeepsOut() bool { return n.Banned || n.Dismissed }

func (t *Tracker) noticeFor(view arcs.View, c *arcs.Command) Notice {
	pause, paused := view.Control(controls.Pause, c.Resource)
	n := Notice{Banned: view.Banned(c.User), Paused: paused}
	if until, found := t.dismissals[c.Key()]; found {
		n.Dismissed = until > t.engine.Uptime()
	}
	if paused {
		n.Message = pause.Message
	}
	return n
}

// Banned reports whether the user of a command is banned, as far as this node knows.
func (t *Tracker) Banned(c *arcs.Command) bool {
	tx := t.engine.Lock()
	defer tx.Unlock()
	return tx.View(c.Application).Banned(c.User)
}

// dismissalLasts covers a hidden tab, whose timers a browser slows to one a minute.
const dismissalLasts = 90 * time.Second

// dismissals has the waiters whom an operator removed, until the uptime at which they are forgotten.
// A waiting page asks again by itself, which would put its user straight back in the queue. So its
// polls are refused, and so is one request for the page, which tells the user what happened.
type dismissals map[arcs.Key]time.Duration

func (d dismissals) follow(e *arcs.Event, readUptime func() time.Duration) {
	switch e.Type {
	case rules.Dismissed:
		uptime := readUptime()
		maps.DeleteFunc(d, func(_ arcs.Key, until time.Duration) bool { return until <= uptime })
		if e.Gate != "" {
			d[e.Key()] = uptime + dismissalLasts
		}
	case rules.Queued, rules.Bound:
		// The user has been told by another node, and has asked again.
		delete(d, e.Key())
	default:
	}
}
