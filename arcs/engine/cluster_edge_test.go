package engine_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

func TestTwoBusyNodesDoNotStarveAThird(t *testing.T) {
	for _, latency := range []time.Duration{diskLatency * 3 / 2, 5 * diskLatency} {
		withCluster(t, func(a, b *rig) {
			quiet := &rig{T: a.T, data: a.data, network: a.network, latency: latency}
			quiet.start()
			defer quiet.stop()
			defer a.keepBusy("a")()
			defer b.keepBusy("b")()
			for range 5 {
				time.Sleep(333 * time.Millisecond)
				began := time.Now()
				quiet.expect(arcs.Success, begin("alice", 0))
				if waited := time.Since(began); waited > time.Second {
					a.Errorf("a call waited %v on the fake clock, at a latency of %v", waited, latency)
				}
			}
		})
	}
}

// slowToConnect has a first host that is silent, and a second that works.
type slowToConnect struct {
	store.Store
	connected bool
}

func (s *slowToConnect) Read(ctx context.Context, from uint64, each func(uint64, []byte) error) error {
	if !s.connected {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(3 * time.Second):
			s.connected = true
		}
	}
	return s.Store.Read(ctx, from, each)
}

func TestANodeJoinsAStoreThatIsSlowToConnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &rig{T: t, data: &slowToConnect{Store: storetest.NewMemory()}, network: new(network)}
		node.start()
		defer node.stop()
		time.Sleep(10 * time.Second)
		node.expect(arcs.Success, begin("alice", 0))
	})
}

func TestAStalledNodePassesNoPassiveRequestOnALostSeat(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		alice := enter("alice")
		alice.Threshold = 1
		a.expect(arcs.Success, alice)
		a.setFault(hang)
		time.Sleep(2 * time.Second)
		b.expect(arcs.Success, enter("bob"))
		a.setFault(none)
		if _, passed := a.startPassive(alice); passed {
			a.Error("a passive request passed on a seat that another user has")
		}
	})
}

func TestRequestsOnAClosedNodeEndBeforeTheirSeatIsGivenAway(t *testing.T) {
	withCluster(t, func(a, b *rig) {
		slow := a.startRequest(enter("alice"))
		a.stop()
		time.Sleep(55 * time.Second)
		a.expectCut(false, slow)
		for result, _ := b.try(enter("bob")); result.Code != arcs.Success; result, _ = b.try(enter("bob")) {
			time.Sleep(10 * time.Millisecond)
		}
		a.expectCut(true, slow)
	})
}
