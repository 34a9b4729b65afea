package arcs

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/alerts"
	"github.com/caddy-arcs/caddy-arcs/arcs/ledger"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
)

// Settings are what the state machine needs of an application's config between commands. A
// Configure carries them, so that a replay does not depend on the config. The tags are their stored form.
type Settings struct {
	Ledger bool `cbor:"1,keyasint,omitempty"`
	// AnonymousGates has the gates whose present holders the ledger leaves out when it starts.
	AnonymousGates []string `cbor:"2,keyasint,omitempty"`
	// AlertAfter is the wait that causes an alert, or 0.
	AlertAfter time.Duration `cbor:"3,keyasint,omitempty"`
}

func (s *Settings) bytes() (n int) {
	if s != nil {
		for _, gate := range s.AnonymousGates {
			n += len(gate) + 8
		}
	}
	return n
}

// Follows reports whether a Configure with these settings would change nothing.
func (v View) Follows(s *Settings) bool {
	return v.a.ledger.On() == s.Ledger && v.a.alerts.After == s.AlertAfter
}

// Ledger returns the use by user and group. It reads every lease that the ledger counts.
func (v View) Ledger() ledger.Statement { return v.a.ledger.Statement(v.Moment()) }

// KeepsLedger reports whether the ledger is on.
func (v View) KeepsLedger() bool { return v.a.ledger.On() }

func configure(a *application, args *arguments) Result {
	if args.settings == nil {
		return Result{}
	}
	a.configure(args.settings)
	return Result{Decision: rules.SuccessIf(true)}
}

func (a *application) configure(s *Settings) {
	switch {
	case !s.Ledger:
		a.ledger.Stop()
	case !a.ledger.On():
		a.ledger.Start(func(lease *rules.Event) string {
			if slices.Contains(s.AnonymousGates, lease.Gate) {
				return ""
			}
			return a.bookedAs(lease)
		})
	}
	a.alerts.Configure(s.AlertAfter, a.leases.View(a.leases.Now()))
}

// bookedAs is the name under which the ledger has a lease. Clients can make up any number of
// resources, so it is the gate's name, or a resource that has a usage history of its own.
func (a *application) bookedAs(lease *rules.Event) string {
	if lease.Gate == "" && a.meter.History.Find(lease.Resource) != nil {
		return lease.Resource
	}
	return cmp.Or(lease.Gate, usage.RestOfAPI)
}

type operatorMethod func(rules.Operator, *rules.Args, *controls.Args) rules.Decision

func onOperator(method operatorMethod) runner {
	return func(a *application, args *arguments) (result Result) {
		if args.control != nil {
			result.Decision = method(a.leases.Operator(), &args.lease, args.control)
		}
		return result
	}
}

// orOperator is for a command that both users and operators give. An operator's has a Control.
func orOperator(users runner, operators operatorMethod) runner {
	byOperator := onOperator(operators)
	return func(a *application, args *arguments) Result {
		if args.control != nil {
			return byOperator(a, args)
		}
		return users(a, args)
	}
}

// recordingCapacity tells the usage history of the capacity that a Set or a Reset leaves a pool with.
func recordingCapacity(run runner) runner {
	return func(a *application, args *arguments) Result {
		result, resource, capacity := run(a, args), args.lease.Resource, args.lease.Ceiling
		override, overridden := a.view(a.leases.Now()).Control(controls.Override, resource)
		if overridden {
			capacity = override.Capacity
		}
		// Without an override, Unlimited only says that the config does not fix the capacity.
		if series := a.meter.History.Find(resource); series != nil && result.Code == rules.Success && (overridden || capacity != rules.Unlimited) {
			series.Capacity = capacity
			a.meter.PoolChanged(resource)
		}
		return result
	}
}

// bookCommand prepares the ledger for a command. A holder's group is the one that its latest Enter gave.
func (a *application) bookCommand(c *Command) {
	a.ledger.BeforeCommand(c.User, c.Resource)
	if c.Op == Enter && a.ledger.On() {
		a.ledger.Regroup(c.User, c.Resource, c.Group)
	}
}

// frozenOversight is an application's controls, ledger and alerts at one instant.
type frozenOversight struct {
	controls []controls.Control
	ledger   ledger.Frozen
	alerts   alerts.Watch
}

func (a *application) freezeOversight() frozenOversight {
	return frozenOversight{a.leases.Operator().Controls().All(), a.ledger.Freeze(), a.alerts.Copy()}
}

func (f *frozenOversight) write(w *partWriter) bool {
	for _, c := range f.controls {
		if w.part.Controls = append(w.part.Controls, c); !w.added(len(c.Name) + len(c.By) + len(c.Message)) {
			return false
		}
	}
	if f.alerts.After > 0 {
		if w.part.Alerts = &f.alerts; !w.added(len(f.alerts.Queues) * rules.MaxIdentifierBytes) {
			return false
		}
	}
	return f.ledger.Store(&w.part.Ledger, w.added)
}

func (a *application) restoreOversight(p *Part) error {
	if p.Alerts != nil {
		a.alerts = p.Alerts.Copy()
	}
	return errors.Join(a.leases.Operator().Controls().Restore(p.Controls), a.ledger.Restore(&p.Ledger))
}

// inheritOversight keeps what was ordered and booked in the store that an import fills. The
// settings are left to the nodes, which configure the new state.
func (a *application) inheritOversight(old *application) {
	for _, c := range old.leases.Operator().Controls().All() {
		if c.Kind == controls.Ban {
			a.leases.End(&rules.Args{User: c.Name, Reason: rules.ReasonOperator})
		}
		_ = a.leases.Operator().Controls().Put(c) // Past the limit, the export's own controls stand.
	}
	a.ledger.Absorb(old.ledger)
}
