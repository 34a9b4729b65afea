package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	// longestWait is the server's limit for one Bind.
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
	// Wait is how long to stay in the resource's queue.
	Wait time.Duration
	// Data is kept with the binding, and shown by Info.
	Data string
}

// claim keeps a session's dealings with one resource in order. The server would
// answer a second Bind with the first one's grant.
type claim struct {
	lease *Lease
	over  chan struct{}
}

// Acquire returns a lease on the resource, or ErrFull. ctx bounds only this call.
func (s *Session) Acquire(ctx context.Context, resource string, options Options) (*Lease, error) {
	// JSON would replace such bytes, and make two names one.
	if !utf8.ValidString(resource) || !utf8.ValidString(options.Data) {
		return nil, fmt.Errorf("%w: the resource and its data must be UTF-8", ErrConfig)
	}
	resource = strings.TrimSpace(resource) // as Info will name it
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.ctx, func() { cancel(context.Cause(s.ctx)) })()
	if s.ctx.Err() != nil {
		return nil, context.Cause(s.ctx)
	}
	c, err := s.claim(ctx, resource)
	if err != nil {
		return nil, err
	}

	bind := call{Method: "Bind", ResourceID: resource, Capacity: options.Capacity, Data: options.Data}
	lease, err := s.bind(ctx, bind, time.Now().Add(options.Wait))
	s.mu.Lock()
	c.lease = lease
	s.mu.Unlock()
	go func() {
		defer s.unclaim(resource)
		if lease != nil {
			lease.watch()
		} else if !errors.Is(err, ErrFull) {
			s.undo(bind)
		}
	}()
	return lease, err
}

func (s *Session) claim(ctx context.Context, resource string) (*claim, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for earlier := s.claims[resource]; earlier != nil; earlier = s.claims[resource] {
		if earlier.lease != nil && earlier.lease.Err() == nil {
			return nil, fmt.Errorf("%w: %q", ErrHeld, resource)
		}
		s.mu.Unlock()
		select {
		case <-earlier.over:
		case <-time.After(clockCheck): // It may have become a lease.
		case <-ctx.Done():
		}
		s.mu.Lock()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	s.claims[resource] = &claim{over: make(chan struct{})}
	return s.claims[resource], nil
}

func (s *Session) unclaim(resource string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.claims[resource].over)
	delete(s.claims, resource)
}

// bind ends every wait with a Bind that does not wait. That one dates the lease,
// and reads the time of the grant in the same step as its fence.
func (s *Session) bind(ctx context.Context, bind call, until time.Time) (*Lease, error) {
	for {
		results, sent, err := s.retry(ctx, bind, call{Method: "Info", ResourceID: bind.ResourceID})
		waits := time.Now().Before(until)
		switch {
		case err != nil && (!waits || !errors.Is(err, ErrUnreachable)):
			return nil, err
		case err != nil:
		case s.endedBy(results[0]):
			return nil, context.Cause(s.ctx)
		case results[0].Success == done:
			return s.newLease(bind.ResourceID, results[0], results[1], sent)
		case !waits:
			return nil, fmt.Errorf("%w in %q", ErrFull, bind.ResourceID)
		default:
			if err := s.queue(ctx, bind, until); err != nil && !mayPass(err) {
				return nil, err
			}
		}
	}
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

// undo frees a grant whose reply never came, which check-ins would keep for good.
func (s *Session) undo(bind call) {
	results, err := s.insist(call{Method: "Info", ResourceID: bind.ResourceID})
	if err != nil || len(results[0].Resources) == 0 {
		return
	}
	if results, err = s.insist(bind); err == nil && results[0].Success == done {
		_, _ = s.insist(call{Method: "Release", ResourceID: bind.ResourceID, Fence: results[0].Fence}) // Nobody is left to tell.
	}
}

// insist retries for as long as the session lasts.
func (s *Session) insist(c call) ([]result, error) {
	for s.ctx.Err() == nil {
		if results, _, err := s.retry(s.ctx, c); !errors.Is(err, ErrUnreachable) {
			return results, err
		}
		sleep(s.ctx, clockCheck)
	}
	return nil, context.Cause(s.ctx)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
