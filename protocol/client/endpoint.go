package client

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// longestReply has room for a user's 10,000 bindings with all the Data allowed.
	longestReply = 512 << 20
	// idleConnections spares many callers whose calls go alone from dialling again and again.
	idleConnections = 256
	// usualArrayBytes lets most arrays go out in one write.
	usualArrayBytes = 16 << 10
)

// endpoint makes HTTP requests to one application.
type endpoint struct {
	url, key string
	http     *http.Client
	timeout  time.Duration
}

func newEndpoint(config Config) *endpoint {
	transport, attemptTimeout := config.Transport, config.attemptTimeout()
	if transport == nil {
		transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			IdleConnTimeout:     time.Minute,
			MaxIdleConnsPerHost: idleConnections,
			WriteBufferSize:     usualArrayBytes,
			// Without pings, every retry would reuse a dead HTTP/2 connection.
			HTTP2: &http.HTTP2Config{SendPingTimeout: attemptTimeout / 2, PingTimeout: attemptTimeout},
		}
	}
	return &endpoint{config.URL, config.Key, &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, attemptTimeout}
}

// post sends one call, or an array of several, and returns a result for each. A call
// that asks the server to wait gets that much more time.
func (e *endpoint) post(ctx context.Context, body []byte, calls int, wait time.Duration) ([]result, error) {
	attempt, cancel := context.WithTimeout(ctx, e.timeout+wait)
	defer cancel()
	reply, err := e.exchange(attempt, body)
	if err != nil {
		if attempt.Err() != nil && ctx.Err() == nil {
			// If the network has dropped this connection in silence, it has probably dropped the idle
			// ones too. The sessions may have left so many that trying each would outlast a lease.
			e.http.CloseIdleConnections()
		}
		return nil, err
	}
	results := make([]result, calls)
	if calls == 1 {
		err = json.Unmarshal(reply, &results[0])
	} else {
		err = json.Unmarshal(reply, &results)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: the URL does not answer as an ARCS application: %w", ErrConfig, err)
	case len(results) != calls:
		return nil, fmt.Errorf("%w: the URL gave %d results for %d calls", ErrConfig, len(results), calls)
	}
	for i := range results {
		results[i].More = cmp.Or(results[i].More, &noDetails)
	}
	return results, nil
}

func (e *endpoint) exchange(ctx context.Context, body []byte) (reply []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if e.key != "" {
		request.Header.Set("Authorization", "Bearer "+e.key)
	}
	response, err := e.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(io.LimitReader(response.Body, longestReply))
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, &StatusError{Status: response.StatusCode, Detail: parseProblem(reply).Detail}
	}
	return reply, err
}

// problem is the server's account of a call that failed.
type problem struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func parseProblem(text []byte) (p problem) {
	_ = json.Unmarshal(text, &p) // A proxy's error page has no detail.
	return p
}
