package client

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"
)

// checkInsPerThreshold leaves time for several to fail before a lease ends.
const checkInsPerThreshold = 5

// leasesPerCheckIn keeps an array within the server's limit, even with the longest names.
const leasesPerCheckIn = 100

func (s *Session) keepAlive() {
	ticker := time.NewTicker(max(s.config.Threshold/checkInsPerThreshold, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		// If this fails for long, each lease ends by its own clock.
		_, _ = s.repeat(s.ctx, func() (*result, error) { return nil, s.checkIn() })
		if s.hasDoubts() {
			if info, _, err := s.retry(s.ctx, call{Method: "Info"}); err == nil {
				s.freeStrays(info)
			}
		}
	}
}

// checkIn keeps the session current, and learns which of its leases still stand.
func (s *Session) checkIn() (err error) {
	leases := s.standingLeases()
	if len(leases) == 0 {
		r, err := s.send(s.ctx, call{Method: "CheckIn"})
		if err == nil {
			s.endedBy(r)
		}
		return err
	}
	for some := range slices.Chunk(leases, leasesPerCheckIn) {
		err = cmp.Or(s.confirm(some), err)
	}
	return err
}

// checkIn is the call that asks whether this grant still stands. A repeated Bind would
// tell that too, but would take back a lease that an operator had released.
func (l *Lease) checkIn() call {
	return call{Method: "CheckIn", ResourceID: l.resource, Fence: l.Fence}
}

// confirm checks in for each of the leases.
func (s *Session) confirm(leases []*Lease) (err error) {
	if len(leases) > 1 {
		if err := s.confirmTogether(leases); !new(leases[0].checkIn()).mustRepeatAlone(err) {
			return err
		}
	}
	for _, l := range leases {
		sent := now()
		r, failure := s.send(s.ctx, l.checkIn())
		if _, answered := errors.AsType[*StatusError](failure); failure == nil {
			l.hear(r, sent)
		} else if !answered {
			return failure
		}
		err = cmp.Or(failure, err)
	}
	return err
}

func (s *Session) confirmTogether(leases []*Lease) (err error) {
	encoded := make([][]byte, len(leases))
	for i, l := range leases {
		if encoded[i], err = s.encode(new(l.checkIn())); err != nil {
			return err
		}
	}
	sent := now()
	results, err := s.route.endpoint.post(s.ctx, slices.Concat([]byte("["), bytes.Join(encoded, []byte(",")), []byte("]")), len(leases), 0)
	for i := range results {
		leases[i].hear(&results[i], sent)
	}
	return err
}

// hear takes the result of a check-in for the lease.
func (l *Lease) hear(r *result, sent instant) {
	switch {
	case l.session.endedBy(r):
	case r.Success == refused:
		l.noteGone()
	case l.Err() == nil:
		l.confirmed.Store(&sent)
	}
}

func (s *Session) standingLeases() (leases []*Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.reserved {
		if r.lease != nil && r.lease.ctx.Err() == nil {
			leases = append(leases, r.lease)
		}
	}
	return leases
}
