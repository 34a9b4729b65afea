package engine_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
)

func withToken(c arcs.Command, token string) arcs.Command {
	c.Token = arcs.HashToken(c.Application, c.User, token)
	return c
}

func TestATokenGuardsItsSessionThroughSnapshots(t *testing.T) {
	withRig(t, func(r *rig) {
		r.snapshotBytes = 1
		r.crash(0)
		r.expect(arcs.Success, withToken(begin("alice", 60), "key"), withToken(bind("alice", "doc", 1), "key"), begin("bob", 0))
		time.Sleep(moment)
		r.crash(0)
		time.Sleep(30 * time.Second)
		r.expect(arcs.WrongToken, begin("alice", 0), checkIn("alice"), release("alice", "doc"), withToken(end("alice"), "guess"))
		r.info("alice")
		// None of those was activity, and the token goes with the session.
		r.expectFreeAfter(30*time.Second, moment, bind("bob", "doc", 1))
		r.expect(arcs.Success, begin("alice", 0))
	})
}

func TestALateReleaseCannotFreeANewerGrant(t *testing.T) {
	withRig(t, func(r *rig) {
		rival, late := aliceHolds(r), release("alice", "doc")
		late.Fence = 1
		r.expect(arcs.Success, late, bind("alice", "doc", 1))
		r.expect(arcs.Refused, late, rival)
	})
}

func TestAnArrayRunsInOrderInOneCommit(t *testing.T) {
	withRig(t, func(r *rig) {
		info := arcs.Call{Command: arcs.Command{Application: app}, Info: true}
		calls := []arcs.Call{{Command: begin("alice", 0)}, {Command: bind("alice", "doc", 1)}, info, {Command: end("alice")}, info, {Command: checkIn("alice")}}
		answers, err := r.Engine.Run(r.Context(), calls)
		if err != nil || r.appends.Load() != 1 {
			r.Fatalf("%v, in %d commits", err, r.appends.Load())
		}
		during, after := slices.Collect(answers[2].Report.Bindings), slices.Collect(answers[4].Report.Bindings)
		if answers[1].Fence != 1 || len(during) != 1 || len(after) != 0 || answers[5].Code != arcs.NoSuchUser {
			r.Errorf("the answers are %+v", answers)
		}
	})
}

func TestAWaitingBindStaysCurrentAndGetsTheSlot(t *testing.T) {
	withRig(t, func(r *rig) {
		aliceHolds(r)
		r.expect(arcs.Success, begin("carol", 1), bind("carol", "other", 1))
		time.AfterFunc(30*time.Second, func() { r.expect(arcs.Refused, bind("bob", "other", 1)) })
		began := time.Now()
		result, err := r.Wait(r.Context(), bind("carol", "doc", 1), 5*time.Minute)
		if waited := time.Since(began); result.Code != arcs.Success || waited.Round(time.Second) != time.Minute {
			r.Errorf("after %v: %+v, %v", waited, result, err)
		}
	})
}

func TestACallerWhoLeavesKeepsNeitherPlaceNorSlot(t *testing.T) {
	// The caller leaves while waiting, or while its grant is being committed.
	for _, leavesAfter := range []time.Duration{time.Second / 2, time.Second + 3*diskLatency/2} {
		withRig(t, func(r *rig) {
			rival := aliceHolds(r)
			r.expect(arcs.Success, begin("carol", 0))
			time.AfterFunc(time.Second, func() { r.expect(arcs.Success, release("alice", "doc")) })
			ctx, cancel := context.WithTimeout(r.Context(), leavesAfter)
			defer cancel()
			if _, err := r.Wait(ctx, bind("carol", "doc", 1), time.Minute); !errors.Is(err, context.DeadlineExceeded) {
				r.Fatalf("got %v", err)
			}
			time.Sleep(time.Second)
			r.expect(arcs.Success, rival)
		})
	}
}

func TestEveryNodeNumbersEventsAlike(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		_, more := b.Events(app, 0)
		a.expect(arcs.Refused, aliceHolds(a))
		b.expect(arcs.Refused, enterAt("doc", "carol"), enterAt("doc", "carol"))
		time.Sleep(moment)
		b.expect(arcs.Success, end("alice"), arcs.Command{Op: arcs.Publish, Application: app, Feed: &events.Request{Data: "{}"}})
		<-more
		a.crash(0)

		pageA, _ := a.Events(app, 2)
		pageB, _ := b.Events(app, 2)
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
	c := enter(user)
	c.Resource = resource
	return c
}
