package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// repeat makes attempts until one is answered, for up to one threshold.
func (s *Session) repeat(ctx context.Context, attempt func() (*result, error)) (*result, error) {
	started := time.Now()
	r, err := attempt()
	passing := mayPass(err)
	if !passing {
		return r, err
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = min(max(s.config.Threshold/20, 10*time.Millisecond), 2*time.Second)
	pauses.InitialInterval = pauses.MaxInterval / 8
	for passing && ctx.Err() == nil {
		pause := pauses.NextBackOff()
		if time.Since(started)+pause > s.config.Threshold {
			return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
		}
		if sleep(ctx, pause); ctx.Err() == nil {
			r, err = attempt()
			passing = mayPass(err)
		}
	}
	if passing {
		return nil, context.Cause(ctx)
	}
	return r, err
}

// retry repeats a call that is harmless to repeat. It also returns when the
// attempt that was answered was sent.
func (s *Session) retry(ctx context.Context, c call) (r *result, sent instant, err error) {
	r, err = s.repeat(ctx, func() (*result, error) {
		sent = now()
		return s.send(ctx, c)
	})
	return r, sent, err
}

// retryDoubting is for a call that takes effect once, and is refused after that. It
// reports whether an attempt without an answer may have been the one.
func (s *Session) retryDoubting(ctx context.Context, c call) (r *result, unanswered bool, err error) {
	r, err = s.repeat(ctx, func() (*result, error) {
		r, err := s.send(ctx, c)
		unanswered = unanswered || mayHaveArrived(err)
		return r, err
	})
	return r, unanswered, err
}

// await repeats an attempt, which waits for the seconds that it is given, for as
// long as its result is pending. It outlasts a server that is away meanwhile.
func (s *Session) await(ctx context.Context, until time.Time, attempt func(wait float64) (*result, error), pending func(*result) bool) (*result, error) {
	for {
		waits := time.Now().Before(until)
		r, err := s.repeat(ctx, func() (*result, error) {
			return attempt(min(max(time.Until(until), 0), longestWait).Seconds())
		})
		switch {
		case waits && errors.Is(err, ErrUnreachable):
		case err != nil:
			return nil, err
		case !pending(r) || !time.Now().Before(until):
			return r, nil
		}
	}
}

// insist retries for as long as the session lasts.
func (s *Session) insist(c call) (*result, error) {
	for s.ctx.Err() == nil {
		if r, _, err := s.retry(s.ctx, c); !errors.Is(err, ErrUnreachable) {
			return r, err
		}
		sleep(s.ctx, clockCheck)
	}
	return nil, context.Cause(s.ctx)
}

func mayPass(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.passing()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err != nil && !untrusted && !errors.Is(err, ErrConfig)
}

func mayHaveArrived(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return mayPass(err) && (!ok || failure.Op != "dial")
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
