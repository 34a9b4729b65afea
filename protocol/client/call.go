package client

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// send makes one attempt at a call. If other calls are ready too, they share a request.
func (s *Session) send(ctx context.Context, c call) (*result, error) {
	encoded, err := s.encode(&c)
	if err != nil {
		return nil, err
	}
	b := &s.route.checkIns
	if c.Method != "CheckIn" {
		b = &s.route.others
		s.cancelled.await(ctx, c.ResourceID)
	}
	if c.mayShare() && len(encoded) <= largestSharedCall && ctx.Err() == nil {
		b.callers.Add(1)
		defer b.callers.Add(-1)
		if joined, index := b.join(encoded); joined != nil {
			if err := s.awaitReply(ctx, joined, c.ResourceID); err != nil {
				return nil, err
			}
			if !c.mustRepeatAlone(joined.err) {
				return joined.resultAt(index)
			}
		}
	}

	results, err := s.route.endpoint.post(ctx, encoded, 1, time.Duration(c.Wait*float64(time.Second)))
	if err != nil {
		return nil, err
	}
	return &results[0], nil
}

// mayShare is false for a call that would hold up the others in an array, because it waits or may have a long reply.
func (c *call) mayShare() bool {
	return c.Wait == 0 && c.Method != "Info" && c.Method != "Progress" && c.Method != "Requests" && c.Method != "Load"
}

// mustRepeatAlone reports whether an array's failure may have been another call's fault.
// One bad call makes the server refuse the whole array, and run none of it. One CheckIn
// that needs a failing store does the same to the CheckIns that do not.
func (c *call) mustRepeatAlone(arrayErr error) bool {
	status, answered := errors.AsType[*StatusError](arrayErr)
	return answered && (status.Status < http.StatusInternalServerError ||
		status.Status == http.StatusServiceUnavailable && c.Method == "CheckIn")
}

// awaitReply returns early if the caller cancels. The request then goes on for the others.
func (s *Session) awaitReply(ctx context.Context, joined *batch, resource string) error {
	defer joined.inside.Done()
	caller, session := endings(ctx)
	select {
	case <-joined.done:
		return nil
	case <-caller:
	case <-session:
	}
	joined.giveUp()
	s.cancelled.add(resource, joined.done)
	<-ctx.Done()
	return context.Cause(ctx)
}

// resultAt returns what one of the batch's calls would have got alone.
func (b *batch) resultAt(index int) (*result, error) {
	if b.err != nil {
		return nil, b.err
	}
	r := &b.results[index]
	if len(r.Error) > 0 && r.Error[0] == '{' {
		p := parseProblem(r.Error)
		return nil, &StatusError{Status: p.Status, Detail: p.Detail}
	}
	return r, nil
}
