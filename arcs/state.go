package arcs

import (
	"fmt"
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// State is all that the log stands for. It is not safe for concurrent use, even by readers.
type State struct {
	// now is the moment of the latest batch. Its FenceFloor is the highest that there has been.
	now clock.Moment
	// applications keeps them in order, so that every node's events come in the same order.
	applications []*application
	byName       map[string]*application
	events       []Event
	// arguments are those of the command that is being applied. Keeping them here saves an allocation for each.
	arguments arguments
}

// NewState returns the state of an empty log.
func NewState() *State {
	return &State{byName: map[string]*application{}}
}

// Now is the lease time of the latest batch.
func (s *State) Now() clock.Time { return s.now.Time }

// Advance starts a batch.
func (s *State) Advance(m clock.Moment) {
	s.RaiseFences(m.FenceFloor)
	m.Time, m.FenceFloor = max(s.now.Time, m.Time), s.now.FenceFloor
	s.now = m
	for _, a := range s.applications {
		a.advance(m)
	}
}

// Apply runs one command of the batch. Its text has passed rules.CheckIdentifier and the size limits.
func (s *State) Apply(c *Command) (result Result) {
	a := s.application(c.Application)
	switch {
	case !c.Op.Known():
		result.Err = fmt.Errorf("unknown operation %d", c.Op)
	case !a.view(s.now).Authorizes(c):
		result.Code = rules.WrongToken
	default:
		a.bookCommand(c)
		s.arguments = arguments{*c.Args(), c.Edit, c.Feed, c.Mail, c.Work, c.Roll, c.Control, c.Settings}
		result = operations[c.Op].run(a, &s.arguments)
		s.arguments = arguments{}
	}
	a.leases.ReviewQueues()
	a.meter.Observe()
	return result
}

// TakeEvents returns the changes since it was last called. They are valid until the next Advance or Apply.
func (s *State) TakeEvents() []Event {
	events := s.events
	s.events = s.events[:0]
	return events
}

// Due reports whether a batch at the given time would change something even if it had no
// commands, such as dropping a place, offering a seat or ending a subscription.
func (s *State) Due(at clock.Time) bool {
	return slices.ContainsFunc(s.applications, func(a *application) bool { return a.due(at) })
}

// TimeMatters reports whether anyone waits, or may have been current under a threshold at the
// latest batch. While that is so, a batch is written every second, and a longer silence is an outage.
func (s *State) TimeMatters() bool {
	return slices.ContainsFunc(s.applications, (*application).timeMatters)
}

// HasControls reports whether an application may have an override, a pause or a ban in force.
func (s *State) HasControls(application string) bool {
	a := s.byName[application]
	return a != nil && a.leases.Operator().Controls().Len() > 0
}

// Empty reports whether no application has a user, a queue, a job or saved state.
func (s *State) Empty() bool {
	return !slices.ContainsFunc(s.applications, func(a *application) bool { return !a.empty() })
}

// Inherit takes over what an Empty state still has: its usage history, its subscriptions,
// and the fences that it gave out.
func (s *State) Inherit(old *State) {
	for _, theirs := range old.applications {
		s.application(theirs.name).inherit(theirs)
	}
}

// FenceFloor is a number that every later fence is above.
func (s *State) FenceFloor() uint64 { return s.now.FenceFloor }

// RaiseFences makes every later fence higher than floor.
func (s *State) RaiseFences(floor uint64) {
	if floor <= s.now.FenceFloor {
		return
	}
	s.now.FenceFloor = floor
	for _, a := range s.applications {
		a.leases.RaiseFences(floor)
	}
}

// application returns the one of that name, which it makes if there is none.
func (s *State) application(name string) *application {
	a := s.byName[name]
	if a == nil {
		a = newApplication(name, s.now, &s.events)
		a.meter.Advance(s.now)
		s.applications, s.byName[name] = append(s.applications, a), a
	}
	return a
}
