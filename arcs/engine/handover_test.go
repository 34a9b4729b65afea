package engine_test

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
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

func mail(op arcs.Op, user string, note messages.Note) arcs.Command {
	return arcs.Command{Op: op, Application: app, User: user, Mail: &note}
}

func task(op arcs.Op, user, resource string, r work.Request) arcs.Command {
	r.Job = "job"
	return arcs.Command{Op: op, Application: app, User: user, Resource: resource, Work: &r}
}

func submit(terms work.Terms) arcs.Command {
	return task(arcs.Submit, "", "", work.Request{Terms: &terms})
}

func claim(user string) arcs.Command { return task(arcs.Claim, user, "", work.Request{}) }

// waits runs a call that may wait for two minutes, and expects its code after the given time.
func (r *rig) waits(c arcs.Command, want arcs.Code, after time.Duration) arcs.Result {
	r.Helper()
	began := time.Now()
	result, err := r.Wait(r.Context(), c, 2*time.Minute)
	if late := time.Since(began) - after; err != nil || result.Code != want || late < 0 || late > 100*time.Millisecond {
		r.Fatalf("%v late: %+v, %v; want code %d", late, result, err, want)
	}
	return result
}

func TestAnAskerAndItsAddresseeAgreeOnWhetherItWasAnswered(t *testing.T) {
	ask := mail(arcs.Ask, "bob", messages.Note{To: "alice", Text: "save?"})
	reply := func(id uint64) arcs.Command { return mail(arcs.Reply, "alice", messages.Note{ID: id, Text: "saved"}) }
	withCluster(t, func(a, b *rig) {
		a.expect(arcs.Success, begin("alice", 0), begin("bob", 1), bind("bob", "doc", 1))
		var alice sync.WaitGroup
		alice.Go(func() {
			heard := a.waits(mail(arcs.Requests, "alice", messages.Note{}), arcs.Success, 0)
			time.Sleep(time.Minute + 100*time.Millisecond)
			a.expect(arcs.Refused, bind("alice", "doc", 1))
			a.expect(arcs.Success, reply(heard.Mail.Requests[0].ID))
		})
		if result := b.waits(ask, arcs.Success, time.Minute+100*time.Millisecond); result.Mail.Reply != "saved" {
			b.Errorf("the reply is %q", result.Mail.Reply)
		}
		alice.Wait()

		unanswered := b.waits(ask, arcs.Refused, 2*time.Minute)
		a.expect(arcs.Refused, reply(unanswered.Mail.ID))

		time.AfterFunc(time.Second, func() { a.expect(arcs.Success, end("alice")) })
		b.waits(ask, arcs.NoSuchUser, time.Second)
	})
}

func TestAWaitingClaimWakes(t *testing.T) {
	const soon = 1200 * time.Millisecond
	for name, test := range map[string]struct {
		event arcs.Command
		want  arcs.Code
	}{
		"for a free chunk":     {task(arcs.Finish, "alice", "job/0", work.Request{Outcome: work.Suspend}), arcs.Success},
		"at the job's end":     {task(arcs.Finish, "alice", "job/0", work.Request{Outcome: work.Close}), arcs.Refused},
		"when the job is gone": {task(arcs.Discard, "", "", work.Request{}), arcs.Refused},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.expect(arcs.Success, begin("alice", 0), begin("bob", 0), submit(work.Terms{ChunkCount: 1}), claim("alice"))
				time.AfterFunc(soon, func() { r.expect(arcs.Success, test.event) })
				r.waits(claim("bob"), test.want, soon)
			})
		})
	}
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, begin("alice", 3), begin("bob", 0), submit(work.Terms{ChunkCount: 1}), claim("alice"))
		r.waits(claim("bob"), arcs.Success, 3*time.Second)
	})
}

func TestAClaimWhoseCallerLeftUsesNoAttempt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, begin("alice", 0), begin("bob", 0), submit(work.Terms{ChunkCount: 1, Attempts: 1}))
		ctx, cancel := context.WithTimeout(r.Context(), diskLatency/2)
		defer cancel()
		if _, err := r.Wait(ctx, claim("alice"), time.Minute); !errors.Is(err, context.DeadlineExceeded) {
			r.Fatalf("got %v", err)
		}
		r.expect(arcs.Success, claim("bob"))
	})
}

func TestTheLargestWorkFitsTheStoreAndSurvivesACrash(t *testing.T) {
	state := strings.Repeat("s", work.MaxStateBytes)
	description := work.Description{Location: strings.Repeat("l", 1024-16)}
	terms := work.Terms{ChunkCount: work.MaxChunks, Chunks: slices.Repeat([]work.Description{description}, work.MaxDescriptionsBytes/1024)}
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, begin("alice", 600), bind("alice", "job/0", 1))
		var callers sync.WaitGroup
		for n := range work.MaxSavepoints {
			callers.Go(func() {
				r.expect(arcs.Success, submit(terms), task(arcs.Save, "alice", "job/0", work.Request{State: state, Savepoint: strconv.Itoa(n)}))
			})
		}
		callers.Wait()
		time.Sleep(time.Second)
		r.crash(0)

		r.expect(arcs.Success, submit(terms), task(arcs.Finish, "alice", "job/0", work.Request{Outcome: work.Reset, Savepoint: "7"}))
		if got := r.waits(claim("alice"), arcs.Success, 0).Work; got.State != state || got.Description != description {
			r.Errorf("resumed with %d bytes of state, and the location %q", len(got.State), got.Location)
		}
	})
}
