package arcs

import "github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"

// displaceable orders the bindings of a pool that only a gate holds: the only
// ones that can be lost while current.
type displaceable struct {
	// Those with a max_hold, by when they give way or are overdue if that is
	// sooner, and by when they are overdue.
	byTurnEnd, byDeadline ranked.Set
	// bySeen has them all, from the pool's first takeover on.
	bySeen *ranked.Set
}

func (b *binding) turnEndEntry(bs slot) ranked.Entry {
	turn := idleness{Since: b.gate.Taken, Threshold: b.gate.MaxHold}
	return ranked.Entry{Key: int64(min(turn.deadline(), b.gate.Traffic.deadline())), Tie: b.fence, Slot: bs}
}

func (b *binding) seenEntry(bs slot) ranked.Entry {
	return ranked.Entry{Key: int64(b.gate.Seen), Tie: b.fence, Slot: bs}
}

func (a *application) fileDisplaceable(bs slot)   { a.orderDisplaceable(bs, (*ranked.Set).Add) }
func (a *application) unfileDisplaceable(bs slot) { a.orderDisplaceable(bs, (*ranked.Set).Remove) }

func (a *application) orderDisplaceable(bs slot, change func(*ranked.Set, ranked.Entry)) {
	b := a.bindings.At(bs)
	if b.byAPI() || b.gate == nil {
		return
	}
	p := a.pools.At(b.pool)
	if b.gate.MaxHold != 0 {
		if p.displaceable == nil {
			p.displaceable = new(displaceable)
		}
		change(&p.displaceable.byTurnEnd, b.turnEndEntry(bs))
		change(&p.displaceable.byDeadline, b.trafficEntry(bs))
	}
	if p.displaceable != nil && p.displaceable.bySeen != nil {
		change(p.displaceable.bySeen, b.seenEntry(bs))
	}
}

// pastMaxHold counts the current holders whose turn is over. They are the first
// current ones in the set.
func (p *pool) pastMaxHold(now Time) (*ranked.Set, int) {
	d, present := p.displaceable, ranked.Entry{Key: int64(now)}
	if d == nil {
		return nil, 0
	}
	return &d.byTurnEnd, d.byTurnEnd.CountBefore(present) - d.byDeadline.CountBefore(present)
}

// nextTurnEnd is the last instant before another holder's turn is over.
func (p *pool) nextTurnEnd(now Time) Time {
	if p.displaceable != nil {
		if e, ok := p.displaceable.byTurnEnd.After(ranked.Entry{Key: int64(now)}); ok {
			return Time(e.Key)
		}
	}
	return Never
}

// byIdleness orders what can be taken over, longest idle first.
func (a *application) byIdleness(p *pool) *ranked.Set {
	if p.displaceable == nil {
		p.displaceable = new(displaceable)
	}
	if p.displaceable.bySeen == nil {
		p.displaceable.bySeen = new(ranked.Set)
		for e := range p.holders.All() {
			if b := a.bindings.At(e.Slot); !b.byAPI() {
				p.displaceable.bySeen.Add(b.seenEntry(e.Slot))
			}
		}
	}
	return p.displaceable.bySeen
}

// firstCurrent returns up to n of the set's bindings that are not overdue.
func (a *application) firstCurrent(set *ranked.Set, n int, now Time) (found []slot) {
	for e := range set.All() {
		if a.bindingDeadline(a.bindings.At(e.Slot)) >= now {
			if found = append(found, e.Slot); len(found) == n {
				break
			}
		}
	}
	return found
}
