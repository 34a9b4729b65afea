// Package whoami asks an app who is signed in, as seldom as it can.
//
// Only the first request with some credentials waits for the app's answer. Later ones get the
// remembered name at once from [Client.Identify]. When that name is a minute old, the gate hands
// the request to [Client.Recheck], which asks again after the app has served it. So those who
// only wait are never asked about, and a name outlasts the app's outages. A sign-in that keeps
// the same cookie would then go unseen for a minute, so [Client.WatchSignIn] looks out for
// whatever could be one, and the next request then waits for the app's answer.
package whoami

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/rotation"
)

const (
	// recheckAfter is the least time between two questions about the same credentials.
	recheckAfter = time.Minute
	// nameLife is how long a name is kept after its browser's last request.
	nameLife = time.Hour
	// addressLife is for a name that came with no credentials, which could have told two people apart.
	addressLife = 3 * time.Second
	// nobodyLife is short because such requests go uncounted, and some apps keep
	// the same cookie when its owner signs in.
	nobodyLife = 250 * time.Millisecond
)

// ErrUnnamed is wrapped when the app answers with success but no name is found, and there is no
// pattern for nobody. That is a mistake in the Source, or the app's way of saying nobody.
var ErrUnnamed = errors.New("the reply names nobody")

// ErrUnrecognized is wrapped when a reply has neither a name nor the pattern for nobody.
var ErrUnrecognized = errors.New("the reply has no name in it, and does not match the gate's `nobody` option")

// Config says whom to ask.
type Config struct {
	// Sources are tried in order.
	Sources []Source
	// Nobody is a regular expression for a reply that means nobody, or empty.
	Nobody string
}

// Check reports a mistake in the config, and how to mend it.
func (config Config) Check() error {
	_, _, err := config.compile()
	return err
}

func (config Config) compile() (sources []endpoint, nobody *regexp.Regexp, err error) {
	for _, source := range config.Sources {
		compiled, err := source.compile()
		if err != nil {
			return nil, nil, err
		}
		sources = append(sources, compiled)
	}
	if config.Nobody != "" {
		if nobody, err = regexp.Compile(config.Nobody); err != nil {
			return nil, nil, fmt.Errorf("the nobody regexp does not compile: %w: write it in RE2 syntax, between backticks", err)
		}
	}
	return sources, nobody, nil
}

// Client finds the users of requests. It is safe for concurrent use.
type Client struct {
	// mark is the value of markHeader in its questions.
	mark string
	*memory
	sources   []endpoint
	nobody    *regexp.Regexp
	transport *http.Transport
	log       *zap.Logger
	// countError is called for each question that a fault left without an answer.
	countError func(unnamed bool)
	everNamed  atomic.Bool
	// warnOfNoName is for what is normal until someone has signed in, and so should not fill the log.
	warnOfNoName rate.Sometimes
	release      func()
}

// New returns a client, which shares its names with the others that have the same config.
// Visitors can cause log lines at will, so the logger should be throttled.
func New(config Config, logger *zap.Logger, countError func(unnamed bool)) (c *Client, err error) {
	if len(config.Sources) == 0 {
		return nil, errors.New("the `nobody` option describes a reply to whoami, but this gate has no whoami: add one, or remove `nobody`")
	}
	c = &Client{mark: rand.Text(), transport: newTransport(), log: logger, countError: countError, warnOfNoName: rate.Sometimes{Interval: time.Minute}}
	if c.sources, c.nobody, err = config.compile(); err != nil {
		return nil, err
	}
	if c.memory, c.release, err = sharedMemory(config); err != nil {
		return nil, err
	}
	return c, nil
}

// Identity is who sent a request.
type Identity struct {
	// User is empty for nobody.
	User string
	// Old says that the request should go through Recheck if it is passed to the app.
	Old bool
	// Changed says that these credentials were someone else's until just now.
	Changed bool
}

// Identify returns who is signed in. If the app has replaced the request's cookies while it
// was asked, Identify puts the new ones in the request and in the reply.
func (c *Client) Identify(w http.ResponseWriter, r *http.Request) (Identity, error) {
	credentials := credentialsKey(r)
	if named := c.cache.get(credentials); named != nil {
		if named.rotated.passOn(w, r); named.doubt.open.Load() {
			return c.settle(w, r, credentials, named)
		}
		if time.Since(named.stored) >= recheckAfter {
			c.keep(credentials)
		}
		return Identity{User: named.user, Old: time.Since(named.asked) >= recheckAfter}, nil
	}
	if undoubted, has := keyWithoutDoubtCookie(r.Host, r.Header); has {
		if named := c.cache.get(undoubted); named != nil {
			return c.settle(w, r, credentials, named)
		}
	}
	var got answer
	question := questionKey(r, credentials)
	if cached := c.cache.get(question); cached == nil {
		got = c.await(r, credentials, question)
	} else if got = cached.answer; got.user == "" && maybeSignsIn(r) {
		c.cache.drop(question)
	}
	got.rotated.passOn(w, r)
	return Identity{User: got.user}, got.err
}

// settle asks about a name that is in doubt. If the app cannot answer, the name stands.
func (c *Client) settle(w http.ResponseWriter, r *http.Request, credentials key, named *entry) (Identity, error) {
	got := c.await(r, credentials, questionKey(r, credentials))
	if got.failed() {
		return Identity{User: named.user}, nil
	}
	got.rotated.passOn(w, r)
	return Identity{User: got.user, Changed: got.user != named.user}, got.err
}

// maybeSignsIn reports whether "nobody" may stop being true with this request.
func maybeSignsIn(r *http.Request) bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead
}

// Recheck returns a handler that calls next, and then asks about the request's credentials in the
// background. If it asked any sooner, the question and the request could both spend one cookie.
func (c *Client) Recheck(next caddyhttp.Handler) caddyhttp.Handler {
	return caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		credentials, q := credentialsKey(r), newQuestion(r)
		err := next.ServeHTTP(w, r)
		if rotation.In(w.Header(), q.header, "") == nil {
			c.askAgain(credentials, q)
		}
		return err
	})
}

// Forget drops what is known of a request's credentials, with the answers of
// calls in flight. Call it once the app has handled a logout.
func (c *Client) Forget(r *http.Request) {
	credentials := credentialsKey(r)
	c.forget(credentials, questionKey(r, credentials))
}

// Close frees the idle connections, and the names unless another client shares them. The client
// still works afterwards, if need be by asking every time.
func (c *Client) Close() {
	c.release()
	c.transport.CloseIdleConnections()
}
