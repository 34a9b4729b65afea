package whoami

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"go.uber.org/zap"
)

const (
	maxReplyBytes  = 1 << 20
	maxHeaderBytes = 64 << 10
	replyTimeout   = 5 * time.Second
)

// newTransport has no proxy. It is used without an http.Client, so it follows
// no redirect and keeps no cookie.
func newTransport() *http.Transport {
	return &http.Transport{
		DisableCompression:     true,
		MaxIdleConnsPerHost:    2 * maxRunning,
		IdleConnTimeout:        30 * time.Second,
		TLSHandshakeTimeout:    replyTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

// failed tells a fault from an answer that merely has no name.
func (a answer) failed() bool { return a.err != nil && !errors.Is(a.err, ErrUnnamed) }

// ask returns the first name that a source gives. Without one, a failure
// outranks an unnamed reply, and that outranks nobody.
func (c *Client) ask(q question) answer {
	questions := []question{q}
	if q.has("Cookie") && q.has("Authorization") {
		// An app's API may refuse a bad token while its pages go by the cookie,
		// or the reverse. Adding a bad credential must not hide a good one.
		questions = append(questions, q.without("Authorization"), q.without("Cookie"))
	}
	var worst answer
	for _, q := range questions {
		for _, source := range c.sources {
			user, err := c.fetch(source, q)
			if user != "" {
				c.everNamed.Store(true)
				return answer{user: user}
			}
			if err == nil {
				continue
			}
			got := answer{err: fmt.Errorf("whoami %s: %w", source.label, err)}
			if got.failed() {
				c.log.Error("whoami failed", zap.String("url", source.label), zap.Error(err))
			}
			if worst.err == nil || got.failed() {
				worst = got
			}
		}
		if worst.failed() {
			return worst
		}
	}
	if q.has("Cookie") && !c.everNamed.Load() {
		c.log.Warn("requests bring cookies, but whoami has named no user yet: if people are signed in, check its URL and how it reads the name",
			zap.Error(worst.err))
	}
	return worst
}

// fetch asks one source. It outlives the request that caused it, since others
// may be waiting for the same answer.
func (c *Client) fetch(source endpoint, q question) (string, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), replyTimeout, fmt.Errorf("no whole reply within %s", replyTimeout))
	defer cancel()
	request := &http.Request{Method: http.MethodGet, URL: source.url, Host: q.host, Header: q.header}
	reply, err := c.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	// Reading every body lets the connection be used again.
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes+1))
	switch status := reply.StatusCode; {
	case meansNobody(status):
		return "", nil
	case status/100 != 2:
		return "", fmt.Errorf("the reply's status is %d", status)
	case err != nil:
		return "", err
	case len(body) > maxReplyBytes:
		return "", errors.New("the reply is over 1 MiB: ask a smaller page")
	}
	return source.read(reply.Header, body)
}

func meansNobody(status int) bool {
	redirect := status/100 == 3 && status != http.StatusNotModified
	return redirect || status == http.StatusUnauthorized || status == http.StatusForbidden
}
