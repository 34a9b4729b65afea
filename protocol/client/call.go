package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Result codes. Those below refused say that the session is not ours.
const (
	refused = 0
	done    = 1
)

// longestReply has room for a user's 10,000 bindings with all the Data allowed.
const longestReply = 512 << 20

type call struct {
	Method, UserID, Token string
	ResourceID, Data      string  `json:",omitempty"`
	Threshold, Wait       float64 `json:",omitempty"`
	Capacity              *int    `json:",omitempty"`
	Fence                 uint64  `json:",omitempty"`
}

type result struct {
	Success, Seat int
	Fence         uint64
	Resources     []struct{ ResourceID, InitialTimestamp string }
}

// grants gives the time at which each resource in Info's result was granted.
// Info shows no fence, so this is what tells one grant from the next.
func (r result) grants() map[string]string {
	grants := make(map[string]string, len(r.Resources))
	for _, binding := range r.Resources {
		grants[binding.ResourceID] = binding.InitialTimestamp
	}
	return grants
}

func (s *Session) attemptTimeout() time.Duration { return max(s.config.Threshold/4, time.Second) }

func (s *Session) newHTTPClient() *http.Client {
	transport := s.config.Transport
	if transport == nil {
		transport = &http.Transport{
			Proxy:           http.ProxyFromEnvironment,
			IdleConnTimeout: time.Minute,
			// Without pings, every retry would reuse a dead HTTP/2 connection.
			HTTP2: &http.HTTP2Config{SendPingTimeout: s.attemptTimeout() / 2, PingTimeout: s.attemptTimeout()},
		}
	}
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// retry repeats calls that are harmless to repeat, for up to one threshold. It
// also returns when the attempt that was answered was sent.
func (s *Session) retry(ctx context.Context, calls ...call) (results []result, sent instant, err error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = min(max(s.config.Threshold/20, 10*time.Millisecond), 2*time.Second)
	pauses.InitialInterval = pauses.MaxInterval / 8
	var passing bool
	results, err = backoff.Retry(ctx, func() ([]result, error) {
		sent = now()
		results, err := s.send(ctx, calls...)
		if passing = mayPass(err); err != nil && !passing {
			err = backoff.Permanent(err)
		}
		return results, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(s.config.Threshold))
	if passing && ctx.Err() == nil {
		err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return results, sent, err
}

func mayPass(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.passing()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err != nil && !untrusted && !errors.Is(err, ErrConfig)
}

// send makes one request: a call alone, which may wait, or an array.
func (s *Session) send(ctx context.Context, calls ...call) ([]result, error) {
	ctx, cancel := context.WithTimeout(ctx, s.attemptTimeout()+time.Duration(calls[0].Wait*float64(time.Second)))
	defer cancel()
	for i := range calls {
		calls[i].UserID, calls[i].Token = s.config.User, s.token
	}
	results := make([]result, len(calls))
	var err error
	if len(calls) == 1 {
		err = post(ctx, s, calls[0], &results[0])
	} else {
		err = post(ctx, s, calls, &results)
	}
	if err == nil && len(results) != len(calls) {
		err = fmt.Errorf("%w: the URL gave %d results for %d calls", ErrConfig, len(results), len(calls))
	}
	return results, err
}

func post[In call | []call, Out result | []result](ctx context.Context, s *Session, in In, out *Out) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.config.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if s.config.Key != "" {
		request.Header.Set("Authorization", "Bearer "+s.config.Key)
	}
	response, err := s.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, longestReply)); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		var problem struct{ Detail string }
		_ = json.Unmarshal(body, &problem) // A proxy's error page has no detail.
		return &StatusError{Status: response.StatusCode, Detail: problem.Detail}
	}
	if err := json.Unmarshal(body, out); err != nil {
		return fmt.Errorf("%w: the URL does not answer as an ARCS application: %w", ErrConfig, err)
	}
	return nil
}
