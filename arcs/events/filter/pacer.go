package filter

import (
	"sync"
	"time"
)

const (
	turnLength = 2 * time.Millisecond
	// restFactor leaves filters a quarter of one core.
	restFactor = 3
	// longestRest keeps a pause of the whole process from being paid for as work.
	longestRest = 100 * time.Millisecond
)

// Pacer lets one goroutine at a time evaluate filters, for a bounded share of
// the time. The zero Pacer is ready.
type Pacer struct {
	mu     sync.Mutex
	worked time.Duration
}

// Turn calls step until it returns false or a short turn is over.
func (p *Pacer) Turn(step func() (more bool)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.worked >= turnLength {
		time.Sleep(min(p.worked*restFactor, longestRest))
		p.worked = 0
	}
	began := time.Now()
	for more := true; more; {
		more = step() && time.Since(began) < turnLength
	}
	p.worked += time.Since(began)
}
