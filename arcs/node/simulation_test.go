package node_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

const (
	simulatedCapacity = 2
	simulatedRounds   = 25
)

var simulatedResources = []string{"red", "blue"}

// TestFaultAtEveryStep runs each seed's workload once for every call that it
// makes of the store and every way in which that call can go wrong.
func TestFaultAtEveryStep(t *testing.T) {
	faults := map[string]nodetest.Fault{
		"fail before": nodetest.FailBefore, "fail after": nodetest.FailAfter,
		"crash before": nodetest.CrashBefore, "crash after": nodetest.CrashAfter, "hang": nodetest.Hang,
	}
	for seed := range uint64(4) {
		steps := simulate(t, seed, func(int) nodetest.Fault { return nodetest.NoFault })
		// A node of a cluster mostly reads, so only some of its steps are tried.
		stride := 1
		if clustered(seed) {
			stride += steps / 30
		}
		if steps < simulatedRounds {
			t.Fatalf("seed %d called the store only %d times", seed, steps)
		}
		for name, f := range faults {
			t.Run(fmt.Sprintf("seed %d/%s", seed, name), func(t *testing.T) {
				for at := 0; at < steps && !t.Failed(); at += stride {
					simulate(t, seed, func(step int) nodetest.Fault {
						if step == at {
							return f
						}
						return nodetest.NoFault
					})
				}
			})
		}
	}
}

func TestFaultsInRuns(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		simulate(t, seed, func(int) nodetest.Fault {
			if random.IntN(5) == 0 {
				return nodetest.Fault(1 + random.IntN(int(nodetest.Hang)))
			}
			return nodetest.NoFault
		})
	}
}

// belief is what a user was last told about a resource.
type belief struct {
	// fence is 0 if the user does not hold it.
	fence uint64
	// unsure follows a call that failed, and so may have taken effect.
	unsure bool
}

type holding struct{ user, resource string }

type simulation struct {
	// The rig is the first of the nodes.
	*nodetest.Rig
	nodes     []*nodetest.Rig
	seed      uint64
	beliefs   map[holding]belief
	lastFence uint64
}

func clustered(seed uint64) bool { return seed%2 == 1 }

// simulate runs one node, or if the seed is clustered, three. The faults are
// the first node's, and it returns the number of calls that the store got from it.
func simulate(t *testing.T, seed uint64, faultAt func(int) nodetest.Fault) (steps int) {
	synctest.Test(t, func(t *testing.T) {
		r := &nodetest.Rig{T: t, Data: storetest.NewMemory(), SnapshotBytes: 400, FaultAt: faultAt}
		s := &simulation{Rig: r, nodes: []*nodetest.Rig{r}, seed: seed, beliefs: map[holding]belief{}}
		if clustered(seed) {
			r.Network = &nodetest.Network{Carries: seed%4 == 1}
			for range 2 {
				s.nodes = append(s.nodes, &nodetest.Rig{T: t, Data: r.Data, Network: r.Network, SnapshotBytes: 400})
			}
		}
		for _, node := range s.nodes {
			node.Start()
			defer node.Stop()
		}
		random := rand.New(rand.NewPCG(seed, 0))
		for round := range simulatedRounds {
			s.round(random)
			if r.Disk.Crashed.Load() || round%10 == 9 {
				r.Crash(10 * time.Second)
			}
			s.check()
			time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		}
		r.SetFault(nodetest.NoFault)
		r.Crash(0)
		s.check()
		if clustered(seed) {
			s.checkAgreement()
		}
		r.Expect(rules.Success, nodetest.Begin("last", 0), nodetest.Bind("last", "green", 1))
		r.Mu.Lock()
		defer r.Mu.Unlock()
		steps = r.Steps
	})
	return steps
}

// round has several users call at once. The steady ones never become overdue,
// so only their own calls may cost them a binding; the fleeting one is there to
// be evicted.
func (s *simulation) round(random *rand.Rand) {
	var (
		calls   sync.WaitGroup
		mu      sync.Mutex
		earlier = s.lastFence
	)
	for _, user := range []string{"ann", "ben", "cat", "fleeting"} {
		resource, threshold := simulatedResources[random.IntN(2)], 3600.0
		if user == "fleeting" {
			threshold = 0.1
		}
		gate := nodetest.Enter(user)
		gate.Resource, gate.Capacity, gate.Threshold = resource, simulatedCapacity, threshold
		taking := nodetest.Bind(user, resource, simulatedCapacity)
		commands := [][]arcs.Command{
			{nodetest.Begin(user, threshold), taking}, {taking}, {gate}, {nodetest.CheckIn(user)}, {nodetest.Release(user, resource)}, {nodetest.End(user)},
		}[random.IntN(6)]
		node := s.nodes[random.IntN(len(s.nodes))]
		calls.Go(func() {
			for _, c := range commands {
				result, err := node.Try(c)
				mu.Lock()
				s.learn(c, result, err, earlier)
				mu.Unlock()
			}
		})
		synctest.Wait()
	}
	calls.Wait()
}

func (s *simulation) learn(c arcs.Command, result arcs.Result, err error, earlierFence uint64) {
	resources := []string{c.Resource}
	switch {
	case c.User == "fleeting" || c.Op == arcs.Begin || c.Op == arcs.CheckIn:
		return
	case c.Op == arcs.End:
		resources = simulatedResources
	}
	for _, resource := range resources {
		key := holding{c.User, resource}
		was := s.beliefs[key]
		switch {
		case err != nil:
			s.beliefs[key] = belief{unsure: true}
		case c.Op == arcs.Release || c.Op == arcs.End:
			s.beliefs[key] = belief{}
		case c.Op == arcs.Enter && was.unsure && clustered(s.seed):
			// A node passes a holder until it hears that an End or a Release on another took effect.
		case c.Op == arcs.Enter && clustered(s.seed) && result.Fence != 0 && result.Fence <= earlierFence:
			// A gate may pass someone on an old grant until its node hears of the release.
		case result.Code == rules.Success:
			if !was.unsure && result.Fence != was.fence && (was.fence != 0 || result.Fence <= earlierFence) {
				s.Errorf("seed %d: %v got fence %d, having had %d, with %d given out", s.seed, key, result.Fence, was.fence, earlierFence)
			}
			s.beliefs[key], s.lastFence = belief{fence: result.Fence}, max(s.lastFence, result.Fence)
		case result.Code == rules.Refused && was.fence != 0:
			s.Errorf("seed %d: %v was refused what it holds", s.seed, key)
		}
	}
}

func (s *simulation) checkAgreement() {
	// By then every node has recorded its holders' last requests.
	time.Sleep(31 * time.Second)
	for i, node := range s.nodes {
		// A node that must read a snapshot to answer renews its seats, so the first node is asked on either side.
		before, got, after := slices.Collect(s.AwaitInfo().Bindings), slices.Collect(node.AwaitInfo().Bindings), slices.Collect(s.AwaitInfo().Bindings)
		if !slices.Equal(got, before) && !slices.Equal(got, after) {
			s.Errorf("seed %d: node %d has %v, and the first %v and then %v", s.seed, i, got, before, after)
		}
	}
}

func (s *simulation) check() {
	report := s.AwaitInfo()
	held, holders := map[holding]bool{}, map[string]int{}
	for row := range report.Bindings {
		held[holding{row.User, row.Resource}] = true
		if holders[row.Resource]++; holders[row.Resource] > simulatedCapacity {
			s.Errorf("seed %d: %s is over capacity", s.seed, row.Resource)
		}
	}
	for key, b := range s.beliefs {
		if !b.unsure && held[key] != (b.fence != 0) {
			s.Errorf("seed %d: %v was told fence %d, and held is %v", s.seed, key, b.fence, held[key])
		}
	}
}
