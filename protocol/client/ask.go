package client

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// Request is another user's question.
type Request struct {
	ID   uint64 `json:"RequestID"`
	From string `json:"FromUserID"`
	Text string
}

// Holders names the users who hold a resource, oldest first.
func (s *Session) Holders(ctx context.Context, resource string) (users []string, err error) {
	if strings.TrimSpace(resource) == "" {
		return nil, fmt.Errorf("%w: the resource is empty", ErrConfig)
	}
	r, _, err := s.retry(ctx, call{Method: "Info", ResourceID: resource, anonymous: true})
	if err != nil {
		return nil, err
	}
	for _, binding := range r.More.Resources {
		users = append(users, binding.UserID)
	}
	return users, nil
}

// Ask leaves a request with a user, and waits for the reply. It gives ErrNoUser,
// or ErrNoReply, after which the request stands. If the reply is lost on its way,
// the user is asked again.
func (s *Session) Ask(ctx context.Context, user, text string, wait time.Duration) (reply string, err error) {
	bounded := s.within(ctx)
	defer bounded.release()
	ctx = bounded
	r, err := s.await(ctx, time.Now().Add(wait), func(wait float64) (*result, error) {
		return s.send(ctx, call{Method: "Ask", ToUserID: user, Text: text, Wait: wait})
	}, func(r *result) bool { return r.Success == refused })
	switch {
	case err != nil:
		return "", err
	case r.Success == done:
		return r.More.Reply, nil
	case r.Success == refused:
		return "", fmt.Errorf("%w from %q", ErrNoReply, user)
	}
	// The code does not say which of the two users is unknown.
	r, _, err = s.retry(ctx, call{Method: "CheckIn"})
	if err != nil {
		return "", err
	}
	if s.endedBy(r) {
		return "", context.Cause(s.ctx)
	}
	return "", fmt.Errorf("%w: %q", ErrNoUser, user)
}

// Requests returns the unanswered requests to this session, oldest first. If there
// is none, it waits for one.
func (s *Session) Requests(ctx context.Context, wait time.Duration) ([]Request, error) {
	bounded := s.within(ctx)
	defer bounded.release()
	ctx = bounded
	r, err := s.await(ctx, time.Now().Add(wait), func(wait float64) (*result, error) {
		return s.send(ctx, call{Method: "Requests", Wait: wait})
	}, func(r *result) bool { return r.Success == done && len(r.More.Requests) == 0 })
	if err != nil {
		return nil, err
	}
	if s.endedBy(r) {
		return nil, context.Cause(s.ctx)
	}
	return r.More.Requests, nil
}

// Reply answers a request, and reports whether its asker was still waiting.
func (s *Session) Reply(ctx context.Context, request uint64, text string) (heard bool, err error) {
	bounded := s.within(ctx)
	defer bounded.release()
	ctx = bounded
	r, unanswered, err := s.retryDoubting(ctx, call{Method: "Reply", RequestID: request, Text: text})
	switch {
	case err != nil:
		return false, err
	case s.endedBy(r):
		return false, context.Cause(s.ctx)
	case r.Success == refused && unanswered:
		return false, ErrInDoubt
	}
	return r.Success == done, nil
}
