package arcs

import (
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// An application is the rules.Hooks of its own leases, and passes each call on to the
// extensions that need it. The journal numbers events in the order in which they are
// added, so replay depends on the order of the calls within each method here.

func (a *application) Granted(to rules.Applicant, bound rules.Event) {
	// The meter comes first, because it decides the resource's group.
	a.meter.Granted(to, &bound)
	if a.ledger.On() && !to.Anonymous {
		a.ledger.Granted(&bound, to.Group, a.bookedAs(&bound))
	}
	if to.AtGate {
		a.emit(bound, bound.Gate)
	} else {
		a.emit(bound, a.meter.Group(bound.Resource))
	}
}

func (a *application) Changed(e rules.Event) {
	leaseEnds, group := e.Type == rules.Released || e.Type == rules.Evicted, e.Gate
	if leaseEnds && !e.Gated {
		group = a.meter.Group(e.Resource)
	}
	a.emit(e, group)
	switch {
	case leaseEnds:
		a.ledger.Ending(e.User, e.Resource)
		a.work.LeaseEnding(&e)
	case e.Type == rules.Queued:
		a.alerts.Queued(e.Resource)
	case e.Type == rules.Ended:
		a.mail.UserLeft(e.User)
	}
}

func (a *application) Refused(applicant rules.Applicant) {
	// Someone who is banned is not demand that more seats would meet.
	if a.leases.View(a.leases.Now()).Banned(applicant.User) {
		return
	}
	first := a.meter.Refused(applicant)
	// Visitors at a gate and Binds that wait ask again and again, so subscribers hear only of the first time.
	if first || !applicant.AtGate && !applicant.Queue {
		a.feed.Add(events.Event{
			Time: int64(a.leases.Now().Wall), Type: events.Refused,
			User: strings.Clone(applicant.User), Resource: strings.Clone(applicant.Resource), Count: applicant.SeveralUnits(),
		})
	}
}

func (a *application) CapacityChanged(holder rules.Applicant) { a.meter.Track(holder) }

func (a *application) GaveUp(user, resource string) { a.meter.History.GaveUp(user, resource) }

func (a *application) PoolChanged(resource string) {
	a.meter.PoolChanged(resource)
	a.work.PoolChanged(resource)
}

func (a *application) PoolClosed(resource string) { a.work.PoolClosed(resource) }

func (a *application) UserForgotten(user string) { a.mail.UserLeft(user) }

func (a *application) TextBytes() int { return a.mail.Box.Bytes() + a.work.Ledger.Bytes() }

// emit reports a change to the node, and to subscribers too unless only nodes need to know of it.
func (a *application) emit(e rules.Event, group string) {
	a.losses.Follow(&e)
	if e.Type != rules.Offered && e.Type != rules.Departing && e.Type != rules.Dismissed {
		a.feed.Add(events.Event{
			Time: int64(a.leases.Now().Wall), Type: string(e.Type), User: e.User, Resource: e.Resource,
			Seat: e.Seat, Fence: e.Fence, Reason: string(e.Reason), Count: e.Count,
		})
	}
	*a.events = append(*a.events, Event{e, a.name, group})
}
