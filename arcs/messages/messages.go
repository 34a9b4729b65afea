// Package messages keeps the requests that users make of each other. It is part of the
// deterministic state, and its durations are lease time.
//
// A [Service] runs the commands Ask, Requests and Reply. It asks the lease rules who the users
// are, and keeps the requests in a [Box].
package messages

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
)

// These are the most requests to one user, from one user, and in one application. Replay depends
// on these values.
const (
	MaxReceived = 100
	MaxSent     = 1000
	MaxRequests = 200_000
)

// Patience is how long an asker counts as waiting after it last said so. It only runs out if the
// asker's node has died. Replay depends on this value.
const Patience = 25 * time.Second

// Args are the arguments of a command that are for the Box. The tags are their stored form.
type Args struct {
	// ID names a request. In an Ask, it is one that the caller already waits for.
	ID   uint64 `cbor:"1,keyasint,omitempty"`
	To   string `cbor:"2,keyasint,omitempty"`
	Text string `cbor:"3,keyasint,omitempty"`
	// Waits says that the asker waits for the reply, or goes on waiting.
	Waits bool `cbor:"4,keyasint,omitempty"`
}

// Bytes is an upper bound on the stored size of the arguments.
func (n *Args) Bytes() int {
	if n == nil {
		return 0
	}
	return 32 + len(n.To) + len(n.Text)
}

// Answer is what a command has to say beside its code.
type Answer struct {
	// ID is that of an Ask's request, while it is unanswered.
	ID    uint64
	Reply string
	// Requests are those to the caller, oldest first.
	Requests []Request
}

// Request is one user's question to another. The tags are its stored form.
type Request struct {
	ID   uint64 `cbor:"1,keyasint"`
	From string `cbor:"2,keyasint"`
	To   string `cbor:"3,keyasint"`
	// Text is the question, or once Answered, the reply that its waiters have yet to fetch.
	Text     string `cbor:"4,keyasint"`
	Answered bool   `cbor:"5,keyasint,omitempty"`
	// Waiters counts the calls that wait for the reply, until the time Until.
	Waiters int           `cbor:"6,keyasint,omitempty"`
	Until   time.Duration `cbor:"7,keyasint,omitempty"`
}

func (r *Request) waitersAt(now time.Duration) int {
	if r.Until < now {
		return 0
	}
	return r.Waiters
}

// Box is one application's requests. The zero Box is empty and ready.
type Box struct {
	lastID   uint64
	requests btree.Map[uint64, Request]
	// received has only the unanswered. Each list is oldest first.
	sent, received index
	bytes          int
	// awaited counts the requests that have Waiters, and until is no earlier than any Until.
	awaited int
	until   time.Duration
}

type index map[string][]uint64

func (x index) remove(user string, id uint64) {
	x[user] = slices.DeleteFunc(x[user], func(other uint64) bool { return other == id })
	if len(x[user]) == 0 {
		delete(x, user)
	}
}

// Len counts the requests.
func (b *Box) Len() int { return b.requests.Len() }

// Bytes is the size of their text.
func (b *Box) Bytes() int { return b.bytes }

// Awaited reports whether some asker may be waiting.
func (b *Box) Awaited(now time.Duration) bool { return b.awaited > 0 && b.until >= now }

// Received returns the unanswered requests to a user, oldest first.
func (b *Box) Received(user string) (requests []Request) {
	for _, id := range b.received[user] {
		r, _ := b.requests.Get(id)
		requests = append(requests, r)
	}
	return requests
}

// Unanswered reports whether a request still stands.
func (b *Box) Unanswered(id uint64) bool {
	r, found := b.requests.Get(id)
	return found && !r.Answered
}

// Ask makes a request. If the same one is still unanswered, it returns that one's ID, so that a
// retry is harmless.
func (b *Box) Ask(from string, n *Args, now time.Duration, room limit.Room) (id uint64, err error) {
	received := b.Received(n.To)
	r := Request{From: strings.Clone(from), To: strings.Clone(n.To), Text: strings.Clone(n.Text)}
	if i := slices.IndexFunc(received, func(old Request) bool { return old.From == from && old.Text == n.Text }); i >= 0 {
		r = received[i]
	} else {
		if err := b.admit(&r, now, room); err != nil {
			return 0, err
		}
		b.lastID++
		r.ID = b.lastID
		b.insert(r)
	}
	if n.Waits {
		r.Waiters, r.Until = r.waitersAt(now)+1, now+Patience
		b.set(r)
	}
	return r.ID, nil
}

func (b *Box) admit(r *Request, now time.Duration, room limit.Room) error {
	if len(b.sent[r.From]) >= MaxSent {
		for _, id := range slices.Clone(b.sent[r.From]) {
			if old, _ := b.requests.Get(id); old.Answered && old.waitersAt(now) == 0 {
				b.remove(id)
			}
		}
	}
	switch {
	case len(b.received[r.To]) >= MaxReceived:
		return limit.Reached("a user", MaxReceived, "requests to answer")
	case len(b.sent[r.From]) >= MaxSent:
		return limit.Reached("a user", MaxSent, "requests to others")
	case b.Len() >= MaxRequests:
		return limit.Reached("an application", MaxRequests, "requests")
	}
	return room.Check(len(r.Text))
}

// Listen looks for the reply to an earlier request. The asker stops counting as waiting once it
// has the reply, or when its arguments no longer say Waits.
func (b *Box) Listen(from string, n *Args, now time.Duration) (answer Answer, answered bool) {
	r, found := b.requests.Get(n.ID)
	switch {
	case !found || r.From != from:
		return Answer{}, false
	case n.Waits && !r.Answered:
		r.Waiters, r.Until = max(r.waitersAt(now), 1), now+Patience
	default:
		r.Waiters = max(r.waitersAt(now)-1, 0)
	}
	b.set(r)
	if !r.Answered {
		return Answer{ID: r.ID}, false
	}
	if r.Waiters == 0 {
		b.remove(r.ID)
	}
	return Answer{Reply: r.Text}, true
}

// Reply answers a request to a user, and returns its asker if that still waits.
func (b *Box) Reply(user string, n *Args, now time.Duration, room limit.Room) (waiter string, err error) {
	r, found := b.requests.Get(n.ID)
	if !found || r.To != user || r.Answered {
		return "", nil
	}
	if r.waitersAt(now) == 0 {
		b.remove(r.ID)
		return "", nil
	}
	if err := room.Check(len(n.Text) - len(r.Text)); err != nil {
		return "", err
	}
	r.Text, r.Answered = strings.Clone(n.Text), true
	b.received.remove(user, r.ID)
	b.set(r)
	return r.From, nil
}

// End drops the requests from and to a user, and returns the askers of those that were to it. A
// reply that the user has already given still reaches its asker.
func (b *Box) End(user string) (askers []string) {
	if b.Len() == 0 {
		return nil
	}
	for _, id := range slices.Clone(b.sent[user]) {
		b.remove(id)
	}
	for _, r := range b.Received(user) {
		b.remove(r.ID)
		askers = append(askers, r.From)
	}
	return askers
}

// Interrupt follows an outage. No waiting call survives one, so no asker counts as waiting any
// longer.
func (b *Box) Interrupt() {
	for _, r := range b.requests.Values() {
		r.Waiters = 0
		b.set(r)
		if r.Answered {
			b.remove(r.ID)
		}
	}
}

func (b *Box) insert(r Request) {
	if b.sent == nil {
		b.sent, b.received = index{}, index{}
	}
	b.sent[r.From] = append(b.sent[r.From], r.ID)
	if !r.Answered {
		b.received[r.To] = append(b.received[r.To], r.ID)
	}
	b.set(r)
}

func (b *Box) set(r Request) {
	old, _ := b.requests.Set(r.ID, r)
	b.bytes += len(r.Text) - len(old.Text)
	b.awaited += min(r.Waiters, 1) - min(old.Waiters, 1)
	b.until = max(b.until, r.Until)
}

func (b *Box) remove(id uint64) {
	r, _ := b.requests.Delete(id)
	b.bytes -= len(r.Text)
	b.awaited -= min(r.Waiters, 1)
	b.sent.remove(r.From, id)
	b.received.remove(r.To, id)
}
