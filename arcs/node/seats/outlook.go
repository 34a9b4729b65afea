package seats

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// lingerPerPosition lets the KeepPlace commands of a long queue gather into few batches.
const lingerPerPosition = 100 * time.Microsecond

// Outlook is where a user stands at a gate.
type Outlook struct {
	// Holding says that the user has the seat, and Free that its next request would get one.
	Holding, Free bool
	Fence         uint64
	Seat          int
	// Waits says that the user has a place. Its Position is withheld until the gate opens.
	Waits bool
	rules.Place
	Return
	// Limit wraps rules.ErrLimit if a stated limit denies the user a seat or a place.
	Limit error
	// Lost is why the user's last seat here was taken away, if that is known.
	Lost rules.Reason
	Notice
}

func (o *Outlook) needsPlace(c *arcs.Command) bool {
	return c.Queue && !o.Holding && !o.Free && !o.Waits && o.Limit == nil && !o.KeepsOut()
}

// Look says where the user of an Enter command stands, and keeps its place in the queue.
func (t *Tracker) Look(c *arcs.Command) (Outlook, error) {
	_ = t.engine.Sync() // A failure shows in tx.Err.
	tx := t.engine.Lock()
	defer tx.Unlock()
	held, _ := heldSeat(tx, c)
	if o := t.look(tx, c, true); o.Holding && t.serves(tx, held) || tx.Err() == nil {
		return o, nil
	}
	return Outlook{}, tx.Err()
}

// look works out what an Enter would do. It writes nothing, unless keepPlace is set.
func (t *Tracker) look(tx engine.Tx, c *arcs.Command, keepPlace bool) Outlook {
	t.capacities.Apply(tx, c)
	return t.lookIn(tx, tx.View(c.Application), c, keepPlace)
}

// lookIn is look for a command that has its capacity, and a caller that has a view already.
func (t *Tracker) lookIn(tx engine.Tx, view arcs.View, c *arcs.Command, keepPlace bool) Outlook {
	args := &t.args
	*args = *c.Args()
	decision := view.WouldEnter(rules.GateApplicant(args))
	if decision.Code == rules.Success {
		if held, ok := view.Seat(args); ok {
			return Outlook{Holding: true, Fence: held.Fence, Seat: held.Number}
		}
	}
	o := t.withoutSeat(view, c, decision.Err)
	o.Free = decision.Code == rules.Success && !o.KeepsOut()
	if o.needsPlace(c) {
		o.Limit = view.MayQueue(args)
	}
	if keepPlace {
		t.keepThere(tx, c, &o)
	}
	return o
}

// withoutSeat is the outlook of a user who has no seat.
func (t *Tracker) withoutSeat(view arcs.View, c *arcs.Command, limit error) Outlook {
	o := Outlook{Limit: limit, Lost: view.Lost(c.User, c.Resource), Notice: t.noticeFor(view, c)}
	o.Place, o.Waits = view.Place(c.Args())
	if o.Return = returnFor(view, c, o.Place); o.OpensIn > 0 {
		// Someone who knew that its lot was poor could leave and draw again.
		o.Position, o.Estimate = 0, 0
	}
	return o
}

// keepPlaceOf returns the KeepPlace that goes with an Enter. Only with join does it take a new place.
func keepPlaceOf(enter *arcs.Command, join bool) arcs.Command {
	c := enter.Key().Command(arcs.KeepPlace)
	c.Terms, c.Priority, c.Limits, c.Queue = enter.Terms, enter.Priority, enter.Limits, join
	c.KeepsShown, c.Policy, c.Address = enter.KeepsShown, enter.Policy, enter.Address
	return c
}
