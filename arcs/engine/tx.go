package engine

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Tx stands for the engine's lock. While it is held no batch is applied or made, so its
// holder can read the state and queue a command as one step.
type Tx struct{ e *Engine }

// Lock takes the engine's lock.
func (e *Engine) Lock() Tx {
	e.mu.Lock()
	return Tx{e}
}

// Unlock ends the Tx.
func (tx Tx) Unlock() { tx.e.mu.Unlock() }

// State is the committed state, for reading only. An import or a reload of the log replaces it with another.
func (tx Tx) State() *arcs.State { return tx.e.replica.state }

// Now is the lease time that a batch would have.
func (tx Tx) Now() clock.Time {
	now, _ := tx.e.clock.read(tx.e.Uptime())
	return now
}

// View reads an application's committed state, as of now.
func (tx Tx) View(application string) arcs.View {
	return tx.State().View(application, clock.Moment{Time: tx.Now(), Wall: tx.e.Wall()})
}

// Err says why a call would be refused at once, if it would.
func (tx Tx) Err() error {
	switch {
	case tx.Closed():
		return ErrClosed
	case tx.Failing():
		return ErrUnavailable
	}
	return nil
}

// Closed reports whether Close has been called.
func (tx Tx) Closed() bool { return tx.e.health.closed }

// Failing reports whether the store is failing.
func (tx Tx) Failing() bool { return tx.e.health.failure != nil }

// ReadsFromMemory reports whether the store is failing, but the state is still known to
// be complete, because no other node writes to that store.
func (tx Tx) ReadsFromMemory() bool {
	return tx.Failing() && !tx.Closed() && tx.e.health.halted == nil && !tx.e.Clustered()
}

// MayRunAhead reports whether a holder may be told that its activity counts, before the
// log has recorded it. That is so if nothing can evict the holder in the meantime.
func (tx Tx) MayRunAhead(of arcs.Key, s rules.Standing) bool {
	// A batch that is already on its way was dated without this activity, and its calls could evict the holder.
	if p := tx.e.proposed; p != nil && len(p.groups) > 0 && s.Deadline < p.Moment.Time {
		return false
	}
	return !tx.Closed() && !tx.InDoubt(of) && tx.e.mode.mayRunAhead(tx, s)
}

// SafeFor is how much longer no other node can evict a holder, going by what is committed.
func (tx Tx) SafeFor(s rules.Standing) time.Duration { return tx.e.mode.safeFor(s) }
