package arcs

import (
	"iter"
	"time"
)

// Standing is how securely a session or a gate's seat is held.
type Standing struct {
	// Deadline is the last instant at which it is current.
	Deadline Time
	// Halfway is when half of a threshold that traffic must keep up has passed.
	Halfway Time
	// Threshold is a session's, or Never.
	Threshold Time
	// Graced says that another outage would not give it a full threshold again.
	Graced bool
}

// Session returns the standing of a user that Begin began.
func (s *State) Session(application, userName string) (Standing, bool) {
	a := s.readable(application)
	us := a.userByName.find(userName)
	if us == 0 {
		return Standing{}, false
	}
	u := a.users.At(us)
	return Standing{Deadline: u.session.deadline(), Halfway: u.session.halfway(), Threshold: span(u.session.Threshold), Graced: u.session.Graced}, u.begun
}

// GateSeat is a binding that a gate holds.
type GateSeat struct {
	Standing
	// User and Resource are the state's own strings, so keeping them costs nothing.
	User, Resource string
	Fence          uint64
	Number         int
	// Window is how long a Renew would vouch for further requests.
	Window time.Duration
	// Departing says that the seat has been given up, and waits for requests to end.
	Departing bool
	// KnowsNode says that a departure would wait for the command's Node.
	KnowsNode bool
}

// GateSeat returns the seat that an Enter or a Renew is about.
func (s *State) GateSeat(c Command) (GateSeat, bool) {
	a := s.readable(c.Application)
	us, bs := a.find(c.User, c.Resource)
	if bs == 0 || a.bindings.At(bs).gate == nil {
		return GateSeat{}, false
	}
	u, b := a.users.At(us), a.bindings.At(bs)
	halfway := b.gate.Traffic.halfway()
	if u.begun {
		halfway = min(halfway, u.session.halfway())
	}
	return GateSeat{
		Standing: Standing{Deadline: b.gate.Traffic.deadline(), Halfway: halfway, Graced: b.gate.Traffic.Graced || u.session.Graced},
		User:     u.name,
		Resource: a.pools.At(b.pool).name,
		Fence:    b.fence,
		Number:   int(b.seat),
		Window:   time.Duration(u.trafficWindow(c.Threshold)),

		Departing: b.gate.Service.departing(),
		KnowsNode: b.gate.Service.has(c.Node),
	}, true
}

// GateResources yields what a user holds through gates.
func (s *State) GateResources(application, userName string) iter.Seq[string] {
	return func(yield func(string) bool) {
		a := s.readable(application)
		us := a.userByName.find(userName)
		if us == 0 {
			return
		}
		for _, bs := range a.users.At(us).seats() {
			if !yield(a.pools.At(a.bindings.At(bs).pool).name) {
				return
			}
		}
	}
}

// WouldEnter returns the code and error that an Enter would get at a time no
// earlier than Now, with the queues as they stand and apart from MayQueue's
// error. It changes nothing, so a refusal needs no write.
func (s *State) WouldEnter(c Command, at Time) Result {
	_, result := s.readable(c.Application).admitAtGate(&c, at)
	return Result{Code: result.Code, Err: result.Err}
}

// Holders names some of a resource's holders, by how soon they are overdue.
func (s *State) Holders(application, resource string, most int) (holders []string) {
	a := s.readable(application)
	if ps := a.poolByName.find(resource); ps != 0 {
		for e := range a.pools.At(ps).holders.All() {
			if a.refileBinding(e.Slot, 0) {
				continue // It is met again further on.
			}
			holders = append(holders, a.users.At(a.bindings.At(e.Slot).user).name)
			if len(holders) == most {
				break
			}
		}
	}
	return holders
}

// Place is where a user stands in a queue.
type Place struct {
	// Position counts from 1.
	Position int
	// Estimate is the likely wait at the queue's recent pace, or 0 if it has none.
	Estimate time.Duration
	// Stale says that a Wait is needed, to keep the place or to bring it up to date.
	Stale bool
}

// Place returns the place that an Enter or a Wait is about.
func (s *State) Place(c Command, at Time) (Place, bool) {
	a := s.readable(c.Application)
	ws := a.findPlace(c.User, c.Resource)
	if ws == 0 {
		return Place{}, false
	}
	w := a.places.At(ws)
	q := a.queueOf(w.Resource)
	position := q.everyone.CountBefore(w.entry(ws)) + 1
	return Place{
		Position: position,
		Estimate: q.estimate(position, at),
		Stale:    w.Heard < at || w.Skipped || w.Priority != c.Priority || w.Capacity != c.Capacity,
	}, true
}

// MayQueue says why a user who has no place would not be given one.
func (s *State) MayQueue(c Command) error { return s.readable(c.Application).mayQueue(&c) }

// NeedsUnqueue is false if no Unqueue of the user would change anything.
func (s *State) NeedsUnqueue(application, userName string) bool {
	a := s.readable(application)
	return len(a.placesOf[userName]) > 0 || a.usage.Wants(userName)
}

// NeedsResize reports whether a Resize would change anything.
func (s *State) NeedsResize(c Command) bool {
	return len(s.readable(c.Application).missized(&c)) > 0
}

// readable returns an application, or an empty one that the state does not keep.
func (s *State) readable(name string) *application {
	if a := s.byName[name]; a != nil {
		return a
	}
	return newApplication(s, name)
}

// HasNews reports whether a call that waits would now be answered otherwise than
// it was. For a Bind, that is when its place is gone; a free seat is Offered.
func (s *State) HasNews(c *Command, at Time) bool {
	a := s.readable(c.Application)
	if us := a.userByName.find(c.User); us == 0 || !a.users.At(us).begun {
		return true
	}
	switch c.Op {
	case Bind:
		return a.findPlace(c.User, c.Resource) == 0
	case Ask:
		return !a.mail.Unanswered(c.Mail.ID)
	case Requests:
		return a.mail.Received(c.User) != nil
	}
	j := a.work.Job(c.Work.Job)
	if j == nil || j.Remaining() == 0 {
		return true
	}
	_, _, found := a.claimable(c, j, at)
	return found
}
