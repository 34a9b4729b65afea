package rules

import (
	"errors"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
)

// The refusals that operators cause or meet.
var (
	ErrBanned    = errors.New("an operator has banned this user")
	ErrDismissed = errors.New("an operator has removed this user from the queue")
	// ErrNotAsShown refuses a command whose user no longer has the lease or place that the operator saw.
	ErrNotAsShown = errors.New("this has changed since it was shown, so nothing was done")
)

// Operator runs the commands of operators on an application's leases.
//
// An override works in two halves. A node puts it in each command in place of the config's
// capacity, which is how it can raise that. The admission rule also holds everyone to it,
// so that a command which was already on its way cannot pass a lowered one.
type Operator struct{ ls *Leases }

// Operator returns the operators' side of the leases.
func (ls *Leases) Operator() Operator { return Operator{ls} }

// Controls are the overrides, pauses and bans, for snapshots.
func (o Operator) Controls() *controls.Set { return &o.ls.controls }

// Set overrides a pool's capacity. Ceiling is the capacity that the config gives the pool.
func (o Operator) Set(args *Args, control *controls.Args) Decision {
	override := controls.New(controls.Override, args.Resource, control, o.ls.now.Wall)
	override.Capacity, override.Configured = args.Capacity, args.Ceiling
	if err := o.ls.controls.Put(override); err != nil {
		return Decision{Err: err}
	}
	o.resize(args.Resource, args.Capacity)
	return Decision{Code: Success}
}

// Pause keeps newcomers out of a pool.
func (o Operator) Pause(args *Args, control *controls.Args) Decision {
	if err := o.ls.controls.Put(controls.New(controls.Pause, args.Resource, control, o.ls.now.Wall)); err != nil {
		return Decision{Err: err}
	}
	o.review(args.Resource)
	return Decision{Code: Success}
}

// Reset ends a pool's override and its pause. Ceiling is as for Set.
func (o Operator) Reset(args *Args, _ *controls.Args) Decision {
	overridden, paused := o.ls.controls.Remove(controls.Override, args.Resource), o.ls.controls.Remove(controls.Pause, args.Resource)
	if overridden {
		o.resize(args.Resource, args.Ceiling)
	}
	o.review(args.Resource)
	return SuccessIf(overridden || paused)
}

// Ban ends a user's session, leases and places, and refuses the user any new ones.
func (o Operator) Ban(args *Args, control *controls.Args) Decision {
	if err := o.ls.controls.Put(controls.New(controls.Ban, args.User, control, o.ls.now.Wall)); err != nil {
		return Decision{Err: err}
	}
	o.End(&Args{User: args.User, Reason: ReasonOperator}, &controls.Args{})
	return Decision{Code: Success}
}

// Unban ends a ban.
func (o Operator) Unban(args *Args, _ *controls.Args) Decision {
	return SuccessIf(o.ls.controls.Remove(controls.Ban, args.User))
}

// Release frees a user's lease or place, if that is still as it was shown.
func (o Operator) Release(args *Args, control *controls.Args) Decision {
	return o.remove(args, control.Shown, o.ls.Release)
}

// End ends all that a user has, if the lease or place that was shown is still as it was.
func (o Operator) End(args *Args, control *controls.Args) Decision {
	return o.remove(args, control.Shown, o.ls.End)
}

func (o Operator) remove(args *Args, shown *controls.Shown, run func(*Args) Decision) Decision {
	view := o.ls.View(o.ls.now)
	if shown != nil && (view.HasUser(args.User) || view.Waits(args.User)) && !view.isAsShown(args.User, shown) {
		return Decision{Err: ErrNotAsShown}
	}
	// A page or a Bind that is still waiting would join the queue again unless its node told it not to.
	for _, place := range o.ls.queues.OfUser(args.User) {
		if p := o.ls.queues.At(place); args.Resource == "" || o.ls.pools.At(p.Pool).name == args.Resource {
			o.ls.emitPlace(Dismissed, p)
		}
	}
	return run(args)
}

func (v View) isAsShown(userName string, shown *controls.Shown) bool {
	if shown.Resource == "" {
		members, _ := v.Memberships(userName, 1)
		return len(members) == 0
	}
	member, found := v.Membership(userName, shown.Resource)
	return found && member.Fence == shown.Fence && (!shown.Overdue || member.State == Overdue)
}

// expire ends the controls that have run out.
func (o Operator) expire() {
	for _, c := range o.ls.controls.Expire(o.ls.now.Wall) {
		switch c.Kind {
		case controls.Override:
			o.resize(c.Name, c.Configured)
		case controls.Pause:
			o.review(c.Name)
		case controls.Ban:
		}
	}
}

// reapplyOverrides follows a change to a whole gate's capacity, which must not reach its overridden pools.
func (o Operator) reapplyOverrides() {
	for _, c := range o.ls.controls.All() {
		if c.Kind == controls.Override {
			o.resize(c.Name, c.Capacity)
		}
	}
}

// resize changes the capacity of those who wait, or a newcomer could take an added seat ahead of
// them. A waiter whose own capacity is another corrects its place with its next request.
func (o Operator) resize(resource string, capacity int32) {
	o.ls.queues.ResizePool(o.ls.poolByName.find(resource), capacity, o.ls.now.Time)
}

func (o Operator) review(resource string) {
	o.ls.queues.Changed(o.ls.poolByName.find(resource), o.ls.now.Time)
}

// limit is the most holders that operators allow a pool to take in.
func (o Operator) limit(resource string, now clock.Wall) int {
	if _, paused := o.ls.controls.Find(controls.Pause, resource, now); paused {
		return 0
	}
	if override, found := o.ls.controls.Find(controls.Override, resource, now); found {
		return int(override.Capacity)
	}
	return Unlimited
}

// Control returns an override, a pause or a ban that is in force.
func (v View) Control(kind controls.Kind, name string) (controls.Control, bool) {
	return v.ls.controls.Find(kind, name, v.at.Wall)
}

// Controls copies all that are in force.
func (v View) Controls() []controls.Control { return v.ls.controls.InForce(v.at.Wall) }

// Banned reports whether an operator keeps the user out.
func (v View) Banned(userName string) bool {
	_, banned := v.Control(controls.Ban, userName)
	return banned
}
