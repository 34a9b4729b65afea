package rules

import (
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// Replay depends on these values.
const (
	// DrainTime is how long a user's requests may go on after it gives up a seat.
	DrainTime = 30 * time.Second
	// answerTime is how long a departure waits for a node that has stopped renewing the seat.
	answerTime = clock.Time(2 * time.Second)
	// nodeMemory is how long a seat lists a node that no longer serves it.
	nodeMemory = clock.Time(5 * time.Minute)
)

// servingNodes lists the nodes of a cluster that may have requests on a seat. When the
// user gives the seat up, it passes on only once each has said that it has none.
// Snapshots that are being written share the list, so it is replaced and never changed.
// The tags are its stored form.
type servingNodes struct {
	Nodes []servingNode `cbor:"1,keyasint,omitempty"`
	// Reason is set while the seat is departing, and Since is when that began.
	Reason Reason     `cbor:"2,keyasint,omitempty"`
	Since  clock.Time `cbor:"3,keyasint,omitempty"`
}

type servingNode struct {
	ID uint64 `cbor:"1,keyasint"`
	// Through is the end of the node's latest window.
	Through clock.Time `cbor:"2,keyasint"`
}

func (s *servingNodes) departing() bool { return s != nil && s.Reason != "" }

func (s *servingNodes) has(node uint64) bool {
	return s != nil && slices.ContainsFunc(s.Nodes, func(n servingNode) bool { return n.ID == node })
}

// without returns a copy that does not list the node.
func (s *servingNodes) without(node uint64) *servingNodes {
	if s == nil {
		return new(servingNodes)
	}
	others := slices.DeleteFunc(slices.Clone(s.Nodes), func(n servingNode) bool { return n.ID == node })
	return &servingNodes{others, s.Reason, s.Since}
}

// withTraffic returns the list after a node has recorded traffic. A new request calls a
// departure off. A renewal does not, since it is for a request that was already running.
func (s *servingNodes) withTraffic(node uint64, newRequest bool, now, through clock.Time) *servingNodes {
	switch {
	case node == 0:
		return nil
	case !newRequest && s.departing() && !s.has(node):
		return s
	}
	next := s.without(node)
	next.Nodes = slices.DeleteFunc(next.Nodes, func(n servingNode) bool { return n.Through < now-nodeMemory })
	next.Nodes = append(next.Nodes, servingNode{node, through})
	if newRequest {
		next.Reason, next.Since = "", 0
	}
	return next
}

// waitEnd is when a departing seat goes even if some node has not answered, as when that node has died.
func (s *servingNodes) waitEnd() clock.Time {
	heard := s.Since
	for _, n := range s.Nodes {
		heard = max(heard, n.Through)
	}
	return min(heard+answerTime, s.Since+clock.Time(DrainTime))
}

// Depart is a cluster's Leave: the seat goes once no node has requests on it. If the
// command names a Node, it also says that this node has none.
func (ls *Leases) Depart(args *Args) Decision {
	leaseRef := ls.findSeat(args)
	if leaseRef == 0 || args.Reason == "" {
		return Decision{Code: Refused}
	}
	was := ls.leases.At(leaseRef).seat.nodes
	next := was.without(args.Node)
	// Only a seat that was never used can be undone, and another node has used this one.
	if args.Reason == ReasonUndone && len(next.Nodes) > 0 {
		return Decision{Code: Refused}
	}
	if !was.departing() {
		next.Reason, next.Since = args.Reason, ls.now.Time
		ls.hooks.Changed(ls.eventOf(Departing, leaseRef, args.Reason))
	}
	ls.awaitNodes(leaseRef, next)
	return Decision{Code: Success}
}

// Drained says that a node has no more requests on a seat that is departing.
func (ls *Leases) Drained(args *Args) Decision {
	leaseRef := ls.findSeat(args)
	if leaseRef == 0 || !ls.leases.At(leaseRef).seat.nodes.departing() {
		return Decision{Code: Refused}
	}
	ls.awaitNodes(leaseRef, ls.leases.At(leaseRef).seat.nodes.without(args.Node))
	return Decision{Code: Success}
}

// awaitNodes has a departing seat wait for these nodes, or frees it if there are none.
func (ls *Leases) awaitNodes(leaseRef ref, nodes *servingNodes) {
	if len(nodes.Nodes) == 0 {
		ls.dropSeat(leaseRef, Released, nodes.Reason)
		return
	}
	next := *ls.leases.At(leaseRef).seat
	next.nodes = nodes
	ls.gates.setSeat(leaseRef, next)
}
