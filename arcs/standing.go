package arcs

import (
	"iter"
	"time"
)

// Standing is how securely a session or a gate's seat is held.
type Standing struct {
	// Deadline is the last instant at which it is current.
	Deadline Time
	// Graced says that another outage would not give it a full threshold again.
	Graced bool
}

// Session returns the standing of a user that Begin began.
func (s *State) Session(application, userName string) (Standing, bool) {
	a := s.byName[application]
	if a == nil || a.userByName[userName] == 0 {
		return Standing{}, false
	}
	u := a.users.At(a.userByName[userName])
	return Standing{Deadline: u.session.deadline(), Graced: u.session.Graced}, u.begun
}

// GateSeat is a binding that a gate holds.
type GateSeat struct {
	Standing
	Fence  uint64
	Number int
	// Window is how long a Renew would vouch for further requests.
	Window time.Duration
}

// GateSeat returns the seat that an Enter or a Renew is about.
func (s *State) GateSeat(c Command) (GateSeat, bool) {
	a := s.byName[c.Application]
	if a == nil {
		return GateSeat{}, false
	}
	us, bs := a.find(c.User, c.Resource)
	if bs == 0 {
		return GateSeat{}, false
	}
	u, b := a.users.At(us), a.bindings.At(bs)
	return GateSeat{
		Standing: Standing{Deadline: b.traffic.deadline(), Graced: b.traffic.Graced || u.session.Graced},
		Fence:    b.fence,
		Number:   int(b.seat),
		Window:   time.Duration(u.trafficWindow(c.Threshold)),
	}, b.byGate
}

// GateResources yields what a user holds through gates.
func (s *State) GateResources(application, userName string) iter.Seq[string] {
	return func(yield func(string) bool) {
		a := s.byName[application]
		if a == nil || a.userByName[userName] == 0 {
			return
		}
		u := a.users.At(a.userByName[userName])
		for _, bs := range u.bindings[:u.gated] {
			if !yield(a.pools.At(a.bindings.At(bs).pool).name) {
				return
			}
		}
	}
}

// WouldEnter returns the code and error that an Enter would get at a time no
// earlier than Now. It changes nothing, so a refusal needs no write.
func (s *State) WouldEnter(c Command, at Time) Result {
	a := s.byName[c.Application]
	if a == nil {
		a = newApplication(s, c.Application)
	}
	_, result := a.admitAtGate(&c, at)
	return Result{Code: result.Code, Err: result.Err}
}
