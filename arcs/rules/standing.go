package rules

import (
	"iter"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// Standing is how securely a session or a seat is held. A node reads it to judge
// whether it may answer a holder before the log has recorded the activity.
type Standing struct {
	// Deadline is the last instant at which it is current.
	Deadline clock.Time
	// Halfway is when half of the threshold has passed. For a seat whose user also has
	// a session, it is the earlier of the two.
	Halfway clock.Time
	// Threshold is a session's, or Never.
	Threshold clock.Time
	// Excused says that an outage has already given it a full threshold, so another would not.
	Excused bool
}

// Session returns the standing of a user's session, and whether it has one.
func (v View) Session(userName string) (Standing, bool) {
	userRef := v.ls.userByName.find(userName)
	if userRef == 0 {
		return Standing{}, false
	}
	u := v.ls.users.At(userRef)
	return Standing{u.session.deadline(), u.session.halfway(), clock.Span(u.session.Threshold), u.session.Excused}, u.begun
}

// Seat describes a lease that a gate holds.
type Seat struct {
	Standing
	// User and Resource are the rules' own strings, so keeping them takes no more memory.
	User, Resource string
	Fence          uint64
	Number         int
	// Window is how long after a Renew further requests would need no record.
	Window time.Duration
	// Departing says that the seat has been given up, and is waiting for requests to end.
	Departing bool
	// KnowsNode says that a departure would wait for the node that asks.
	KnowsNode bool
}

// Seat returns the user's seat, as it would be for a request with these arguments.
func (v View) Seat(args *Args) (Seat, bool) {
	userRef, leaseRef := v.ls.find(args.User, args.Resource)
	if leaseRef == 0 || v.ls.leases.At(leaseRef).seat == nil {
		return Seat{}, false
	}
	u, l := v.ls.users.At(userRef), v.ls.leases.At(leaseRef)
	halfway := l.seat.traffic.halfway()
	if u.begun {
		halfway = min(halfway, u.session.halfway())
	}
	return Seat{
		Standing:  Standing{Deadline: l.seat.traffic.deadline(), Halfway: halfway, Excused: l.seat.traffic.Excused || u.session.Excused},
		User:      u.name,
		Resource:  v.ls.pools.At(l.pool).name,
		Fence:     l.fence,
		Number:    int(l.seatNumber),
		Window:    time.Duration(u.trafficWindow(args.Threshold)),
		Departing: l.seat.nodes.departing(),
		KnowsNode: l.seat.nodes.has(args.Node),
	}, true
}

// SeatsOf yields the resources at which a user has a seat.
func (v View) SeatsOf(userName string) iter.Seq[string] {
	return func(yield func(string) bool) {
		userRef := v.ls.userByName.find(userName)
		if userRef == 0 {
			return
		}
		for _, leaseRef := range v.ls.users.At(userRef).seats() {
			if !yield(v.ls.pools.At(v.ls.leases.At(leaseRef).pool).name) {
				return
			}
		}
	}
}

// WouldEnter returns the code and the error that an applicant at a gate would get, with the
// queues as they stand. It lets a gate refuse without writing to the log. It leaves out the error
// of taking a place, which MayQueue gives.
func (v View) WouldEnter(applicant Applicant) Decision {
	switch a := v.ls.admissionOf(applicant, v.at); {
	case a.missesFence():
		return Decision{Code: Refused}
	case a.isHolder():
		return Decision{Code: Success}
	default:
		return a.decide()
	}
}

// WouldFit reports whether a user who has no lease of the resource would find room
// in its pool, for a Bind whose capacity allows limit holders.
func (v View) WouldFit(args *Args, limit int) bool {
	a := v.ls.admissionOf(Applicant{Args: args, Limit: limit}, v.at)
	return a.own == 0 && a.fitsPool()
}

// Place describes where a user stands in a queue.
type Place struct {
	// Position counts from 1.
	Position int
	// Estimate is the likely wait at the queue's recent pace, or 0 if that is not known.
	Estimate time.Duration
	// Stale says that a KeepPlace is needed, to keep the place or to bring it up to date.
	Stale bool
	// ThereFor is how much longer the user is on record as there. It is 0 if a
	// KeepPlace would change more than that.
	ThereFor time.Duration
}

// Place returns the user's place, as it would be for a request with these arguments.
func (v View) Place(args *Args) (Place, bool) {
	place := v.ls.findPlace(args.User, args.Resource)
	if place == 0 {
		return Place{}, false
	}
	p := v.ls.queues.At(place)
	q := v.ls.queues.Of(p.Pool)
	request := GateApplicant(args).request()
	position := q.Position(v.ls.queues.RankOnReturn(place, &request, v.at))
	found := Place{Position: position, Estimate: q.Estimate(position, v.at.Time), Stale: p.Heard < v.at.Time || v.ls.queues.Differs(place, &request, v.at)}
	if !found.Stale && p.Keep > 0 {
		found.ThereFor = time.Duration(p.Heard - v.at.Time)
	}
	return found, true
}

// NewcomerPosition is the position that a user who has no place would get by joining now.
func (v View) NewcomerPosition(args *Args) int {
	poolRef, request := v.ls.poolByName.find(args.Resource), GateApplicant(args).request()
	if q := v.ls.queues.Of(poolRef); q != nil {
		return q.Position(v.ls.queues.NewcomerRank(poolRef, &request))
	}
	return 1
}

// MayQueue says why a user at a gate who has no place would not be given one.
func (v View) MayQueue(args *Args) error {
	_, err := v.ls.checkPlaceLimits(GateApplicant(args))
	return err
}

// Waits reports whether a user has a place in any queue.
func (v View) Waits(userName string) bool { return len(v.ls.queues.OfUser(userName)) > 0 }

// NeedsResize reports whether anyone who waits at the gate has another capacity than its terms.
func (v View) NeedsResize(terms Terms) bool {
	return len(v.ls.queues.Missized(terms.Gate, terms.Capacity)) > 0
}
