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

	session           *Session
	resource, granted string
	ctx               context.Context
	cancel            context.CancelCauseFunc
	// confirmed is when the last call that proved the lease was sent.
	confirmed atomic.Pointer[instant]
	// chunk is nil unless Claim made the lease.
	chunk *Chunk
	// finishing counts the calls of Finish under way.
	finishing atomic.Int32
	// mayHaveFinished says that a Finish went unanswered, and finished that one was taken.
	mayHaveFinished, finished atomic.Bool

	// inUse ends when the holder says that its work has stopped.
	inUse     context.Context
	surrender context.CancelFunc
	// freed is closed once releaseErr is set.
	freed      chan struct{}
	releaseErr error
}

func (s *Session) newLease(resource string, bound, info result, sent instant) (*Lease, error) {
	l := &Lease{
		Fence: bound.Fence, Seat: bound.Seat,
		session: s, resource: resource, granted: info.grants()[resource], freed: make(chan struct{}),
	}
	if l.Fence == 0 || l.granted == "" {
		return nil, fmt.Errorf("%w: the server does not show its grant of %q", ErrLost, resource)
	}
	l.confirmed.Store(&sent)
	l.ctx, l.cancel = context.WithCancelCause(s.ctx)
	l.inUse, l.surrender = context.WithCancel(s.ctx)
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

func (l *Lease) extend(sent instant) {
	if l.Err() == nil {
		l.confirmed.Store(&sent)
	}
}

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

// watch ends the lease on time, and frees it when its work has had time to stop.
func (l *Lease) watch() {
	defer close(l.freed)
	defer l.surrender()
	for l.Err() == nil {
		sleep(l.ctx, min(l.reliableFor(), clockCheck))
	}
	sleep(l.inUse, min(l.Remaining(), l.session.config.Threshold/4))
	if l.finished.Load() {
		return
	}
	_, err := l.session.insist(call{Method: "Release", ResourceID: l.resource, Fence: l.Fence})
	if l.session.ctx.Err() == nil {
		l.releaseErr = err
	}
}
