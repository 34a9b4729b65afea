package arcs

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/alerts"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/edits"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/ledger"
	"github.com/caddy-arcs/caddy-arcs/arcs/losses"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// application is one namespace of users and resources: its lease rules and their extensions.
type application struct {
	name   string
	leases *rules.Leases
	meter  *usage.Meter
	feed   events.Feed
	mail   *messages.Service
	work   *work.Service
	edits  edits.Records
	secret string
	ledger *ledger.Ledger
	alerts alerts.Watch
	losses losses.List
	// events is the State's list, which all its applications add to.
	events *[]Event
}

func newApplication(name string, now clock.Moment, events *[]Event) *application {
	a := &application{name: name, events: events}
	a.leases = rules.New(now, a)
	a.meter = usage.NewMeter(a.leases)
	a.ledger = ledger.New(a.leases)
	a.mail = messages.NewService(a.leases, &a.feed, func(user string) { a.emit(rules.Event{Type: rules.Offered, User: user}, "") })
	a.work = work.NewService(a.leases, &a.feed, func(job string) { a.emit(rules.Event{Type: rules.Offered, Resource: job}, "") })
	return a
}

func (a *application) advance(now clock.Moment) {
	a.meter.Advance(now)
	a.ledger.Advance(now)
	a.feed.Advance(time.Duration(now.Time))
	a.edits.Advance(now.Time)
	if now.Outage {
		a.mail.Box.Interrupt()
	}
	a.leases.Advance(now)
	a.meter.Observe()
	a.alerts.Check(a.leases.View(now), &a.feed)
}

func (a *application) due(at clock.Time) bool {
	return a.leases.Due(at) || a.meter.History.Due(time.Duration(at)) || a.feed.Due(time.Duration(at)) || a.alerts.Due(at)
}

func (a *application) timeMatters() bool {
	return a.leases.TimeMatters() || a.mail.Box.Awaited(time.Duration(a.leases.Now().Time))
}

func (a *application) empty() bool {
	counts := a.leases.View(a.leases.Now()).Counts()
	return counts.Users+counts.Waiting == 0 && a.work.Ledger.Empty()
}

// inherit takes over what an empty application still has, when an import replaces it.
func (a *application) inherit(old *application) {
	a.secret = old.secret
	a.leases.RaiseFences(old.leases.LastFence())
	a.mail.Box.Continue(old.mail.Box.LastID())
	a.meter.History.Absorb(&old.meter.History)
	a.feed.Inherit(&old.feed, time.Duration(a.leases.Now().Time-old.leases.Now().Time))
	a.inheritOversight(old)
}
