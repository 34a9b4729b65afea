package engine_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

const (
	gateCapacity  = 2
	gateThreshold = 30 * time.Second
)

// TestAGateKeepsItsPromisesThroughClusterFaults has four people work and sign out through three
// nodes, while nodes are cut off or suspended and the store fails over. Some seeds have a slow store.
func TestAGateKeepsItsPromisesThroughClusterFaults(t *testing.T) {
	var passes, signOuts int
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			s := &gateSimulation{
				T: t, seed: seed, random: rand.New(rand.NewPCG(seed, 2)), data: newRestorable(),
				people: map[string]*person{"ann": {}, "ben": {}, "cat": {}, "dan": {}}, ownerOf: map[uint64]string{},
			}
			network := &nodetest.Network{Carries: seed%2 == 0}
			for range 3 {
				node := &nodetest.Rig{T: t, Data: &handle{restorable: s.data}, Network: network}
				if seed%5 == 4 {
					node.Latency = 300 * time.Millisecond
				}
				node.Start()
				defer node.Stop()
				s.nodes = append(s.nodes, node)
			}
			for range 120 {
				s.step()
			}
			s.finish()
			passes, signOuts = passes+s.passes, signOuts+s.signOuts
		})
	}
	if passes < 400 || signOuts < 100 {
		t.Errorf("only %d requests passed and %d people signed out, which tests too little", passes, signOuts)
	}
}

type person struct {
	// fence is the seat that the person is sure of until keptUntil, or 0.
	fence     uint64
	keptUntil time.Time
	// unsureUntil follows a sign-out that some node could not hear of, and so may go on serving.
	unsureUntil time.Time
	requests    []*nodetest.Request
}

type gateSimulation struct {
	*testing.T
	seed    uint64
	random  *rand.Rand
	data    *restorable
	nodes   []*nodetest.Rig
	people  map[string]*person
	ownerOf map[uint64]string
	// cutOff is the node that cannot reach the store, if any.
	cutOff *nodetest.Rig
	// restore, if set, takes the store back to an earlier state.
	restore func()
	// settled is when every grant that the last failover lost has run out.
	settled          time.Time
	passes, signOuts int
}

func (s *gateSimulation) step() {
	user, node := []string{"ann", "ben", "cat", "dan"}[s.random.IntN(4)], s.nodes[s.random.IntN(len(s.nodes))]
	switch n := s.random.IntN(100); {
	case n < 55:
		s.request(user, node)
	case n < 70:
		s.endRequests(s.people[user])
	case n < 82:
		s.signOut(user, node)
	case n < 92:
		s.toggleCutOff(node)
	case n < 96:
		node.WallStep.Add(int64(time.Hour)) // This is how a node notices that it was suspended.
	case s.seed%3 == 0:
		s.failOver()
	}
	time.Sleep(time.Duration(100+s.random.IntN(900)) * time.Millisecond)
	synctest.Wait()
	s.checkCapacity()
	s.checkWorkersKeepTheirSeats()
}

func (s *gateSimulation) request(user string, node *nodetest.Rig) {
	c, p, request := nodetest.Enter(user), s.people[user], new(nodetest.Request)
	c.Capacity, c.Threshold, request.Cutter = gateCapacity, gateThreshold.Seconds(), request
	healthy := node != s.cutOff && node.Failure() == nil
	o, err := node.Seats.Enter(&c, &request.Request)
	if err == nil && healthy && time.Now().Before(p.keptUntil) && o.Fence != p.fence {
		s.Errorf("seed %d: %s was working on seat %d, and now has %d", s.seed, user, p.fence, o.Fence)
	}
	if !o.Holding {
		return
	}
	if owner := s.ownerOf[o.Fence]; owner != "" && owner != user {
		s.Errorf("seed %d: %s and %s both got the fence %d", s.seed, owner, user, o.Fence)
	}
	s.ownerOf[o.Fence], p.requests = user, append(p.requests, request)
	s.passes++
	// The node may be cut off before it writes the renewal, but it passes nobody ahead of the log past half the threshold.
	if healthy && time.Now().After(s.settled) {
		p.fence, p.keptUntil = o.Fence, time.Now().Add(gateThreshold/3)
	}
}

func (*gateSimulation) endRequests(p *person) {
	for _, request := range p.requests {
		request.Leave()
	}
	p.requests = nil
}

func (s *gateSimulation) signOut(user string, node *nodetest.Rig) {
	p := s.people[user]
	// If the latest request has just passed on a node that is well, it must be allowed to finish.
	var latest *nodetest.Request
	if n := len(p.requests); n > 0 && time.Now().Before(p.keptUntil) && s.cutOff == nil && !p.requests[n-1].WasCut() {
		latest = p.requests[n-1]
	}
	if node.Seats.GiveUp(arcs.Key{Application: nodetest.App, User: user}, rules.ReasonLogout) == nil {
		s.signOuts++
	}
	if time.Sleep(nodetest.Moment); latest != nil && latest.WasCut() {
		s.Errorf("seed %d: a request of %s was cut by the sign-out", s.seed, user)
	}
	if p.keptUntil = (time.Time{}); s.cutOff != nil {
		p.unsureUntil = time.Now().Add(2 * gateThreshold)
	}
}

func (s *gateSimulation) toggleCutOff(node *nodetest.Rig) {
	if s.cutOff != nil {
		s.cutOff.SetFault(nodetest.NoFault)
		s.cutOff = nil
		return
	}
	s.cutOff = node
	node.SetFault(nodetest.FailBefore)
	// A departure that is under way stops waiting for this node, which goes on serving.
	for _, p := range s.people {
		if p.keptUntil.IsZero() {
			p.unsureUntil = time.Now().Add(2 * gateThreshold)
		}
	}
}

// failOver takes a copy of the store, and the next time goes back to that copy.
func (s *gateSimulation) failOver() {
	if s.restore == nil {
		s.restore = s.data.backUp(s.T)
		return
	}
	s.restore()
	s.restore, s.settled = nil, time.Now().Add(2*gateThreshold)
	for _, p := range s.people {
		p.keptUntil = time.Time{}
	}
}

func (s *gateSimulation) checkCapacity() {
	var working []string
	for user, p := range s.people {
		if time.Now().After(p.unsureUntil) && slices.ContainsFunc(p.requests, func(r *nodetest.Request) bool { return !r.WasCut() }) {
			working = append(working, user)
		}
	}
	if len(working) > gateCapacity && time.Now().After(s.settled) {
		s.Fatalf("seed %d: the app is working for %v", s.seed, working)
	}
}

func (s *gateSimulation) checkWorkersKeepTheirSeats() {
	for _, node := range s.nodes {
		if node == s.cutOff || node.Sync() != nil {
			continue
		}
		node.Inspect(nodetest.App, func(v arcs.View) {
			for user, p := range s.people {
				seat, _ := v.Seat(&rules.Args{User: user, Resource: "seats"})
				if time.Now().Before(p.keptUntil) && (seat.Fence != p.fence || seat.Departing) {
					s.Errorf("seed %d: %s was working on seat %d, and now has %+v", s.seed, user, p.fence, seat)
				}
			}
		})
		return
	}
}

// finish checks that the nodes recover by themselves and agree, and that time has passed.
func (s *gateSimulation) finish() {
	if s.cutOff != nil {
		s.toggleCutOff(nil)
	}
	for _, p := range s.people {
		s.endRequests(p)
	}
	time.Sleep(3 * gateThreshold)
	want := slices.Collect(s.nodes[0].Report("").Bindings)
	for i, node := range s.nodes {
		if got := slices.Collect(node.Report("").Bindings); !slices.Equal(got, want) {
			s.Errorf("seed %d: node %d has %v, and the first has %v", s.seed, i, got, want)
		}
	}
	newcomer := nodetest.Enter("eve")
	newcomer.Capacity = 1
	s.nodes[0].Expect(rules.Success, newcomer)
}
