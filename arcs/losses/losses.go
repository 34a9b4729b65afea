// Package losses remembers why seats were taken away, so that their users can be told. It is
// part of the state, since a page decides by the reason whether it may enter again by itself,
// and that must not change at a restart or from one node to the next.
package losses

import (
	"fmt"
	"iter"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// most is how many losses an application remembers. Past it, the oldest is forgotten.
const most = 20_000

// Loss is a seat that its user did not give up. The tags are its stored form.
type Loss struct {
	User     string       `cbor:"1,keyasint"`
	Resource string       `cbor:"2,keyasint"`
	Reason   rules.Reason `cbor:"3,keyasint"`
	// Number is higher for a later loss.
	Number uint64 `cbor:"4,keyasint"`
}

type holding struct{ user, resource string }

func (l *Loss) entry(ref paged.Ref) ranked.Entry { return ranked.Entry{Tie: l.Number, Ref: ref} }

// List has the latest losses of one application. The zero List is empty and ready.
type List struct {
	losses    paged.Table[Loss]
	byHolding map[holding]paged.Ref
	byAge     ranked.Set
}

// Follow takes each event of the lease rules.
func (l *List) Follow(e *rules.Event) {
	switch {
	case e.Type == rules.Bound:
		l.remove(l.byHolding[holding{e.User, e.Resource}])
	case !e.Gated:
	case e.Type == rules.Evicted:
		l.add(e, e.Reason)
	case e.Type == rules.Released && (e.Reason == "" || e.Reason == rules.ReasonEnd || e.Reason == rules.ReasonOperator):
		// A program or an operator ended the seat, which the person at the gate did not ask for.
		l.add(e, rules.ReasonEnd)
	}
}

// Reason says why a user's last seat at a resource was taken away, or is empty.
func (l *List) Reason(user, resource string) rules.Reason {
	if ref := l.byHolding[holding{user, resource}]; ref != 0 {
		return l.losses.At(ref).Reason
	}
	return ""
}

func (l *List) add(e *rules.Event, why rules.Reason) {
	l.remove(l.byHolding[holding{e.User, e.Resource}])
	latest, _ := l.byAge.At(l.byAge.Len() - 1)
	l.insert(Loss{e.User, e.Resource, why, latest.Tie + 1})
	if oldest, _ := l.byAge.At(0); l.byAge.Len() > most {
		l.remove(oldest.Ref)
	}
}

func (l *List) insert(loss Loss) {
	if l.byHolding == nil {
		l.byHolding = map[holding]paged.Ref{}
	}
	ref := l.losses.Add(loss)
	l.byHolding[holding{loss.User, loss.Resource}] = ref
	l.byAge.Add(loss.entry(ref))
}

func (l *List) remove(ref paged.Ref) {
	if ref == 0 {
		return
	}
	loss := l.losses.At(ref)
	delete(l.byHolding, holding{loss.User, loss.Resource})
	l.byAge.Remove(loss.entry(ref))
	l.losses.Remove(ref)
}

// Freeze returns the losses as they are now, in no order. Any goroutine may read them later.
func (l *List) Freeze() iter.Seq2[paged.Ref, *Loss] { return l.losses.Freeze().All() }

// Restore takes losses from a snapshot.
func (l *List) Restore(stored []Loss) error {
	for _, loss := range stored {
		same, found := l.byAge.At(l.byAge.CountBefore(loss.entry(0)))
		if found && same.Tie == loss.Number || l.byHolding[holding{loss.User, loss.Resource}] != 0 {
			return fmt.Errorf("loss %d comes twice", loss.Number)
		}
		l.insert(loss)
	}
	return nil
}
