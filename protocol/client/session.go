// Package client holds ARCS leases from Go. A Session checks in by itself, and
// each Lease has a context that ends when the lease can no longer be relied on.
// Sessions can also ask each other for things, and work through the chunks of a job.
//
// Calls that are ready at the same moment go to the server as one array, even if they
// come from several sessions. Each caller still gets the answer that it would have got alone.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// DefaultThreshold applies if a Config gives none.
const DefaultThreshold = 30 * time.Second

// Config describes a session. Only URL is required.
type Config struct {
	// URL is the application's, such as https://example.com/arcs/MyApp.
	URL string
	// Key is the application's api_key.
	Key string
	// User defaults to a random name. A name has one session at a time.
	User string
	// Threshold is how long the server keeps the leases of a silent session from others.
	Threshold time.Duration
	// Transport replaces the default, for instance to trust a private authority.
	Transport http.RoundTripper
}

func (c *Config) attemptTimeout() time.Duration { return max(c.Threshold/4, time.Second) }

// Session is one user's presence in an application. It is safe for concurrent use.
type Session struct {
	config Config
	// identity is the members that give a call the user and the token.
	identity []byte
	ctx      context.Context
	cancel   context.CancelCauseFunc

	route     *route
	cancelled cancelledCalls

	mu sync.Mutex
	// reserved has the resources that are being acquired, held or given back.
	reserved map[string]*reservation
	// watchesDue says that startWatches is about to run.
	watchesDue bool
	// doubted has the jobs for which a Claim went unanswered.
	doubted map[string]bool
}

// Begin starts a session, which lasts until End. ctx bounds only this call.
func Begin(ctx context.Context, config Config) (*Session, error) {
	if u, err := url.Parse(config.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%w: the URL must look like https://example.com/arcs/MyApp", ErrConfig)
	}
	if !utf8.ValidString(config.User) {
		return nil, fmt.Errorf("%w: the user must be UTF-8", ErrConfig)
	}
	if config.Threshold < 0 {
		return nil, fmt.Errorf("%w: the threshold is negative", ErrConfig)
	}
	config.Key = strings.TrimSpace(config.Key)
	config.User = cmp.Or(config.User, rand.Text())
	config.Threshold = cmp.Or(config.Threshold, DefaultThreshold)
	s := &Session{config: config, identity: encodeIdentity(config.User, rand.Text()), reserved: map[string]*reservation{}, doubted: map[string]bool{}}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.route = joinRoute(s.ctx, config)

	r, _, err := s.retry(ctx, call{Method: "Begin", Threshold: config.Threshold.Seconds()})
	switch {
	case err != nil:
	case r.Success == refused:
		err = fmt.Errorf("%w: the application is at its limit of users", ErrFull)
	case r.Success != done:
		err = fmt.Errorf("%w: %q", ErrUserTaken, config.User)
	default:
		go s.keepAlive()
		return s, nil
	}
	s.cancel(err)
	return nil, err
}

// User returns the name under which the server knows the session.
func (s *Session) User() string { return s.config.User }

// End cancels every lease of the session, and then frees them on the server.
// If that fails, others can have them once the threshold has passed.
func (s *Session) End(ctx context.Context) error {
	defer s.route.closeIfUnused()
	s.cancel(ErrReleased)
	if errors.Is(context.Cause(s.ctx), ErrLost) {
		return nil // The name may be somebody else's by now.
	}
	_, _, err := s.retry(ctx, call{Method: "End"})
	return err
}

// endedBy cancels the session if the result says that the server no longer has it.
func (s *Session) endedBy(r *result) bool {
	if r.Success < refused {
		s.cancel(s.lost())
	}
	return r.Success < refused
}

func (s *Session) lost() error {
	return fmt.Errorf("%w: the server ended the session of %q", ErrLost, s.config.User)
}
