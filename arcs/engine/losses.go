package engine

import (
	"cmp"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// lossesKept is the fewest recent losses that are remembered.
const lossesKept = 10_000

// losses remembers why seats were taken away, so that their users can be told.
type losses struct{ recent, older map[subject]arcs.Reason }

func (e *Engine) noteLoss(of subject, event *arcs.Event) {
	if event.Type == arcs.Evicted || event.Reason == arcs.ReasonOperator {
		e.noteEviction(event)
	}
	switch {
	case !event.Gated:
	case event.Type == arcs.Evicted:
		e.losses.add(of, event.Reason)
	case event.Reason == "" || event.Reason == arcs.ReasonEnd || event.Reason == arcs.ReasonOperator:
		e.losses.add(of, arcs.ReasonEnd)
	}
}

func (l *losses) add(of subject, why arcs.Reason) {
	if l.recent == nil || len(l.recent) == lossesKept {
		l.recent, l.older = map[subject]arcs.Reason{}, l.recent
	}
	l.recent[of] = why
}

func (l *losses) forget(of subject) {
	delete(l.recent, of)
	delete(l.older, of)
}

func (l *losses) reason(of subject) arcs.Reason { return cmp.Or(l.recent[of], l.older[of]) }
