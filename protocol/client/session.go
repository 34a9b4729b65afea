// Package client holds ARCS leases from Go. A Session checks in by itself, and
// each Lease has a context that ends when the lease can no longer be relied on.
// Sessions can also ask each other for things, and work through the chunks of a job.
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

// checkInsPerThreshold leaves time for several to fail before a lease ends.
const checkInsPerThreshold = 5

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

// Session is one user's presence in an application. It is safe for concurrent use.
type Session struct {
	config Config
	token  string
	http   *http.Client
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu sync.Mutex
	// reserved has the resources that are being acquired, held or given back.
	reserved map[string]*reservation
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
	s := &Session{config: config, token: rand.Text(), reserved: map[string]*reservation{}, doubted: map[string]bool{}}
	s.http = s.newHTTPClient()
	s.ctx, s.cancel = context.WithCancelCause(context.Background())

	results, _, err := s.retry(ctx, call{Method: "Begin", Threshold: config.Threshold.Seconds()})
	switch {
	case err != nil:
	case results[0].Success == refused:
		err = fmt.Errorf("%w: the application is at its limit of users", ErrFull)
	case results[0].Success != done:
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
	defer s.http.CloseIdleConnections()
	s.cancel(ErrReleased)
	if errors.Is(context.Cause(s.ctx), ErrLost) {
		return nil // The name may be somebody else's by now.
	}
	_, _, err := s.retry(ctx, call{Method: "End"})
	return err
}

// within returns a context that also ends with the session.
func (s *Session) within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	end := func() { cancel(context.Cause(s.ctx)) }
	if s.ctx.Err() != nil {
		end()
	}
	stop := context.AfterFunc(s.ctx, end)
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (s *Session) keepAlive() {
	ticker := time.NewTicker(max(s.config.Threshold/checkInsPerThreshold, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
			s.confirm()
		}
	}
}

// confirm checks in, and reads which bindings still stand. A repeated Bind would
// tell that too, but would take back one that an operator had released. The calls
// go singly because a server with a failing disk answers them, but no array.
func (s *Session) confirm() {
	// The reply says nothing of a lease that is granted after this.
	leases := s.leases()
	results, sent, err := s.retry(s.ctx, call{Method: "CheckIn"})
	if err != nil || s.endedBy(results[0]) || len(leases) == 0 && !s.hasDoubts() {
		return
	}
	if results, _, err = s.retry(s.ctx, call{Method: "Info"}); err != nil {
		return
	}
	s.freeStrays(results[0])
	grants := results[0].grants()
	for _, l := range leases {
		if grants[l.resource] == l.granted {
			l.extend(sent)
		} else {
			l.noteGone()
		}
	}
}

// endedBy cancels the session if the result says that the server no longer has it.
func (s *Session) endedBy(r result) bool {
	if r.Success < refused {
		s.cancel(s.lost())
	}
	return r.Success < refused
}

func (s *Session) lost() error {
	return fmt.Errorf("%w: the server ended the session of %q", ErrLost, s.config.User)
}

func (s *Session) leases() (leases []*Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.reserved {
		if r.lease != nil {
			leases = append(leases, r.lease)
		}
	}
	return leases
}
