package calls_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func task(op arcs.Op, user, resource string, r work.Args) arcs.Command {
	r.Job = "job"
	return arcs.Command{Op: op, Application: nodetest.App, User: user, Resource: resource, Work: &r}
}

func submit(terms work.Spec) arcs.Command {
	return task(arcs.Submit, "", "", work.Args{Spec: &terms})
}

func claim(user string) arcs.Command { return task(arcs.Claim, user, "", work.Args{}) }

// waits runs a call that may wait for two minutes, and expects its code after the given time.
func waits(r *nodetest.Rig, c arcs.Command, want rules.Code, after time.Duration) arcs.Result {
	r.Helper()
	began := time.Now()
	result, err := r.Calls.Wait(r.Context(), c, 2*time.Minute)
	if late := time.Since(began) - after; err != nil || result.Code != want || late < 0 || late > 100*time.Millisecond {
		r.Fatalf("%v late: %+v, %v; want code %d", late, result, err, want)
	}
	return result
}

func TestAnAskerAndItsAddresseeAgreeOnWhetherItWasAnswered(t *testing.T) {
	ask := nodetest.Mail(arcs.Ask, "bob", messages.Args{To: "alice", Text: "save?"})
	reply := func(id uint64) arcs.Command {
		return nodetest.Mail(arcs.Reply, "alice", messages.Args{ID: id, Text: "saved"})
	}
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		a.Expect(rules.Success, nodetest.Begin("alice", 0), nodetest.Begin("bob", 1), nodetest.Bind("bob", "doc", 1))
		var alice sync.WaitGroup
		alice.Go(func() {
			heard := waits(a, nodetest.Mail(arcs.Requests, "alice", messages.Args{}), rules.Success, 0)
			time.Sleep(time.Minute + 100*time.Millisecond)
			a.Expect(rules.Refused, nodetest.Bind("alice", "doc", 1))
			a.Expect(rules.Success, reply(heard.Mail.Requests[0].ID))
		})
		if result := waits(b, ask, rules.Success, time.Minute+100*time.Millisecond); result.Mail.Reply != "saved" {
			b.Errorf("the reply is %q", result.Mail.Reply)
		}
		alice.Wait()

		unanswered := waits(b, ask, rules.Refused, 2*time.Minute)
		a.Expect(rules.Refused, reply(unanswered.Mail.ID))

		time.AfterFunc(time.Second, func() { a.Expect(rules.Success, nodetest.End("alice")) })
		waits(b, ask, rules.NoSuchUser, time.Second)
	})
}

func TestAWaitingClaimWakes(t *testing.T) {
	const soon = 1200 * time.Millisecond
	for name, test := range map[string]struct {
		event arcs.Command
		want  rules.Code
	}{
		"for a free chunk":     {task(arcs.Finish, "alice", "job/0", work.Args{Outcome: work.Suspend}), rules.Success},
		"at the job's end":     {task(arcs.Finish, "alice", "job/0", work.Args{Outcome: work.Close}), rules.Refused},
		"when the job is gone": {task(arcs.Discard, "", "", work.Args{}), rules.Refused},
	} {
		t.Run(name, func(t *testing.T) {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				r.Expect(rules.Success, nodetest.Begin("alice", 0), nodetest.Begin("bob", 0), submit(work.Spec{ChunkCount: 1}), claim("alice"))
				time.AfterFunc(soon, func() { r.Expect(rules.Success, test.event) })
				waits(r, claim("bob"), test.want, soon)
			})
		})
	}
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Begin("alice", 3), nodetest.Begin("bob", 0), submit(work.Spec{ChunkCount: 1}), claim("alice"))
		waits(r, claim("bob"), rules.Success, 3*time.Second)
	})
}

func TestAClaimWhoseCallerLeftUsesNoAttempt(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Begin("alice", 0), nodetest.Begin("bob", 0), submit(work.Spec{ChunkCount: 1, Attempts: 1}))
		ctx, cancel := context.WithTimeout(r.Context(), nodetest.DiskLatency/2)
		defer cancel()
		if _, err := r.Calls.Wait(ctx, claim("alice"), time.Minute); !errors.Is(err, context.DeadlineExceeded) {
			r.Fatalf("got %v", err)
		}
		r.Expect(rules.Success, claim("bob"))
	})
}

func TestTheLargestWorkFitsTheStoreAndSurvivesACrash(t *testing.T) {
	state := strings.Repeat("s", work.MaxStateBytes)
	description := work.Description{Location: strings.Repeat("l", 1024-16)}
	terms := work.Spec{ChunkCount: work.MaxChunks, Chunks: slices.Repeat([]work.Description{description}, work.MaxDescriptionsBytes/1024)}
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Begin("alice", 600), nodetest.Bind("alice", "job/0", 1))
		var callers sync.WaitGroup
		for n := range work.MaxSavepoints {
			callers.Go(func() {
				r.Expect(rules.Success, submit(terms), task(arcs.Save, "alice", "job/0", work.Args{State: state, Savepoint: strconv.Itoa(n)}))
			})
		}
		callers.Wait()
		time.Sleep(time.Second)
		r.Crash(0)

		r.Expect(rules.Success, submit(terms), task(arcs.Finish, "alice", "job/0", work.Args{Outcome: work.Reset, Savepoint: "7"}))
		if got := waits(r, claim("alice"), rules.Success, 0).Work; got.State != state || got.Description != description {
			r.Errorf("resumed with %d bytes of state, and the location %q", len(got.State), got.Location)
		}
	})
}
