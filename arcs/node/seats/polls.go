package seats

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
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
	// While a poll is open, its waiter is recorded as there for openPollCover at a time. The
	// poll looks often enough to renew that once less than renewPollAt is left.
	openPollCover     = queue.DueSoon
	renewPollAt       = 4 * time.Second
	slowestPlacedLook = 2 * time.Second
	// afterHangUp lets another of the waiter's tabs take over the polling.
	afterHangUp = 500 * time.Millisecond
	// A poll with no place looks as often as one at the position of all polls divided by this.
	// That bounds how many such looks there are each second.
	placelessShare = 50
)

var errTooManyPolls = fmt.Errorf("%w: the limit is %d long polls in all, and %d for one user", engine.ErrBusy, maxPolls, maxUserPolls)

// Await keeps the place of an Enter command's user, or takes one if the command queues. It
// returns when a seat is free for the user, when ctx ends, or when the user's position is no
// longer the given one. A negative position means the present one. It takes no seat. For
// someone who is far back it returns at once.
//
// If ctx is cancelled with no other cause, the client has hung up, and its user is soon away.
func (t *Tracker) Await(ctx context.Context, c *arcs.Command, position int) (Outlook, error) {
	_ = t.engine.Sync() // A failure shows in the first look.
	key := c.Key()
	usersPolls, allPolls := t.polls.Add(key)
	offered := t.polls.Next(key)
	o, err := t.poll(c, true)
	if err == nil && o.needsPlace(c) {
		o, err = t.join(c)
	}
	if position < 0 {
		position = o.Position
	}
	// A seat may be offered and yet not be free for this user, if a reload has changed the
	// capacity of its place. A KeepPlace corrects that. It is put off until the look after next,
	// because this poll may be the old config's, which will have been ended by then.
	first, wasOffered, held := o, false, false
	for err == nil && o.stillLike(&first) && o.Position == position && ctx.Err() == nil {
		// A poll past the limit has still kept its place, and heard of a free seat.
		if allPolls > maxPolls || usersPolls > maxUserPolls {
			o, err = Outlook{}, errTooManyPolls
			break
		}
		keepPlace := false
		select {
		case <-offered:
			offered, wasOffered = t.polls.Next(key), true
		case <-time.After(t.pauseFor(c, &o)):
			keepPlace, wasOffered = wasOffered, false
		case <-ctx.Done():
		}
		held = true
		o, err = t.poll(c, keepPlace)
		if o.Waits && c.Policy != nil && o.ThereFor < renewPollAt && o.stillLike(&first) && ctx.Err() == nil {
			tx := t.engine.Lock()
			recordThere(tx, c, &o, openPollCover)
			tx.Unlock()
		}
	}
	t.endPoll(ctx, c, &o, held)
	return o, err
}

// stillLike reports whether a poll that began with the first outlook has no news, apart from its position.
func (o *Outlook) stillLike(first *Outlook) bool {
	return !o.KeepsOut() && !o.Holding && !o.Free && !o.FarBack &&
		o.Notice == first.Notice && o.Waits == first.Waits && (o.OpensIn > 0) == (first.OpensIn > 0)
}

// join gives the user of a poll a place.
func (t *Tracker) join(enter *arcs.Command) (Outlook, error) {
	c := keepPlaceOf(enter, true)
	tx := t.engine.Lock()
	expected := expect(tx, &c, false)
	pending := tx.Submit(engine.Call{Command: c})
	tx.Unlock()
	if _, err := pending.Wait(); err != nil {
		return Outlook{}, err
	}
	o, err := t.poll(enter, false)
	o.ComeBack, o.FarBack = expected.ComeBack, expected.FarBack
	return o, err
}

// endPoll records how long the waiter is there now that a poll is over.
func (t *Tracker) endPoll(ctx context.Context, c *arcs.Command, o *Outlook, held bool) {
	// The lock keeps a new poll of the same user from coming between the count and the record.
	tx := t.engine.Lock()
	defer tx.Unlock()
	switch others := t.polls.Remove(c.Key()); {
	case others > 0 || !o.Waits || c.Policy == nil:
	case errors.Is(context.Cause(ctx), context.Canceled):
		recordThere(tx, c, o, afterHangUp)
	case held && (o.ThereFor < o.ComeBack+nearLeeway || o.ThereFor > o.thereFor()):
		recordThere(tx, c, o, o.thereFor())
	}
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

func (t *Tracker) pauseFor(c *arcs.Command, o *Outlook) time.Duration {
	position, slowest := o.Position, slowestLook
	if o.Waits && c.Policy != nil {
		slowest = slowestPlacedLook
	}
	if position == 0 {
		position = t.polls.Keys() / placelessShare
	}
	pause := min(max(time.Duration(position)*lookPerPosition, quickestLook), slowest)
	return pause/2 + rand.N(pause/2)
}
