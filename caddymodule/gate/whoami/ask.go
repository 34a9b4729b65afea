package whoami

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/rotation"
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

// ask puts a question to the app, and reports any fault in the answer.
func (c *Client) ask(q question) answer {
	got, cookies := c.askSources(q)
	if len(cookies) > 0 {
		got.rotated = &rotated{cookies: cookies}
	}
	switch {
	case got.user != "":
		c.everNamed.Store(true)
		return got
	case got.failed():
		c.countError(false)
		return got
	case got.err != nil && q.hasCredentials():
		c.countError(true)
		c.log.Error("whoami found no name in a reply: if that is how the app says nobody, describe it with `nobody`, and otherwise check how the name is read", zap.Error(got.err))
	}
	if q.has("Cookie") && !c.everNamed.Load() {
		c.warnOfNoName.Do(func() {
			c.log.Warn("requests bring cookies, but whoami has named no user yet: if people are signed in, check its URL and how it reads the name",
				zap.String("url", c.sources[0].label), zap.Error(got.err))
		})
	}
	return got
}

// emptyToken is what a script sends before it has a token. Some apps answer that with 400, which
// would keep people from the sign-in page.
var emptyToken = regexp.MustCompile(`^(\w+ )?(null|undefined)$`)

// askSources returns the first name that a source gives. Without one, a failure
// outranks an unnamed reply, and that outranks nobody.
func (c *Client) askSources(q question) (worst answer, cookies rotation.Cookies) {
	if emptyToken.MatchString(strings.Join(q.header["Authorization"], ",")) {
		q = q.without("Authorization")
	}
	questions := []question{q}
	if q.has("Cookie") && q.has("Authorization") {
		// An app's API may refuse a bad token while its pages go by the cookie,
		// or the reverse. Adding a bad credential must not hide a good one.
		questions = append(questions, q.without("Authorization"), q.without("Cookie"))
	}
	for _, q := range questions {
		for _, source := range c.sources {
			user, set, err := c.fetch(source, q.with(cookies))
			// A redirect to the login page sets cookies too, such as one that says where to return to.
			if user != "" || set.Remember() {
				cookies = append(cookies, set...)
			}
			if user != "" {
				return answer{user: user}, cookies
			}
			if err == nil {
				continue
			}
			got := answer{err: fmt.Errorf("whoami %s: %w", source.label, err)}
			// An earlier source may be meant for other credentials, so only the outcome tells that this is a fault.
			if got.failed() && !errors.Is(err, ErrUnrecognized) {
				c.log.Error("whoami failed", zap.String("url", source.label), zap.Error(err))
			}
			if worst.err == nil || got.failed() {
				worst = got
			}
		}
		if worst.failed() {
			break
		}
	}
	if errors.Is(worst.err, ErrUnrecognized) {
		c.log.Error("whoami failed", zap.Error(worst.err))
	}
	return worst, cookies
}

// fetch asks one source. It outlives the request that caused it, since others
// may be waiting for the same answer.
func (c *Client) fetch(source endpoint, q question) (user string, cookies rotation.Cookies, err error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), replyTimeout, fmt.Errorf("no whole reply within %s", replyTimeout))
	defer cancel()
	request := &http.Request{Method: http.MethodGet, URL: source.url, Host: q.host, Header: q.header.Clone()}
	request.Header.Set(markHeader, c.mark)
	reply, err := c.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return "", nil, err
	}
	defer reply.Body.Close()
	user, err = c.read(source, reply)
	return user, rotation.In(reply.Header, q.header, source.url.Path), err
}

func (c *Client) read(source endpoint, reply *http.Response) (string, error) {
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
	if c.nobody == nil {
		return source.read(reply.Header, body)
	}
	// This comes before the name, since an app may give all its visitors one, such as "guest".
	if c.nobody.Match(body) {
		return "", nil
	}
	if user, err := source.read(reply.Header, body); err == nil {
		return user, nil
	}
	return "", fmt.Errorf("%w: check both against the app's page", ErrUnrecognized)
}

func meansNobody(status int) bool {
	redirect := status/100 == 3 && status != http.StatusNotModified
	return redirect || status == http.StatusUnauthorized || status == http.StatusForbidden
}
