// Package whoami asks an app who is signed in, and caches the answers briefly.
package whoami

import (
	"errors"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	nameLife = 3 * time.Second
	// nobodyLife is short because such requests go uncounted, and some apps keep
	// the same cookie when its owner signs in.
	nobodyLife = 250 * time.Millisecond
	// familiarLife is how long a stale name still earns the familiar lane.
	familiarLife = 2 * time.Minute
)

// ErrUnnamed is wrapped when the app answers with success but no name is found.
// That is a mistake in the Source, or the app's way of saying nobody. Only the
// caller knows which, so it is not logged as a failure.
var ErrUnnamed = errors.New("the reply names nobody")

// Client finds the users of requests. It is safe for concurrent use.
type Client struct {
	sources   []endpoint
	transport *http.Transport
	cache     *cache
	log       *zap.Logger
	everNamed atomic.Bool

	// mu also orders writes to the cache, so that none undoes a Forget.
	mu                  sync.Mutex
	calls               map[key]*call
	familiar, strangers *lane
}

// New returns a client that tries the sources in order. Clients can cause log
// lines at will, so the logger should be throttled.
func New(sources []Source, logger *zap.Logger) (*Client, error) {
	if len(sources) == 0 {
		return nil, errors.New("whoami has no URL to ask")
	}
	c := &Client{transport: newTransport(), log: logger, calls: map[key]*call{}, familiar: newLane(), strangers: newLane()}
	for _, source := range sources {
		compiled, err := source.compile()
		if err != nil {
			return nil, err
		}
		c.sources = append(c.sources, compiled)
	}
	var err error
	if c.cache, err = newCache(); err != nil {
		return nil, err
	}
	return c, nil
}

// User returns who is signed in, or "" and nil for nobody.
func (c *Client) User(r *http.Request) (string, error) {
	credentials := credentialsKey(r)
	named := c.cache.get(credentials)
	if named.fresh() {
		return named.user, nil
	}
	question := questionKey(r, credentials)
	if cached := c.cache.get(question); cached.fresh() {
		if cached.user == "" && maybeSignsIn(r) {
			c.cache.drop(question)
		}
		return cached.user, cached.err
	}
	lane := c.strangers
	if named != nil {
		lane = c.familiar
	}
	got := c.await(r, credentials, question, lane)
	return got.user, got.err
}

// maybeSignsIn reports whether "nobody" may stop being true with this request.
func maybeSignsIn(r *http.Request) bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead
}

// remember caches a name under the credentials that earned it. Any other answer
// holds only for the very same question: else a client could earn a "nobody"
// with, say, a false User-Agent, and then use it with the true one.
func (c *Client) remember(call *call) {
	switch got, q := call.answer, call.question; {
	case got.failed():
	case got.user == "":
		c.cache.drop(call.credentials)
		if !call.maybeSignsIn {
			c.cache.put(call.key, got, nobodyLife, nobodyLife)
		}
	case q.has("Cookie") || q.has("Authorization"):
		c.cache.put(call.credentials, got, nameLife, familiarLife)
	default:
		c.cache.put(call.key, got, nameLife, nameLife)
	}
}

// Forget drops what is known of a request's credentials, with the answers of
// calls in flight. Call it once the app has handled a logout.
func (c *Client) Forget(r *http.Request) {
	credentials := credentialsKey(r)
	question := questionKey(r, credentials)
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.calls, func(_ key, call *call) bool { return call.credentials == credentials })
	c.cache.drop(credentials)
	c.cache.drop(question)
}

// Close frees the cache and idle connections. The client still works
// afterwards, by asking every time.
func (c *Client) Close() {
	c.cache.close()
	c.transport.CloseIdleConnections()
}
