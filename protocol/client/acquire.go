package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	// longestWait is the server's limit for one call.
	longestWait = 300 * time.Second
	// waitOverlap is how long two Binds wait together. The server keeps a user's
	// place for as long as any of them waits.
	waitOverlap = 10 * time.Second
)

// Options are the terms of one Acquire. The zero value asks for the resource
// alone, and does not wait.
type Options struct {
	// Capacity is Bind's: the most holders, 0 for no limit, or negative to impose it.
	Capacity *int
	// Count is how many units of the capacity to take, all or none. The default is 1.
	Count int
	// Wait is how long to stay in the resource's queue.
	Wait time.Duration
	// Data is kept with the binding, and shown by Info.
	Data string
}

// Acquire returns a lease on the resource, or ErrFull. ctx bounds only this call.
func (s *Session) Acquire(ctx context.Context, resource string, options Options) (*Lease, error) {
	resource = strings.TrimSpace(resource) // as the server will name it
	bounded := s.within(ctx)
	defer bounded.release()
	ctx = bounded
	if err := s.reserve(ctx, resource, 0); err != nil {
		return nil, err
	}
	bind := call{Method: "Bind", ResourceID: resource, Capacity: options.Capacity, Count: options.Count, Data: options.Data}
	lease, err := s.bind(ctx, bind, time.Now().Add(options.Wait))
	switch {
	case err == nil:
		s.keep(lease)
	case errors.Is(err, ErrFull):
		s.unreserve(resource)
	default:
		s.unreserveAfter(resource, func() { s.undo(resource) })
	}
	return lease, err
}

// bind ends every wait with a Bind that does not wait. A lease counts from the sending of
// the call that proved it, and a call that waited may have been sent long ago.
func (s *Session) bind(ctx context.Context, bind call, until time.Time) (*Lease, error) {
	for {
		r, sent, err := s.retry(ctx, bind)
		waits := time.Now().Before(until)
		switch {
		case err != nil && (!waits || !errors.Is(err, ErrUnreachable)):
			return nil, err
		case err != nil:
		case s.endedBy(r):
			return nil, context.Cause(s.ctx)
		case r.Success == done:
			return s.newLease(bind.ResourceID, r, sent)
		case r.Capacity != nil:
			return nil, neverFits(bind.ResourceID, bind.Count, *r.Capacity)
		case !waits:
			return nil, fmt.Errorf("%w in %q", ErrFull, bind.ResourceID)
		default:
			if err := s.queue(ctx, bind, until); err != nil && !mayPass(err) {
				return nil, err
			}
		}
	}
}

func neverFits(resource string, count, capacity int) error {
	return fmt.Errorf("%w in %q for a count of %d, and waiting would not help: its capacity is %d", ErrFull, resource, count, capacity)
}

// queue returns when the wait has ended, for whatever reason. It lets every
// request finish, since the server undoes a grant to a caller who hangs up.
func (s *Session) queue(ctx context.Context, bind call, until time.Time) error {
	start := func() (answer chan error, relieve <-chan time.Time) {
		left, bind := time.Until(until), bind
		bind.Wait = max(min(left, longestWait), time.Millisecond).Seconds()
		if left > longestWait {
			relieve = time.After(longestWait - waitOverlap)
		}
		answer = make(chan error, 1)
		go func() {
			_, err := s.send(ctx, bind)
			answer <- err
		}()
		return answer, relieve
	}
	for answer, relieve := start(); ; {
		select {
		case err := <-answer:
			if mayPass(err) {
				// A proxy may fail every waiting request at once.
				sleep(ctx, clockCheck)
			}
			return err
		case <-relieve:
			previous := answer
			answer, relieve = start()
			if err := <-previous; err != nil && !mayPass(err) {
				return err
			}
		}
	}
}
