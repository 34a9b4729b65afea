package messages

import (
	"fmt"
	"iter"
)

// LastID is that of the latest request. IDs are never used again.
func (b *Box) LastID() uint64 { return b.lastID }

// Continue makes later IDs higher than the given one.
func (b *Box) Continue(lastID uint64) { b.lastID = max(b.lastID, lastID) }

// Freeze returns the requests as they are now, oldest first. Any goroutine may read them later.
func (b *Box) Freeze() iter.Seq2[uint64, Request] { return b.requests.Copy().Scan }

// Restore adds the next of the requests that Freeze gave.
func (b *Box) Restore(r Request) error {
	if latest, _, _ := b.requests.Max(); r.ID <= latest || r.ID > b.lastID || r.Waiters < 0 {
		return fmt.Errorf("request %d is out of order, past the last, or malformed", r.ID)
	}
	b.insert(r)
	return nil
}
