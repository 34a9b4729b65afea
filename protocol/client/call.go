package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// longestReply has room for a user's 10,000 bindings with all the Data allowed.
const longestReply = 512 << 20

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

// send makes one request: a call alone, which may wait, or an array.
func (s *Session) send(ctx context.Context, calls ...call) ([]result, error) {
	ctx, cancel := context.WithTimeout(ctx, s.attemptTimeout()+time.Duration(calls[0].Wait*float64(time.Second)))
	defer cancel()
	for i := range calls {
		if err := calls[i].check(); err != nil {
			return nil, err
		}
		if !calls[i].anonymous {
			calls[i].UserID, calls[i].Token = s.config.User, s.token
		}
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
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // Markup would grow sixfold, against the server's limit.
	if err := encoder.Encode(in); err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.config.URL, &encoded)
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
	body, err := io.ReadAll(io.LimitReader(response.Body, longestReply))
	if err != nil {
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
