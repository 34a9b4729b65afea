package seats

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

const (
	// maxPolls bounds the long polls of all gates, and maxUserPolls those of one user for one resource.
	maxPolls     = 100_000
	maxUserPolls = 64
	// A poll is woken when a seat is offered to its user. Otherwise it looks at its place now
	// and then, and the further back it is, the more seldom.
	lookPerPosition = 10 * time.Millisecond
	quickestLook    = 200 * time.Millisecond
	slowestLook     = 15 * time.Second
	// A poll with no place looks as often as one at the position of all polls divided by this.
	// That bounds how many such looks there are each second.
	placelessShare = 50
)

var errTooManyPolls = fmt.Errorf("%w: the limit is %d long polls, and %d of one user", engine.ErrBusy, maxPolls, maxUserPolls)

// Await keeps the place of an Enter command's user, or takes one if the command queues. It
// returns when a seat is free for the user, when ctx ends, or when the user's position is no
// longer the given one. A negative position means the present one. It takes no seat.
func (t *Tracker) Await(ctx context.Context, c *arcs.Command, position int) (Outlook, error) {
	_ = t.engine.Sync() // A failure shows in the first look.
	key := c.Key()
	usersPolls, allPolls := t.polls.Add(key)
	defer t.polls.Remove(key)

	offered := t.polls.Next(key)
	o, err := t.poll(c, true)
	if err == nil && o.needsPlace(c) {
		if _, err = t.engine.Commit(engine.Call{Command: keepPlaceOf(c, true)}); err == nil {
			offered = t.polls.Next(key)
			o, err = t.poll(c, false)
		}
	}
	if position < 0 {
		position = o.Position
	}
	// A seat may be offered and yet not be free for this user, if a reload has changed the
	// capacity of its place. A KeepPlace corrects that. It is put off until the look after next,
	// because this poll may be the old config's, which will have been ended by then.
	wasOffered, notice := false, o.Notice
	for err == nil && !o.KeepsOut() && o.Notice == notice && !o.Holding && !o.Free && o.Position == position && ctx.Err() == nil {
		// A poll past the limit has still kept its place, and heard of a free seat.
		if allPolls > maxPolls || usersPolls > maxUserPolls {
			return Outlook{}, errTooManyPolls
		}
		keepPlace := false
		select {
		case <-offered:
			offered, wasOffered = t.polls.Next(key), true
		case <-time.After(t.pauseAt(o.Position)):
			keepPlace, wasOffered = wasOffered, false
		case <-ctx.Done():
		}
		o, err = t.poll(c, keepPlace)
	}
	return o, err
}

// poll is one look of a long poll. It fails if the user has no seat and the store is failing.
func (t *Tracker) poll(c *arcs.Command, keepPlace bool) (Outlook, error) {
	tx := t.engine.Lock()
	defer tx.Unlock()
	if o := t.look(tx, c, keepPlace); o.Holding || tx.Err() == nil {
		return o, nil
	}
	return Outlook{}, tx.Err()
}

func (t *Tracker) pauseAt(position int) time.Duration {
	if position == 0 {
		position = t.polls.Keys() / placelessShare
	}
	pause := min(max(time.Duration(position)*lookPerPosition, quickestLook), slowestLook)
	return pause/2 + rand.N(pause/2)
}
