package arcs_test

import (
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

func TestUsageCountsUnits(t *testing.T) {
	m := newMetered(t)
	units := func(user string, count int32, capacity int) arcs.Command {
		c := bind(user, "gpu", capacity)
		c.Count = count
		return c
	}
	// The pool is full for as long as four units are current, which is until Ben is overdue.
	m.give(rules.Success, begin("ann", 10), begin("ben", 20), begin("cy", 40), begin("dee", 0), units("ann", 2, 0), units("ben", 2, 0), units("cy", 3, 0))
	m.give(rules.Refused, units("dee", 3, 4))
	m.wait(time.Minute)
	if rows := m.rows("gpu", time.Hour); len(rows) != 1 || rows[0].Peak != 7 || rows[0].Demand != 10 || rows[0].Full != 20*time.Second {
		t.Errorf("got %+v", rows)
	}
}
