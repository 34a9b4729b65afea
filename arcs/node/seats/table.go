package seats

import (
	"hash/maphash"
	"sync"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

// table finds the tracked seats. There may be a million, and a map by arcs.Key would take
// nearly as much memory as they do. So it is by hash, and seats with one hash form a chain.
//
// It changes only under the engine's lock. Its own lock lets a request find its seat without that.
type table struct {
	mu     sync.RWMutex
	byHash map[uint64]*seat
}

var seed = maphash.MakeSeed()

func (t *table) find(key arcs.Key) *seat {
	hash := maphash.Comparable(seed, key)
	t.mu.RLock()
	defer t.mu.RUnlock()
	s := t.byHash[hash]
	for s != nil && s.key() != key {
		s = s.sameHash
	}
	return s
}

func (t *table) add(s *seat) {
	hash := maphash.Comparable(seed, s.key())
	t.mu.Lock()
	defer t.mu.Unlock()
	s.sameHash, t.byHash[hash] = t.byHash[hash], s
}

func (t *table) remove(s *seat) {
	hash := maphash.Comparable(seed, s.key())
	t.mu.Lock()
	defer t.mu.Unlock()
	first := t.byHash[hash]
	link := &first
	for *link != s {
		link = &(*link).sameHash
	}
	if *link = s.sameHash; first == nil {
		delete(t.byHash, hash)
	} else {
		t.byHash[hash] = first
	}
}

// each lets do remove the seat that it is given.
func (t *table) each(_ engine.Tx, do func(*seat)) {
	for _, first := range t.byHash {
		for s := first; s != nil; s = s.sameHash {
			do(s)
		}
	}
}
