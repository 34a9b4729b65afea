package seats

import (
	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Resume is Enter for a request that a page is known to have sent by itself, such as a poll.
// It keeps a seat current, but it never wins back one that was taken away.
func (t *Tracker) Resume(c *arcs.Command, r *Request) (Outlook, error) { return t.resume(c, r, false) }

// Reconnect is Enter for a socket or a stream, which may have reopened by itself. If its user
// lost the seat by idleness, it takes only a seat that nobody has, and takes no place.
func (t *Tracker) Reconnect(c *arcs.Command, r *Request) (Outlook, error) {
	return t.resume(c, r, true)
}

func (t *Tracker) resume(c *arcs.Command, r *Request, mayBePerson bool) (Outlook, error) {
	if s := t.seats.find(c.Key()); s != nil && !t.engine.MayHaveSlept() && s.admitInWindow(c, r) {
		return r.outlook(), nil
	}
	own := *c
	tx := t.engine.Lock()
	t.capacities.Apply(tx, &own)
	_, hasSeat := heldSeat(tx, c)
	lost := tx.View(c.Application).Lost(c.User, c.Resource)
	vacant := tx.View(c.Application).PoolOf(c.Resource).Units() < int(own.Capacity)
	tx.Unlock()

	switch byIdleness := lost == rules.ReasonIdle || lost == rules.ReasonExpired; {
	case hasSeat, mayBePerson && byIdleness && vacant:
		own.Queue = false
		return t.Enter(&own, r)
	case lost == "", mayBePerson && !byIdleness:
		return t.Enter(c, r)
	}
	return t.Follow(c, r)
}
