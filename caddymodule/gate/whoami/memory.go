package whoami

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/rotation"
)

// memory has an app's answers, and the calls that are under way.
type memory struct {
	cache *cache
	// mu also orders writes to the cache, so that none undoes a Forget.
	mu                  sync.Mutex
	calls               map[key]*call
	rechecks, strangers *lane
}

// memories outlive a reload, which would otherwise have the app asked about everyone at once.
var memories = caddy.NewUsagePool()

func sharedMemory(config Config) (m *memory, release func(), err error) {
	name := fmt.Sprintf("%q", config)
	shared, _, err := memories.LoadOrNew(name, func() (caddy.Destructor, error) {
		answers, err := newCache()
		return &memory{cache: answers, calls: map[key]*call{}, rechecks: newLane(), strangers: newLane()}, err
	})
	if err != nil {
		return nil, nil, err
	}
	return shared.(*memory), sync.OnceFunc(func() { _, _ = memories.Delete(name) }), nil // Destruct cannot fail.
}

// Destruct implements caddy.Destructor.
func (m *memory) Destruct() error {
	m.cache.close()
	return nil
}

// remember is called with the lock. It keeps a name under the credentials that earned it. Any
// other answer holds only for the very same question: else a client could earn a "nobody"
// with, say, a false User-Agent, and then use it with the true one.
func (m *memory) remember(call *call) {
	got, q, now := call.answer, call.question, time.Now()
	if named := m.cache.get(call.credentials); named != nil {
		// This is so after a failure too, or each request would wait for an app that is down.
		defer named.doubt.open.Store(false)
	}
	if undoubted, has := keyWithoutDoubtCookie(q.host, q.header); has {
		m.rememberAcrossForms(call, undoubted)
	}
	switch {
	case got.failed():
	case got.user == "":
		m.cache.drop(call.credentials)
		if !call.maybeSignsIn && !call.recheck {
			m.cache.put(call.key, got, now, nobodyLife)
		}
	case q.hasCredentials():
		m.cache.put(call.credentials, got, now, nameLife)
		if got.rotated != nil {
			m.cache.put(q.with(got.rotated.cookies).credentialsKey(), answer{user: got.user}, now, nameLife)
		}
	default:
		m.cache.put(call.key, got, now, addressLife)
	}
}

// keep gives a name that is in use a new life.
func (m *memory) keep(credentials key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if named := m.cache.get(credentials); named != nil && time.Since(named.stored) >= recheckAfter {
		m.cache.put(credentials, named.answer, named.asked, nameLife)
	}
}

func (m *memory) forget(credentials, question key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.withdrawCalls(credentials)
	m.cache.drop(credentials)
	m.cache.drop(question)
}

// rotationGrace covers the requests that a browser sent before it got its new cookies. It is short,
// because anyone who has stolen the old cookies gets the new ones in that time too.
const rotationGrace = 10 * time.Second

// rotated is cookies that wait for the browser's next request.
type rotated struct {
	cookies   rotation.Cookies
	firstSent atomic.Pointer[time.Time]
}

func (x *rotated) passOn(w http.ResponseWriter, r *http.Request) {
	if x == nil {
		return
	}
	x.firstSent.CompareAndSwap(nil, new(time.Now()))
	if time.Since(*x.firstSent.Load()) < rotationGrace {
		x.cookies.PassOn(w, r)
	}
}

// bytes is about what the cookies take in memory.
func (x *rotated) bytes() (total int) {
	if x != nil {
		for _, c := range x.cookies {
			total += entryBytes + len(c.Raw)
		}
	}
	return total
}
