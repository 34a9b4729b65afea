package node_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func expectFailedRelease(r *nodetest.Rig, user string) {
	r.Helper()
	if err := r.Seats.GiveUp(arcs.Key{Application: nodetest.App, User: user, Resource: "seats"}, rules.ReasonRelease); !errors.Is(err, engine.ErrUnavailable) {
		r.Fatalf("the release gave %v", err)
	}
}

func TestAFailedReleaseNeverLandsAfterWorkOnAnotherNode(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		a.Expect(rules.Success, nodetest.Enter("alice"))
		a.SetFault(nodetest.FailBefore)
		expectFailedRelease(a, "alice")
		for range 4 {
			time.Sleep(5 * time.Second)
			b.Expect(rules.Success, nodetest.Enter("alice"))
		}
		a.SetFault(nodetest.NoFault)
		time.Sleep(10 * time.Second)
		b.Expect(rules.Refused, nodetest.Enter("bob"))
	})
}

func TestAFailedReleaseNeverLandsAfterWorkOnTheSameNode(t *testing.T) {
	for name, f := range map[string]nodetest.Fault{"error": nodetest.FailBefore, "lost answer": nodetest.FailAfter, "silence": nodetest.Hang} {
		t.Run(name, func(t *testing.T) {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				r.Expect(rules.Success, nodetest.Enter("alice"))
				r.SetFault(f)
				expectFailedRelease(r, "alice")
				time.Sleep(time.Second)
				result, _ := r.Try(nodetest.Enter("alice"))
				r.SetFault(nodetest.NoFault)
				time.Sleep(nodetest.HangTime)
				// While the release may be in the log, the gate may answer 503 instead.
				if rival, err := r.Try(nodetest.Enter("bob")); err != nil || result.Code == rules.Success && rival.Code == rules.Success {
					r.Errorf("alice got %d, and then bob got %d, %v", result.Code, rival.Code, err)
				}
			})
		})
	}
}

func TestComingBackCallsOffAReleaseThatWasNeverWritten(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Enter("alice"))
		r.SetFault(nodetest.FailBefore)
		time.Sleep(2 * time.Second)
		expectFailedRelease(r, "alice")
		time.Sleep(time.Second)
		r.Expect(rules.Success, nodetest.Enter("alice"))
		r.SetFault(nodetest.NoFault)
		time.Sleep(time.Second)
		r.Expect(rules.Refused, nodetest.Enter("bob"))
	})
}

func TestAHolderWhoseSeatABatchInDoubtMayEndDoesNotPass(t *testing.T) {
	for _, c := range []arcs.Command{nodetest.End("alice"), nodetest.Release("alice", "seats")} {
		nodetest.WithRig(t, func(r *nodetest.Rig) {
			other := nodetest.Enter("carol")
			other.Resource = "other"
			r.Expect(rules.Success, nodetest.Enter("alice"), other)
			r.SetFault(nodetest.Hang)
			r.ExpectError(engine.ErrUnavailable, c)
			r.ExpectError(engine.ErrUnavailable, nodetest.Enter("alice"))
			r.Expect(rules.Success, other)
			r.SetFault(nodetest.NoFault)
			time.Sleep(nodetest.HangTime)
		})
	}
}

func TestAFailedWaitLeavesThePlaceTakenThroughAnotherNode(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		rival := nodetest.AliceHolds(b)
		a.SetFault(nodetest.FailBefore)
		if _, err := a.Calls.Wait(a.Context(), rival, time.Minute); !errors.Is(err, engine.ErrUnavailable) {
			a.Fatalf("the wait gave %v", err)
		}
		ctx, cancel := context.WithCancel(b.Context())
		defer cancel()
		b.Expect(rules.Success, nodetest.Begin("carol", 0))
		for _, user := range []string{"bob", "carol"} {
			go func() { _, _ = b.Calls.Wait(ctx, nodetest.Bind(user, "doc", 1), time.Minute) }()
			time.Sleep(time.Second)
		}
		a.SetFault(nodetest.NoFault)
		time.Sleep(5 * time.Second)
		b.Inspect(nodetest.App, func(v arcs.View) {
			if place, _ := v.Membership("bob", "doc"); place.Position != 1 {
				b.Errorf("bob has the position %d", place.Position)
			}
		})
	})
}

func TestFailedWaitsLeaveNothingToWrite(t *testing.T) {
	nodetest.WithCluster(t, func(a, _ *nodetest.Rig) {
		a.SetFault(nodetest.FailBefore)
		for n := range 50_000 {
			if _, err := a.Calls.Wait(a.Context(), nodetest.Bind(strconv.Itoa(n), "doc", 1), time.Minute); err == nil {
				a.Fatal("a node that is cut off answered")
			}
		}
		a.SetFault(nodetest.NoFault)
		time.Sleep(time.Minute)
		written := 0
		nodetest.NoError(a.T, a.Data.Read(a.Context(), 1, func(_ uint64, batch []byte) error {
			written += len(batch)
			return nil
		}))
		if written > 1000 {
			a.Errorf("the node wrote %d bytes when it recovered", written)
		}
	})
}
