package engine_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

func TestTwoBusyNodesDoNotStarveAThird(t *testing.T) {
	for _, latency := range []time.Duration{nodetest.DiskLatency * 3 / 2, 5 * nodetest.DiskLatency} {
		nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
			quiet := &nodetest.Rig{T: a.T, Data: a.Data, Network: a.Network, Latency: latency}
			quiet.Start()
			defer quiet.Stop()
			defer keepBusy(a, "a")()
			defer keepBusy(b, "b")()
			for range 5 {
				time.Sleep(333 * time.Millisecond)
				began := time.Now()
				quiet.Expect(rules.Success, nodetest.Begin("alice", 0))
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
		node := &nodetest.Rig{T: t, Data: &slowToConnect{Store: storetest.NewMemory()}, Network: new(nodetest.Network)}
		node.Start()
		defer node.Stop()
		time.Sleep(10 * time.Second)
		node.Expect(rules.Success, nodetest.Begin("alice", 0))
	})
}

func TestAStalledNodePassesNoPassiveRequestOnALostSeat(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		alice := nodetest.Enter("alice")
		alice.Threshold = 1
		a.Expect(rules.Success, alice)
		a.SetFault(nodetest.Hang)
		time.Sleep(2 * time.Second)
		b.Expect(rules.Success, nodetest.Enter("bob"))
		a.SetFault(nodetest.NoFault)
		if _, passed := a.StartPassive(alice); passed {
			a.Error("a passive request passed on a seat that another user has")
		}
	})
}

func TestRequestsOnAClosedNodeEndBeforeTheirSeatIsGivenAway(t *testing.T) {
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		slow := a.StartRequest(nodetest.Enter("alice"))
		a.Stop()
		time.Sleep(55 * time.Second)
		a.ExpectCut(false, slow)
		for result, _ := b.Try(nodetest.Enter("bob")); result.Code != rules.Success; result, _ = b.Try(nodetest.Enter("bob")) {
			time.Sleep(10 * time.Millisecond)
		}
		a.ExpectCut(true, slow)
	})
}
