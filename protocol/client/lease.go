package client

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// clockCheck is how soon a lease notices that the machine was suspended, which
// no timer counts.
const clockCheck = 200 * time.Millisecond

// Lease is one grant of a resource. Once it has ended it never comes back.
type Lease struct {
	// Fence rises with every grant in the application. Send it with each write,
	// to a store that refuses one below the highest that it has seen.
	Fence uint64
	// Seat is the lowest number from 0 that no other holder had at the grant.
	Seat int
	// Seats has a number for each unit of the Count. Seat is the first.
	Seats []int

	session  *Session
	resource string
	ctx      context.Context
	cancel   context.CancelCauseFunc
	// confirmed is when the last call that proved the lease was sent.
	confirmed atomic.Pointer[instant]
	// granted is what confirmed points to at first, and onlySeat is the memory of Seats if there is one.
	granted  instant
	onlySeat [1]int
	// chunk is nil unless Claim made the lease.
	chunk *Chunk
	// finishing counts the calls of Finish under way.
	finishing atomic.Int32
	// mayHaveFinished says that a Finish went unanswered, and finished that one was taken.
	mayHaveFinished, finished atomic.Bool

	// watched is set by whoever takes on the duty to free the lease. That is watch, unless
	// the lease is released before the session's next look at the clock, as many are.
	watched atomic.Bool
	// stopped is closed, and surrendered set, when the holder says that its work has stopped.
	stopped     chan struct{}
	surrendered atomic.Bool
	// freed is the end of the lease's reservation, which comes once releaseErr is set.
	freed      <-chan struct{}
	releaseErr error
}

func (s *Session) newLease(resource string, grant *result, sent instant) (*Lease, error) {
	if grant.Fence == 0 {
		return nil, fmt.Errorf("%w: the URL granted %q without a fence", ErrConfig, resource)
	}
	l := &Lease{Fence: grant.Fence, Seat: grant.Seat, Seats: grant.Seats, session: s, resource: resource, stopped: make(chan struct{})}
	if l.Seats == nil {
		l.onlySeat[0], l.Seats = l.Seat, l.onlySeat[:]
	}
	l.granted = sent
	l.confirmed.Store(&l.granted)
	l.ctx, l.cancel = context.WithCancelCause(s.ctx)
	return l, nil
}

// Context ends with the lease. Its cause is ErrReleased, ErrLost or
// ErrUnconfirmed. The last comes a quarter of the threshold before anyone else
// can be granted the lease, which is the time that the work has to stop.
func (l *Lease) Context() context.Context { return l.ctx }

// Err returns the context's cause, or nil while the lease stands. It reads the
// clock itself, so it is right even in the first instant after a pause.
func (l *Lease) Err() error {
	if l.reliableFor() <= 0 {
		l.cancel(ErrUnconfirmed)
	}
	return context.Cause(l.ctx)
}

// Remaining is the least time before the server can find the holder overdue.
func (l *Lease) Remaining() time.Duration {
	return max(l.session.config.Threshold-l.confirmed.Load().elapsed(), 0)
}

func (l *Lease) reliableFor() time.Duration { return l.Remaining() - l.session.config.Threshold/4 }

// noteGone ends a lease whose grant is gone, unless a Finish is about to say why.
func (l *Lease) noteGone() {
	if l.finishing.Load() == 0 {
		l.cancel(l.lost())
	}
}

func (l *Lease) lost() error {
	return fmt.Errorf("%w: %q was released on the server", ErrLost, l.resource)
}

// Release cancels the lease's context and frees this grant, never a later one.
// It abandons a chunk, which uses an attempt. After Finish it does nothing.
// If the server cannot be reached, the session goes on trying.
func (l *Lease) Release(ctx context.Context) error {
	l.cancel(ErrReleased)
	// If the watch has yet to start, the first attempt is made here, which saves a goroutine.
	if l.session.ctx.Err() == nil && !l.finished.Load() && l.watched.CompareAndSwap(false, true) {
		_, err := l.session.send(ctx, l.release())
		if err == nil || ctx.Err() == nil && !mayPass(err) {
			l.noteFreed(err)
			return l.releaseErr
		}
		go l.watch()
	}
	l.surrender()
	select {
	case <-l.freed:
		return l.releaseErr
	case <-time.After(l.session.config.Threshold):
		return ErrUnreachable
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *Lease) release() call {
	return call{Method: "Release", ResourceID: l.resource, Fence: l.Fence}
}

// surrender has a lease that has ended freed at once, since its work has stopped.
func (l *Lease) surrender() {
	if l.surrendered.CompareAndSwap(false, true) {
		close(l.stopped)
	}
	l.startWatch()
}

func (l *Lease) startWatch() {
	if l.watched.CompareAndSwap(false, true) {
		go l.watch()
	}
}

// watch ends the lease on time, and frees it when its work has had time to stop.
func (l *Lease) watch() {
	for l.Err() == nil {
		sleep(l.ctx, min(l.reliableFor(), clockCheck))
	}
	select {
	case <-l.stopped:
	case <-l.session.ctx.Done():
	case <-time.After(min(l.Remaining(), l.session.config.Threshold/4)):
	}
	var err error
	if !l.finished.Load() {
		_, err = l.session.insist(l.release())
	}
	l.noteFreed(err)
}

func (l *Lease) noteFreed(err error) {
	if l.session.ctx.Err() == nil {
		l.releaseErr = err
	}
	l.session.unreserve(l.resource)
}
