package gate

import (
	"sync"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

const (
	// A grant is reused for between one and two of grantLife.
	grantLife = 30 * time.Second
	maxGrants = 10_000
)

// grants remembers whom the app has lately let in, so that a waiting page does not have it asked at each poll.
type grants struct {
	mu              sync.Mutex
	recent, earlier map[arcs.Key]bool
	since           time.Time
}

func (g *grants) has(key arcs.Key) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.age()
	return g.recent[key] || g.earlier[key]
}

func (g *grants) add(key arcs.Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.age()
	g.recent[key] = true
}

func (g *grants) drop(key arcs.Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.recent, key)
	delete(g.earlier, key)
}

func (g *grants) age() {
	if age := time.Since(g.since); age >= 2*grantLife {
		g.recent, g.earlier, g.since = map[arcs.Key]bool{}, nil, time.Now()
	} else if age >= grantLife || len(g.recent) >= maxGrants {
		g.recent, g.earlier, g.since = map[arcs.Key]bool{}, g.recent, g.since.Add(min(age, grantLife))
	}
}
