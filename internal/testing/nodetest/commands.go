package nodetest

import (
	"context"
	"errors"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// App is the application that the commands here use.
const App = "app"

// Begin starts a session.
func Begin(user string, threshold float64) arcs.Command {
	return arcs.Command{Op: arcs.Begin, Application: App, User: user, Given: rules.GivenThreshold, Terms: rules.Terms{Threshold: threshold}}
}

// Bind asks for a lease.
func Bind(user, resource string, capacity int32) arcs.Command {
	return arcs.Command{Op: arcs.Bind, Application: App, User: user, Resource: resource, Given: rules.GivenCapacity, Terms: rules.Terms{Capacity: capacity}}
}

// Release ends a lease.
func Release(user, resource string) arcs.Command {
	return arcs.Command{Op: arcs.Release, Application: App, User: user, Resource: resource}
}

// CheckIn records activity.
func CheckIn(user string) arcs.Command {
	return arcs.Command{Op: arcs.CheckIn, Application: App, User: user}
}

// End ends a session.
func End(user string) arcs.Command { return arcs.Command{Op: arcs.End, Application: App, User: user} }

// Enter is a request at a gate with one seat and a threshold of a minute.
func Enter(user string) arcs.Command {
	return arcs.Command{Op: arcs.Enter, Application: App, User: user, Resource: "seats", Terms: rules.Terms{Capacity: 1, Threshold: 60}}
}

// Try runs a command, or a whole request at a gate.
func (r *Rig) Try(c arcs.Command) (arcs.Result, error) {
	if c.Op != arcs.Enter {
		return r.Calls.Do(r.Context(), c)
	}
	var p seats.Request
	defer p.Leave()
	o, err := r.Seats.Enter(&c, &p)
	if !o.Holding {
		return arcs.Result{Decision: rules.Decision{Err: o.Limit}}, err
	}
	return arcs.Result{Decision: rules.Decision{Code: rules.Success, Fence: o.Fence, Seat: o.Seat}}, err
}

// Expect runs commands that must all get one code.
func (r *Rig) Expect(want rules.Code, commands ...arcs.Command) {
	r.Helper()
	for _, c := range commands {
		if result, err := r.Try(c); err != nil || result.Code != want {
			r.Fatalf("%+v gave %d, %v; want %d", c, result.Code, err, want)
		}
	}
}

// ExpectError runs a command that must fail.
func (r *Rig) ExpectError(want error, c arcs.Command) {
	r.Helper()
	if result, err := r.Try(c); !errors.Is(err, want) {
		r.Fatalf("%+v gave %d, %v; want %v", c, result.Code, err, want)
	}
}

// Report is an Info that must succeed.
func (r *Rig) Report(user string) rules.Report {
	r.Helper()
	report, err := r.Info(r.Context(), App, user, "")
	if err != nil {
		r.Fatal(err)
	}
	return report
}

// Info is Run for one Info with no token.
func (r *Rig) Info(ctx context.Context, application, user, resource string) (rules.Report, error) {
	answers, err := r.Calls.Run(ctx, []arcs.Call{{Command: arcs.Command{Application: application, User: user, Resource: resource}, Info: true}})
	if err != nil {
		return rules.Report{}, err
	}
	return answers[0].Report, nil
}

// Queued is Enter for a user who takes a place if refused.
func Queued(user string) arcs.Command {
	c := Enter(user)
	c.Queue = true
	return c
}

// Mail is an Ask, a Requests or a Reply.
func Mail(op arcs.Op, user string, note messages.Args) arcs.Command {
	return arcs.Command{Op: op, Application: App, User: user, Mail: &note}
}

// AwaitInfo waits for a node to recover.
func (r *Rig) AwaitInfo() rules.Report {
	for range 1000 {
		if report, err := r.Info(r.Context(), App, "", ""); err == nil {
			return report
		} else if r.Disk.Crashed.Load() {
			r.Crash(0)
		}
		time.Sleep(time.Second)
	}
	r.Fatalf("the node does not recover from %v", r.Failure())
	return rules.Report{}
}

// AliceHolds gives alice the only slot for a minute, and begins bob.
func AliceHolds(r *Rig) (rival arcs.Command) {
	r.Expect(rules.Success, Begin("bob", 0), Begin("alice", 60), Bind("alice", "doc", 1))
	return Bind("bob", "doc", 1)
}

// ExpectFreeAfter checks that the rival gets in after the given time, and not
// shortly before.
func (r *Rig) ExpectFreeAfter(wait, margin time.Duration, rival arcs.Command) {
	r.Helper()
	time.Sleep(wait - margin)
	r.Expect(rules.Refused, rival)
	time.Sleep(2 * margin)
	r.Expect(rules.Success, rival)
}
