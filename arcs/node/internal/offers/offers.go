// Package offers wakes the goroutines that wait for an Offered event. Only those who are
// named are woken, so a change at the head of a long queue disturbs nobody else.
package offers

import (
	"sync"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Watchers is safe for concurrent use, with or without the engine's lock.
type Watchers struct {
	mu    sync.Mutex
	byKey map[arcs.Key]*watched
	total int
}

type watched struct {
	watchers int
	// next is closed and replaced at each offer.
	next chan struct{}
}

// New returns watchers of the engine's offers.
func New(e *engine.Engine) *Watchers {
	w := &Watchers{byKey: map[arcs.Key]*watched{}}
	e.OnEvent(w.wake)
	return w
}

func (w *Watchers) wake(_ engine.Tx, e *arcs.Event) {
	if e.Type != rules.Offered && e.Type != rules.Dismissed {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if entry := w.byKey[e.Key()]; entry != nil {
		close(entry.next)
		entry.next = make(chan struct{})
	}
}

// Add starts to watch a key, until Remove. It returns how many now watch that key, and how many watch any.
func (w *Watchers) Add(key arcs.Key) (ofKey, total int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	entry := w.byKey[key]
	if entry == nil {
		entry = &watched{next: make(chan struct{})}
		w.byKey[key] = entry
	}
	entry.watchers++
	w.total++
	return entry.watchers, w.total
}

// Remove undoes one Add. It returns how many still watch that key.
func (w *Watchers) Remove(key arcs.Key) (ofKey int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.total--
	entry := w.byKey[key]
	if entry.watchers--; entry.watchers == 0 {
		delete(w.byKey, key)
	}
	return entry.watchers
}

// Next returns a channel that is closed by the next offer for a key that is being watched.
// Get it before looking at the state, so that no offer can fall between the two.
func (w *Watchers) Next(key arcs.Key) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.byKey[key].next
}

// Keys counts the keys that are being watched.
func (w *Watchers) Keys() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.byKey)
}
