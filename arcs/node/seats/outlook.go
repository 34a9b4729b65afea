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
	// Place has no Position unless the user waits.
	rules.Place
	// Limit wraps rules.ErrLimit if a stated limit denies the user a seat or a place.
	Limit error
	// Lost is why the user's last seat here was taken away, if that is known.
	Lost rules.Reason
	Notice
}

func (o *Outlook) needsPlace(c *arcs.Command) bool {
	return c.Queue && !o.Holding && !o.Free && o.Position == 0 && o.Limit == nil && !o.KeepsOut()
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
	view, args := tx.View(c.Application), c.Args()
	decision := view.WouldEnter(rules.GateApplicant(args))
	if decision.Code == rules.Success {
		if held, ok := view.Seat(args); ok {
			return Outlook{Holding: true, Fence: held.Fence, Seat: held.Number}
		}
	}
	o := t.withoutSeat(tx, c, decision.Err)
	o.Free = decision.Code == rules.Success && !o.KeepsOut()
	if o.needsPlace(c) {
		o.Limit = view.MayQueue(args)
	}
	if keepPlace && o.Stale && !tx.Closed() {
		tx.Record(keepPlaceOf(c, false), time.Duration(o.Position)*lingerPerPosition)
	}
	return o
}

// withoutSeat is the outlook of a user who has no seat.
func (t *Tracker) withoutSeat(tx engine.Tx, c *arcs.Command, limit error) Outlook {
	place, _ := tx.View(c.Application).Place(c.Args())
	return Outlook{Place: place, Limit: limit, Lost: t.losses.reason(c.Key()), Notice: t.noticeFor(tx, c)}
}

// keepPlaceOf returns the KeepPlace that goes with an Enter. Only with join does it take a new place.
func keepPlaceOf(enter *arcs.Command, join bool) arcs.Command {
	c := enter.Key().Command(arcs.KeepPlace)
	c.Terms, c.Priority, c.Limits, c.Queue = enter.Terms, enter.Priority, enter.Limits, join
	c.KeepsShown = enter.KeepsShown
	return c
}
