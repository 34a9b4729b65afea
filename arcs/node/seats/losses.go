package seats

import (
	"cmp"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// lossesKept is the fewest recent losses that are remembered. The most is twice that.
const lossesKept = 10_000

// losses remembers why seats were taken away, so that their users can be told.
type losses struct{ recent, older map[arcs.Key]rules.Reason }

func (l *losses) follow(e *arcs.Event) {
	switch {
	case e.Type == rules.Bound:
		delete(l.recent, e.Key())
		delete(l.older, e.Key())
	case !e.Gated:
	case e.Type == rules.Evicted:
		l.add(e.Key(), e.Reason)
	case e.Type == rules.Released && (e.Reason == "" || e.Reason == rules.ReasonEnd || e.Reason == rules.ReasonOperator):
		// A program or an operator ended the seat, which the person at the gate did not ask for.
		l.add(e.Key(), rules.ReasonEnd)
	}
}

func (l *losses) add(key arcs.Key, why rules.Reason) {
	if l.recent == nil || len(l.recent) == lossesKept {
		l.recent, l.older = map[arcs.Key]rules.Reason{}, l.recent
	}
	l.recent[key] = why
}

func (l *losses) reason(key arcs.Key) rules.Reason { return cmp.Or(l.recent[key], l.older[key]) }
