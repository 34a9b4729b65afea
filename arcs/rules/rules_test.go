package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// The scripted scenarios and the model in package arcs test the decisions in depth. These
// tests are of what this package promises to the code around it.

// rig is the rules with hooks that note what they hear.
type rig struct {
	*testing.T
	leases *rules.Leases
	heard  []string
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	r.leases = rules.New(clock.Moment{}, r)
	return r
}

func (r *rig) note(words ...string) {
	r.heard = append(r.heard, strings.TrimSpace(strings.Join(words, " ")))
}

func (r *rig) Granted(_ rules.Applicant, e rules.Event) { r.Changed(e) }
func (r *rig) Changed(e rules.Event)                    { r.note(string(e.Type), e.User, string(e.Reason)) }
func (r *rig) Refused(a rules.Applicant)                { r.note("refused", a.User) }
func (r *rig) CapacityChanged(a rules.Applicant)        { r.note("capacity", fmt.Sprint(a.Limit)) }
func (r *rig) GaveUp(user, _ string)                    { r.note("gave up", user) }
func (r *rig) PoolClosed(resource string)               { r.note("closed", resource) }
func (r *rig) UserForgotten(user string)                { r.note("forgot", user) }
func (*rig) PoolChanged(string)                         {}
func (*rig) TextBytes() int                             { return 0 }

func (r *rig) advanceTo(at time.Duration) { r.leases.Advance(clock.Moment{Time: clock.Time(at)}) }

// do runs one command, and checks its code and all that the hooks have heard since the last.
func (r *rig) do(command func(*rules.Leases, *rules.Args) rules.Decision, args *rules.Args, code rules.Code, heard ...string) {
	r.Helper()
	decision := command(r.leases, args)
	r.leases.ReviewQueues()
	if decision.Code != code || !slices.Equal(r.heard, heard) {
		r.Fatalf("got %+v with %q, want %d with %q", decision, r.heard, code, heard)
	}
	r.heard = nil
}

func atGate(user string, capacity int32) *rules.Args {
	return &rules.Args{User: user, Resource: "seats", Terms: rules.Terms{Gate: "seats", Threshold: 60, Capacity: capacity}, Queue: true}
}

func TestTheHooksHearASeatsWholeLife(t *testing.T) {
	r := newRig(t)
	r.do((*rules.Leases).Enter, atGate("ann", 1), rules.Success, "bound ann")
	r.do((*rules.Leases).Enter, atGate("ben", 1), rules.Refused, "refused ben", "queued ben")
	r.advanceTo(70 * time.Second)
	r.do((*rules.Leases).Enter, atGate("cat", 1), rules.Refused, "offered ben", "refused cat", "queued cat")
	r.do((*rules.Leases).Enter, atGate("ben", 1), rules.Success, "evicted ann idle", "forgot ann", "bound ben")
	r.do((*rules.Leases).Renew, atGate("ben", 2), rules.Success, "capacity 2")
	r.do((*rules.Leases).Unqueue, atGate("cat", 1), rules.Success, "gave up cat")
	r.do((*rules.Leases).End, &rules.Args{User: "ben"}, rules.Success, "gave up ben", "released ben end", "closed seats", "forgot ben")
}

func TestACallThatFailsEvictsNobody(t *testing.T) {
	r := newRig(t)
	r.do((*rules.Leases).Enter, atGate("ann", 1), rules.Success, "bound ann")
	r.do((*rules.Leases).Begin, &rules.Args{User: "ben"}, rules.Success, "began ben")
	r.advanceTo(time.Hour)
	bind := &rules.Args{User: "ben", Resource: "seats", Given: rules.GivenData, Data: "too much", Limits: rules.Limits{DataBytes: 2}}
	r.do((*rules.Leases).Bind, bind, rules.Refused)
	bind.Data = "ok"
	r.do((*rules.Leases).Bind, bind, rules.Success, "evicted ann idle", "closed seats", "forgot ann", "bound ben")
}

func TestAFrozenCopyRestoresAsItWasAndCallsNoHook(t *testing.T) {
	r := newRig(t)
	r.do((*rules.Leases).Enter, atGate("ann", 1), rules.Success, "bound ann")
	r.do((*rules.Leases).Enter, atGate("ben", 1), rules.Refused, "refused ben", "queued ben")
	frozen := r.leases.Freeze()
	r.do((*rules.Leases).Leave, atGate("ann", 1), rules.Success, "released ann", "forgot ann", "offered ben")

	var stored rules.Stored
	frozen.Store(&stored, func(int) bool { return true })
	restored := newRig(t)
	restorer := restored.leases.Restore(frozen.Counters)
	if err := restorer.Add(&stored); err != nil {
		t.Fatal(err)
	}
	restorer.Finish()
	restored.do((*rules.Leases).Leave, atGate("ann", 1), rules.Success, "released ann", "forgot ann", "offered ben")
}
