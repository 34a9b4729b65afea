// Package controls keeps what operators have ordered for one application: overrides of a
// pool's capacity, pauses and bans. It only remembers them. The lease rules act on them.
//
// Controls end by the wall clock, and not by lease time, because an operator who bans
// someone for a day means a day whether or not the store is in service meanwhile.
package controls

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
)

// Max bounds the controls of one application. Replay depends on this value.
const Max = 10_000

// Kind says what a control does. Replay depends on these values.
type Kind string

// The kinds. A ban names a user, and the others name a resource.
const (
	Override Kind = "override"
	Pause    Kind = "pause"
	Ban      Kind = "ban"
)

// Args are what an operator's command has beside its user, resource and capacity. The tags
// here and below are the stored form.
type Args struct {
	// For is how long the control lasts. 0 is until an operator ends it.
	For time.Duration `cbor:"1,keyasint,omitempty"`
	// Message is shown to those whom a pause keeps out.
	Message string `cbor:"2,keyasint,omitempty"`
	// By names the operator.
	By string `cbor:"3,keyasint,omitempty"`
	// Shown limits a Release or an End to the case that the operator was looking at.
	Shown *Shown `cbor:"4,keyasint,omitempty"`
}

// Shown is a lease or a place as an operator saw it.
type Shown struct {
	// Resource is empty if the user was shown to hold nothing.
	Resource string `cbor:"1,keyasint"`
	// Fence is the lease's, or 0 for a place in the queue.
	Fence uint64 `cbor:"2,keyasint,omitempty"`
	// Overdue says that the holder was shown as overdue. One who comes back keeps the same fence.
	Overdue bool `cbor:"3,keyasint,omitempty"`
}

// Bytes is the size of the arguments' text. They may be nil.
func (a *Args) Bytes() int {
	switch {
	case a == nil:
		return 0
	case a.Shown != nil:
		return len(a.Message) + len(a.By) + len(a.Shown.Resource)
	}
	return len(a.Message) + len(a.By)
}

// Control is one override, pause or ban.
type Control struct {
	Kind  Kind       `cbor:"1,keyasint"`
	Name  string     `cbor:"2,keyasint"`
	By    string     `cbor:"3,keyasint,omitempty"`
	Since clock.Wall `cbor:"4,keyasint,omitempty"`
	// Until is 0 if the control lasts until an operator ends it.
	Until   clock.Wall `cbor:"5,keyasint,omitempty"`
	Message string     `cbor:"6,keyasint,omitempty"`
	// Capacity is an override's. Configured is the one that its waiters go back to when it runs out.
	Capacity   int32 `cbor:"7,keyasint,omitempty"`
	Configured int32 `cbor:"8,keyasint,omitempty"`
}

// New returns the control that a command makes at a time.
func New(kind Kind, name string, args *Args, now clock.Wall) Control {
	c := Control{Kind: kind, Name: name, By: args.By, Since: now, Message: args.Message}
	if args.For > 0 {
		c.Until = now + clock.Wall(args.For.Milliseconds())
	}
	return c
}

func (c *Control) overAt(now clock.Wall) bool { return c.Until != 0 && c.Until <= now }

type key struct {
	kind Kind
	name string
}

// Set has one application's controls. The zero Set is empty and ready.
type Set struct {
	byKey map[key]Control
	// nextEnd is at or before the earliest Until, or 0 if there is none.
	nextEnd clock.Wall
}

// Len counts the controls, with any that have just run out.
func (s *Set) Len() int { return len(s.byKey) }

// Find returns a control that is in force.
func (s *Set) Find(kind Kind, name string, now clock.Wall) (Control, bool) {
	// Most sets are empty, and each grant asks three times.
	if len(s.byKey) == 0 {
		return Control{}, false
	}
	c, found := s.byKey[key{kind, name}]
	return c, found && !c.overAt(now)
}

// Put adds a control, in place of any of the same kind and name.
func (s *Set) Put(c Control) error {
	if _, replaces := s.byKey[key{c.Kind, c.Name}]; !replaces && len(s.byKey) >= Max {
		return limit.Reached("an application", Max, "overrides, pauses and bans")
	}
	if s.byKey == nil {
		s.byKey = map[key]Control{}
	}
	s.byKey[key{c.Kind, c.Name}] = c
	s.noteEnd(c.Until)
	return nil
}

func (s *Set) noteEnd(until clock.Wall) {
	if until != 0 && (s.nextEnd == 0 || until < s.nextEnd) {
		s.nextEnd = until
	}
}

// Remove ends a control, and reports whether there was one.
func (s *Set) Remove(kind Kind, name string) bool {
	_, found := s.byKey[key{kind, name}]
	delete(s.byKey, key{kind, name})
	return found
}

// Expire removes the controls that have run out, and returns them.
func (s *Set) Expire(now clock.Wall) (ended []Control) {
	if s.nextEnd == 0 || now < s.nextEnd {
		return nil
	}
	s.nextEnd = 0
	for _, c := range s.All() {
		if c.overAt(now) {
			s.Remove(c.Kind, c.Name)
			ended = append(ended, c)
		} else {
			s.noteEnd(c.Until)
		}
	}
	return ended
}

// All copies the controls, with overrides first and bans last, and by name within each kind.
func (s *Set) All() []Control {
	kinds := []Kind{Override, Pause, Ban}
	return slices.SortedFunc(maps.Values(s.byKey), func(x, y Control) int {
		return cmp.Or(slices.Index(kinds, x.Kind)-slices.Index(kinds, y.Kind), cmp.Compare(x.Name, y.Name))
	})
}

// InForce is All without those that have run out since the latest batch.
func (s *Set) InForce(now clock.Wall) []Control {
	return slices.DeleteFunc(s.All(), func(c Control) bool { return c.overAt(now) })
}

// Restore adds controls from a snapshot.
func (s *Set) Restore(stored []Control) error {
	for _, c := range stored {
		if _, repeated := s.byKey[key{c.Kind, c.Name}]; repeated {
			return fmt.Errorf("the %s of %q comes twice", c.Kind, c.Name)
		}
		if err := s.Put(c); err != nil {
			return err
		}
	}
	return nil
}
