package arcs

import (
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

const (
	// DrainTime is how long a user's requests may go on after it gives up a seat.
	DrainTime = 30 * time.Second
	// answerTime is how long a departure waits for a node that has stopped renewing the seat.
	answerTime = Time(2 * time.Second)
	// nodeMemory is how long a seat lists a node that no longer serves it.
	nodeMemory = Time(5 * time.Minute)
)

// service says which nodes of a cluster may have requests on a seat. A seat that
// is given up passes on only when each has said that it has none. Frozen views
// share a service, so it is replaced and never changed. The tags are its stored form.
type service struct {
	Nodes []servingNode `cbor:"1,keyasint,omitempty"`
	// Reason is set while the seat is being given up, and Since is when that began.
	Reason Reason `cbor:"2,keyasint,omitempty"`
	Since  Time   `cbor:"3,keyasint,omitempty"`
}

type servingNode struct {
	ID uint64 `cbor:"1,keyasint"`
	// Through is the end of the window that the node's latest record vouched for.
	Through Time `cbor:"2,keyasint"`
}

func (s *service) departing() bool { return s != nil && s.Reason != "" }

func (s *service) has(node uint64) bool {
	return s != nil && slices.ContainsFunc(s.Nodes, func(n servingNode) bool { return n.ID == node })
}

// without returns a copy that does not list the node.
func (s *service) without(node uint64) *service {
	if s == nil {
		return new(service)
	}
	others := slices.DeleteFunc(slices.Clone(s.Nodes), func(n servingNode) bool { return n.ID == node })
	return &service{others, s.Reason, s.Since}
}

// withTraffic returns the service after a command that records traffic. A new
// request calls a departure off, but a renewal for one that is still running does not.
func (s *service) withTraffic(c *Command, now, through Time) *service {
	switch {
	case c.Node == 0:
		return nil
	case c.Op == Renew && s.departing() && !s.has(c.Node):
		return s
	}
	next := s.without(c.Node)
	next.Nodes = slices.DeleteFunc(next.Nodes, func(n servingNode) bool { return n.Through < now-nodeMemory })
	next.Nodes = append(next.Nodes, servingNode{c.Node, through})
	if c.Op != Renew {
		next.Reason, next.Since = "", 0
	}
	return next
}

// departureEntry files a seat under the time at which it goes even if some node has not answered.
func (b *binding) departureEntry(bs slot) ranked.Entry {
	s := b.gate.Service
	heard := s.Since
	for _, n := range s.Nodes {
		heard = max(heard, n.Through)
	}
	return ranked.Entry{Key: int64(min(heard+answerTime, s.Since+Time(DrainTime))), Tie: b.fence, Slot: bs}
}

func (a *application) depart(c *Command) Result {
	bs, held := a.gateBinding(c)
	if !held || c.Reason == "" {
		return Result{Code: Refused}
	}
	was := a.bindings.At(bs).gate.Service
	next := was.without(c.Node)
	// A seat that another node has served was not taken only for a refused request.
	if c.Reason == ReasonUndone && len(next.Nodes) > 0 {
		return Result{Code: Refused}
	}
	if !was.departing() {
		next.Reason, next.Since = c.Reason, a.state.now
		a.emitBinding(Departing, bs, c.Reason)
	}
	a.serve(bs, next)
	return Result{Code: Success}
}

func (a *application) drained(c *Command) Result {
	bs, held := a.gateBinding(c)
	if !held || !a.bindings.At(bs).gate.Service.departing() {
		return Result{Code: Refused}
	}
	a.serve(bs, a.bindings.At(bs).gate.Service.without(c.Node))
	return Result{Code: Success}
}

// serve gives a departing seat its new service, and frees the seat if no node is left.
func (a *application) serve(bs slot, s *service) {
	if len(s.Nodes) == 0 {
		a.dropSeat(bs, Released, s.Reason)
		return
	}
	seat := a.bindings.At(bs).gate.stored()
	seat.Service = s
	a.replaceGate(bs, seat)
}

// dueDeparture returns a seat that has waited long enough for its nodes, or 0.
func (a *application) dueDeparture(now Time) slot {
	if first, ok := a.departures.At(0); ok && Time(first.Key) <= now {
		return first.Slot
	}
	return 0
}

func (a *application) finishDepartures() {
	a.eachDue(a.dueDeparture, func(bs slot) { a.dropSeat(bs, Released, a.bindings.At(bs).gate.Service.Reason) })
}
