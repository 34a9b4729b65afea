package calls_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func withToken(c arcs.Command, token string) arcs.Command {
	c.Token = rules.HashToken(c.Application, c.User, token)
	return c
}

func TestATokenGuardsItsSessionThroughSnapshots(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.SnapshotBytes = 1
		r.Crash(0)
		r.Expect(rules.Success, withToken(nodetest.Begin("alice", 60), "key"), withToken(nodetest.Bind("alice", "doc", 1), "key"), nodetest.Begin("bob", 0))
		time.Sleep(nodetest.Moment)
		r.Crash(0)
		time.Sleep(30 * time.Second)
		r.Expect(rules.WrongToken, nodetest.Begin("alice", 0), nodetest.CheckIn("alice"), nodetest.Release("alice", "doc"), withToken(nodetest.End("alice"), "guess"))
		r.Report("alice")
		// None of those was activity, and the token goes with the session.
		r.ExpectFreeAfter(30*time.Second, nodetest.Moment, nodetest.Bind("bob", "doc", 1))
		r.Expect(rules.Success, nodetest.Begin("alice", 0))
	})
}

func TestALateReleaseCannotFreeANewerGrant(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		rival, late := nodetest.AliceHolds(r), nodetest.Release("alice", "doc")
		late.Fence = 1
		r.Expect(rules.Success, late, nodetest.Bind("alice", "doc", 1))
		r.Expect(rules.Refused, late, rival)
	})
}

func TestAnArrayRunsInOrderInOneCommit(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		info := arcs.Call{Command: arcs.Command{Application: nodetest.App}, Info: true}
		calls := []arcs.Call{{Command: nodetest.Begin("alice", 0)}, {Command: nodetest.Bind("alice", "doc", 1)}, info, {Command: nodetest.End("alice")}, info, {Command: nodetest.CheckIn("alice")}}
		answers, err := r.Calls.Run(r.Context(), calls)
		if err != nil || r.Appends.Load() != 1 {
			r.Fatalf("%v, in %d commits", err, r.Appends.Load())
		}
		during, after := slices.Collect(answers[2].Report.Bindings), slices.Collect(answers[4].Report.Bindings)
		if answers[1].Fence != 1 || len(during) != 1 || len(after) != 0 || answers[5].Code != rules.NoSuchUser {
			r.Errorf("the answers are %+v", answers)
		}
	})
}

func TestAWaitingBindStaysCurrentAndGetsTheSlot(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		nodetest.AliceHolds(r)
		r.Expect(rules.Success, nodetest.Begin("carol", 1), nodetest.Bind("carol", "other", 1))
		time.AfterFunc(30*time.Second, func() { r.Expect(rules.Refused, nodetest.Bind("bob", "other", 1)) })
		began := time.Now()
		result, err := r.Calls.Wait(r.Context(), nodetest.Bind("carol", "doc", 1), 5*time.Minute)
		if waited := time.Since(began); result.Code != rules.Success || waited.Round(time.Second) != time.Minute {
			r.Errorf("after %v: %+v, %v", waited, result, err)
		}
	})
}

func TestACallerWhoLeavesKeepsNeitherPlaceNorSlot(t *testing.T) {
	// The caller leaves while waiting, or while its grant is being committed.
	for _, leavesAfter := range []time.Duration{time.Second / 2, time.Second + 3*nodetest.DiskLatency/2} {
		nodetest.WithRig(t, func(r *nodetest.Rig) {
			rival := nodetest.AliceHolds(r)
			r.Expect(rules.Success, nodetest.Begin("carol", 0))
			time.AfterFunc(time.Second, func() { r.Expect(rules.Success, nodetest.Release("alice", "doc")) })
			ctx, cancel := context.WithTimeout(r.Context(), leavesAfter)
			defer cancel()
			if _, err := r.Calls.Wait(ctx, nodetest.Bind("carol", "doc", 1), time.Minute); !errors.Is(err, context.DeadlineExceeded) {
				r.Fatalf("got %v", err)
			}
			time.Sleep(time.Second)
			r.Expect(rules.Success, rival)
		})
	}
}

func TestEveryNodeNumbersEventsAlike(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		_, more := b.Events(nodetest.App, 0)
		a.Expect(rules.Refused, nodetest.AliceHolds(a))
		b.Expect(rules.Refused, enterAt("doc", "carol"), enterAt("doc", "carol"))
		time.Sleep(nodetest.Moment)
		b.Expect(rules.Success, nodetest.End("alice"), arcs.Command{Op: arcs.Publish, Application: nodetest.App, Feed: &events.Args{Data: "{}"}})
		<-more
		a.Crash(0)

		pageA, _ := a.Events(nodetest.App, 2)
		pageB, _ := b.Events(nodetest.App, 2)
		var types []string
		for _, e := range pageA.Events {
			types = append(types, e.Type)
		}
		if want := []string{"bound", "refused", "refused", "released", "ended", "published"}; !slices.Equal(types, want) || !slices.Equal(pageA.Events, pageB.Events) {
			a.Errorf("one node has %+v, and the other %+v", pageA, pageB)
		}
	})
}

func enterAt(resource, user string) arcs.Command {
	c := nodetest.Enter(user)
	c.Resource = resource
	return c
}
