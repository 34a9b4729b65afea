package arcs

import (
	"fmt"
	"slices"
	"time"
)

// State is every application's users and bindings. It is not safe for
// concurrent use, even by readers.
type State struct {
	now  Time
	wall Wall
	skew Time
	// fenceFloor is where the fences of a new application start. An import or a cluster raises it.
	fenceFloor uint64
	// applications keeps its order, so that every node's events do too.
	applications []*application
	byName       map[string]*application
	events       []Event
}

// NewState returns the state of an empty log.
func NewState() *State {
	return &State{byName: map[string]*application{}}
}

// Now is the lease time of the latest batch.
func (s *State) Now() Time { return s.now }

// Advance starts a batch.
func (s *State) Advance(m Moment) {
	s.now, s.wall, s.skew = max(s.now, m.Time), m.Wall, m.Skew
	s.raiseFences(m.FenceFloor)
	for _, a := range s.applications {
		a.usage.Advance(time.Duration(s.now), int64(s.wall), levels{a})
		a.feed.Advance(time.Duration(s.now))
		if m.Outage {
			a.excuseOutage()
			a.mail.Interrupt()
		}
		a.dropExpired()
		a.finishDepartures()
		a.dropLapsedPlaces()
		a.reviewQueues()
		a.observe()
	}
}

// Apply runs one command of the batch. Its text has passed CheckIdentifier and
// the size limits.
func (s *State) Apply(c Command) Result {
	a := s.application(c.Application)
	result := a.apply(&c)
	a.reviewQueues()
	a.observe()
	return result
}

func (a *application) apply(c *Command) Result {
	if !a.authorizes(c) {
		return Result{Code: WrongToken}
	}
	switch c.Op {
	case Subscribe, Unsubscribe, Publish, Deliver:
		return a.applyToFeed(c)
	case Ask, Requests, Reply:
		return a.applyToMail(c)
	case Save, Load, Finish:
		return a.applyAsHolder(c)
	case Submit:
		return a.submit(c)
	case Claim:
		return a.claim(c)
	case Discard:
		return a.discard(c)
	case Forget:
		return a.forget(c)
	case Begin:
		return a.begin(c)
	case Bind:
		return a.bind(c)
	case Release:
		return a.release(c)
	case CheckIn:
		return a.checkIn(c)
	case End:
		return a.end(c)
	case Enter, Takeover:
		return a.enter(c)
	case Renew:
		return a.renew(c)
	case Leave:
		return a.leave(c)
	case Depart:
		return a.depart(c)
	case Drained:
		return a.drained(c)
	case Wait:
		result := a.wait(c)
		if result.Code == Success {
			a.meterRefusal(c, int(c.Capacity))
		}
		return result
	case Refuse:
		return a.refuse(c)
	case Unqueue:
		return a.unqueue(c)
	case Seen:
		return a.seen(c)
	case Resize:
		return a.resize(c)
	}
	return Result{Err: fmt.Errorf("unknown operation %d", c.Op)}
}

// TakeEvents returns the changes since it was last called. They are valid
// until the next Advance or Apply.
func (s *State) TakeEvents() []Event {
	events := s.events
	s.events = s.events[:0]
	return events
}

// Due reports whether a batch at the given time would change something even
// with no command: drop a binding or a place, offer a seat, skip a waiter,
// close a row of the usage history, or end a subscription.
func (s *State) Due(at Time) bool {
	for _, a := range s.applications {
		if a.expired(at) != 0 || a.dueDeparture(at) != 0 || a.lapsedPlace(at) != 0 || a.dueReview(at) != 0 || a.usage.Due(time.Duration(at)) || a.feed.Due(time.Duration(at)) {
			return true
		}
	}
	return false
}

// Counting reports whether anyone waits, or someone with a threshold may have
// been current at the latest batch. While so, batches come every second, and a
// longer silence is an outage.
func (s *State) Counting() bool {
	for _, a := range s.applications {
		if a.places.Len() > 0 || a.mail.Awaited(time.Duration(s.now)) || a.users.Len() > 0 && a.latestDeadline >= s.now {
			return true
		}
	}
	return false
}

// Empty reports whether no application has a user, a queue, a job or saved state.
func (s *State) Empty() bool {
	return !slices.ContainsFunc(s.applications, func(a *application) bool { return a.users.Len()+a.places.Len() > 0 || !a.work.Empty() })
}

// Inherit takes over what an Empty state still has: its usage history and subscriptions, and the
// fences that it gave out.
func (s *State) Inherit(old *State) {
	for _, theirs := range old.applications {
		a := s.application(theirs.name)
		a.lastFence = max(a.lastFence, theirs.lastFence)
		a.mail.Continue(theirs.mail.LastID())
		a.usage.Absorb(&theirs.usage)
		a.feed.Inherit(&theirs.feed, time.Duration(s.now-old.now))
	}
}

// SkipFences moves past the fences that the source of an export may have given
// out since. Those are unknown, but no log grants a million a second, so the
// time in microseconds is above them all.
func (s *State) SkipFences(now Wall) { s.raiseFences(now.FenceFloor()) }

// FenceFloor is a number that every later fence is above.
func (s *State) FenceFloor() uint64 { return s.fenceFloor }

func (s *State) raiseFences(floor uint64) {
	if floor <= s.fenceFloor {
		return
	}
	s.fenceFloor = floor
	for _, a := range s.applications {
		a.lastFence = max(a.lastFence, s.fenceFloor)
	}
}

func (s *State) application(name string) *application {
	a := s.byName[name]
	if a == nil {
		a = newApplication(s, name)
		a.lastFence = s.fenceFloor
		s.applications = append(s.applications, a)
		s.byName[name] = a
		a.usage.Advance(time.Duration(s.now), int64(s.wall), levels{a})
	}
	return a
}
