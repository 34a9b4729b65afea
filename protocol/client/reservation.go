package client

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// reservation keeps a session's dealings with one resource in order. The server
// would answer a second Bind with the first one's grant.
type reservation struct {
	lease *Lease
	// stray marks a chunk that is being given back, since no caller knows of it.
	stray bool
	over  chan struct{}
}

// reserve waits until earlier dealings are over, or gives ErrHeld. A caller that
// already has a grant gives its fence, which shows that any lease below it is gone.
func (s *Session) reserve(ctx context.Context, resource string, fence uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ctx.Err() == nil {
		earlier := s.reserved[resource]
		if earlier == nil {
			s.reserved[resource] = &reservation{over: make(chan struct{})}
			return nil
		}
		if l := earlier.lease; l != nil && l.Fence < fence {
			l.noteGone()
		} else if l != nil && l.Err() == nil {
			return fmt.Errorf("%w: %q", ErrHeld, resource)
		}
		s.mu.Unlock()
		select {
		case <-earlier.over:
		case <-time.After(clockCheck): // It may have become a lease.
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	return context.Cause(ctx)
}

// keep gives a reservation its lease, which ends the reservation once it is freed.
func (s *Session) keep(l *Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.reserved[l.resource]
	r.lease, l.freed = l, r.over
	switch {
	case time.Since(l.confirmed.Load().monotonic)+clockCheck >= s.config.Threshold/2:
		l.startWatch()
	case !s.watchesDue:
		s.watchesDue = true
		time.AfterFunc(clockCheck, s.startWatches)
	}
}

// startWatches starts those of the new leases that have not been released by now.
func (s *Session) startWatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchesDue = false
	for _, r := range s.reserved {
		if r.lease != nil {
			r.lease.startWatch()
		}
	}
}

// unreserveAfter clears up in the background after a call that gave no lease.
func (s *Session) unreserveAfter(resource string, clearUp func()) {
	go func() {
		defer s.unreserve(resource)
		clearUp()
	}()
}

func (s *Session) unreserve(resource string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.reserved[resource].over)
	delete(s.reserved, resource)
}

// undo frees a grant whose reply never came, which check-ins would keep for good.
func (s *Session) undo(resource string) {
	r, err := s.insist(call{Method: "Info", ResourceID: resource})
	if err != nil || len(r.More.Resources) == 0 {
		return
	}
	if r, err = s.insist(call{Method: "Bind", ResourceID: resource}); err == nil && r.Success == done {
		s.giveBack(resource, r.Fence)
	}
}

// giveBack frees a grant under which no work was done. Release would cost a chunk
// an attempt, so it is left for the grants that Finish refuses.
func (s *Session) giveBack(resource string, fence uint64) {
	r, err := s.insist(call{Method: "Finish", ResourceID: resource, Fence: fence, Ending: &Ending{Outcome: Suspend}})
	if err != nil || r.Success == refused {
		_, _ = s.insist(call{Method: "Release", ResourceID: resource, Fence: fence}) // Nobody is left to tell.
	}
}

// doubt has every later check-in look for strays among a job's chunks, since a
// Claim that the network has delayed can be granted at any time.
func (s *Session) doubt(job string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.doubted[job] = true
}

func (s *Session) hasDoubts() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.doubted) > 0
}

// freeStrays starts to give back the chunks in Info's result that no caller knows
// of. A Claim whose reply is still on its way finds its grant gone, and claims again.
func (s *Session) freeStrays(info *result) (strays []*reservation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, binding := range info.More.Resources {
		resource := binding.ResourceID
		if !s.doubted[resource[:max(strings.LastIndexByte(resource, '/'), 0)]] {
			continue
		}
		if s.reserved[resource] == nil {
			s.reserved[resource] = &reservation{stray: true, over: make(chan struct{})}
			s.unreserveAfter(resource, func() { s.undo(resource) })
		}
		if r := s.reserved[resource]; r.stray {
			strays = append(strays, r)
		}
	}
	return strays
}
