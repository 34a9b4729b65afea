package engine_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

func (r *rig) expectFailedRelease(user string) {
	r.Helper()
	if err := r.GiveUp(app, user, "seats", arcs.ReasonRelease); !errors.Is(err, engine.ErrUnavailable) {
		r.Fatalf("the release gave %v", err)
	}
}

func TestAFailedReleaseNeverLandsAfterWorkOnAnotherNode(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		a.expect(arcs.Success, enter("alice"))
		a.setFault(failBefore)
		a.expectFailedRelease("alice")
		for range 4 {
			time.Sleep(5 * time.Second)
			b.expect(arcs.Success, enter("alice"))
		}
		a.setFault(none)
		time.Sleep(10 * time.Second)
		b.expect(arcs.Refused, enter("bob"))
	})
}

func TestAFailedReleaseNeverLandsAfterWorkOnTheSameNode(t *testing.T) {
	for name, f := range map[string]fault{"error": failBefore, "lost answer": failAfter, "silence": hang} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.expect(arcs.Success, enter("alice"))
				r.setFault(f)
				r.expectFailedRelease("alice")
				time.Sleep(time.Second)
				result, _ := r.try(enter("alice"))
				r.setFault(none)
				time.Sleep(hangTime)
				// While the release may be in the log, the gate may answer 503 instead.
				if rival, err := r.try(enter("bob")); err != nil || result.Code == arcs.Success && rival.Code == arcs.Success {
					r.Errorf("alice got %d, and then bob got %d, %v", result.Code, rival.Code, err)
				}
			})
		})
	}
}

func TestComingBackCallsOffAReleaseThatWasNeverWritten(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, enter("alice"))
		r.setFault(failBefore)
		time.Sleep(2 * time.Second)
		r.expectFailedRelease("alice")
		time.Sleep(time.Second)
		r.expect(arcs.Success, enter("alice"))
		r.setFault(none)
		time.Sleep(time.Second)
		r.expect(arcs.Refused, enter("bob"))
	})
}

func TestAHolderWhoseSeatABatchInDoubtMayEndDoesNotPass(t *testing.T) {
	for _, c := range []arcs.Command{end("alice"), release("alice", "seats")} {
		withRig(t, func(r *rig) {
			other := enter("carol")
			other.Resource = "other"
			r.expect(arcs.Success, enter("alice"), other)
			r.setFault(hang)
			r.expectError(engine.ErrUnavailable, c)
			r.expectError(engine.ErrUnavailable, enter("alice"))
			r.expect(arcs.Success, other)
			r.setFault(none)
			time.Sleep(hangTime)
		})
	}
}

func TestAFailedWaitLeavesThePlaceTakenThroughAnotherNode(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		rival := aliceHolds(b)
		a.setFault(failBefore)
		if _, err := a.Wait(a.Context(), rival, time.Minute); !errors.Is(err, engine.ErrUnavailable) {
			a.Fatalf("the wait gave %v", err)
		}
		ctx, cancel := context.WithCancel(b.Context())
		defer cancel()
		b.expect(arcs.Success, begin("carol", 0))
		for _, user := range []string{"bob", "carol"} {
			go func() { _, _ = b.Wait(ctx, bind(user, "doc", 1), time.Minute) }()
			time.Sleep(time.Second)
		}
		a.setFault(none)
		time.Sleep(5 * time.Second)
		b.Inspect(app, func(v arcs.View) {
			if place, _ := v.Membership("bob", "doc"); place.Position != 1 {
				b.Errorf("bob has the position %d", place.Position)
			}
		})
	})
}

func TestFailedWaitsLeaveNothingToWrite(t *testing.T) {
	withCluster(t, func(a, _ *rig) {
		a.setFault(failBefore)
		for n := range 50_000 {
			if _, err := a.Wait(a.Context(), bind(strconv.Itoa(n), "doc", 1), time.Minute); err == nil {
				a.Fatal("a node that is cut off answered")
			}
		}
		a.setFault(none)
		time.Sleep(time.Minute)
		written := 0
		noError(a.T, a.data.Read(a.Context(), 1, func(_ uint64, batch []byte) error {
			written += len(batch)
			return nil
		}))
		if written > 1000 {
			a.Errorf("the node wrote %d bytes when it recovered", written)
		}
	})
}
