package arcs_test

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// This is the part of the model that binds, and counts units.

func wanted(count int32) int64 { return int64(max(count, 1)) }

func (b modelBinding) units() int64 { return 1 + int64(utf8.RuneCountInString(b.more)) }

func (m *model) lowestSeat(resource string) (seat int) {
	for slices.ContainsFunc(m.matching("", resource), func(b modelBinding) bool { return b.seat == seat || strings.ContainsRune(b.more, rune(seat)) }) {
		seat++
	}
	return seat
}

func (m *model) bind(c arcs.Command) arcs.Result {
	var held int64
	if b := m.binding(c.User, c.Resource); b != nil {
		held = b.units()
	}
	capacity := min(ownCapacity(c, m.matching("", c.Resource)), rules.Unlimited)
	var failure error
	if !m.allOrNothing(func() bool {
		before := m.clone()
		if wanted(c.Count) > held && !m.freeSlot(c) {
			return false
		}
		if !m.dataFits(c) || held == 0 && (!m.ownRoom(c, &before) || !m.grant(c, len(before.bindings))) {
			failure = rules.ErrLimit
		}
		return failure == nil
	}) {
		if failure != nil {
			return arcs.Result{Decision: rules.Decision{Err: failure}}
		}
		return m.refuseBind(c, held, capacity)
	}
	b := m.binding(c.User, c.Resource)
	if !b.byAPI {
		b.byAPI, b.Capacity = true, 1
	}
	if c.Given.Has(rules.GivenCapacity) {
		b.Capacity = c.Capacity
	}
	if c.Given.Has(rules.GivenData) {
		b.Data = c.Data
	}
	for b.units() < wanted(c.Count) {
		b.more += string(rune(m.lowestSeat(c.Resource)))
	}
	b.Update = m.wall.Time()
	decision := rules.Decision{Code: rules.Success, Fence: b.fence, Seat: b.seat}
	if c.Count > 0 || b.more != "" {
		decision.Units = &rules.Units{Seats: append([]int32{int32(b.seat)}, []rune(b.more)...)}
	}
	return arcs.Result{Decision: decision}
}

func (m *model) refuseBind(c arcs.Command, held, capacity int64) (result arcs.Result) {
	if held == 0 {
		m.meet(c)
	}
	if held > 0 || wanted(c.Count) > capacity {
		result.Units = &rules.Units{Capacity: int(capacity)}
		return result
	}
	if !c.Queue {
		return result
	}
	c.Capacity = int32(capacity)
	if p := m.place(c.User, c.Resource); p != nil {
		if c.Priority = p.priority; p.gate != "" {
			c.Capacity, c.Count = p.capacity, 0
		}
	}
	_, result.Err = m.wait(c)
	return result
}

// shownCount is a member's Count.
func shownCount(units int64) int {
	if units == 1 {
		return 0
	}
	return int(units)
}
