package whoami

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/dgraph-io/ristretto/v2"
)

const (
	cacheBytes    = 64 << 20
	cacheCounters = 1 << 19
	// entryBytes is about what an answer takes, apart from the name.
	entryBytes = 256
)

// answer is what the app said: a name, nobody, or an error.
type answer struct {
	user string
	err  error
	// rotated is nil unless the app replaced the cookies that it was asked about.
	rotated *rotated
}

type entry struct {
	answer
	// key is whole here, since ristretto keeps only a part.
	key key
	// asked is when the app was last asked, whether or not it answered.
	asked, stored time.Time
	// doubt is handed on to the next entry with the same key.
	doubt *doubt
}

// cache is a ristretto cache that is safe to use during and after close, when
// it keeps nothing.
type cache struct {
	closing sync.RWMutex
	entries *ristretto.Cache[uint64, *entry]
}

func newCache() (*cache, error) {
	entries, err := ristretto.NewCache(&ristretto.Config[uint64, *entry]{
		NumCounters: cacheCounters, MaxCost: cacheBytes, BufferItems: 64,
	})
	return &cache{entries: entries}, err
}

func (k key) short() uint64 { return binary.LittleEndian.Uint64(k[:]) }

// get returns an entry, or nil.
func (c *cache) get(k key) *entry {
	c.closing.RLock()
	defer c.closing.RUnlock()
	if found, ok := c.entries.Get(k.short()); ok && found.key == k {
		return found
	}
	return nil
}

// put waits for ristretto's buffer, so that the next get sees the entry.
func (c *cache) put(k key, a answer, asked time.Time, keepFor time.Duration) {
	stored := &entry{answer: a, key: k, asked: asked, stored: time.Now(), doubt: new(doubt)}
	if old := c.get(k); old != nil {
		stored.doubt = old.doubt
	}
	c.closing.RLock()
	defer c.closing.RUnlock()
	c.entries.SetWithTTL(k.short(), stored, int64(entryBytes+len(a.user)+a.rotated.bytes()), keepFor)
	c.entries.Wait()
}

func (c *cache) drop(k key) {
	c.closing.RLock()
	defer c.closing.RUnlock()
	c.entries.Del(k.short())
}

func (c *cache) close() {
	c.closing.Lock()
	defer c.closing.Unlock()
	c.entries.Close()
}
