package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// allLoads is the mix. A new kind of load is one more function here.
func allLoads(r *run) []*load {
	return []*load{
		queueLoad(r), documentLoad(r), socketLoad(r),
		licenceLoad(), churnLoad(), jobLoad(r), requestLoad(),
		streamLoad(), webhookLoad(r),
		auditLoad(), dashboardLoad(),
	}
}

// run is what the loads share. They add their routes to app before the server starts.
type run struct {
	t      *testing.T
	server *h.Server
	app    *http.ServeMux
	appURL string
}

// load is one kind of client.
type load struct {
	name string
	// Its lines of the Caddyfile: in the default application's block, and in the site.
	application, site string
	workers           int
	// pause is the mean time between a worker's turns.
	pause time.Duration
	// turn's error is a broken promise if it is from wrong, and otherwise an interruption.
	turn func(*worker) error
	// expected has the outcomes without which the load has tested nothing.
	expected []string

	mu       sync.Mutex
	outcomes map[string]int
}

var errWrong = errors.New("wrong")

func wrong(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errWrong, fmt.Sprintf(format, args...))
}

func (l *load) start(ctx context.Context, r *run, running *sync.WaitGroup) {
	for n := range l.workers {
		running.Go(func() {
			w := &worker{run: r, load: l, ctx: ctx}
			for turn := 0; w.rest(l.pause); turn++ {
				w.user = fmt.Sprintf("%s-%d-%d", l.name, n, turn)
				if err := l.turn(w); errors.Is(err, errWrong) {
					r.t.Errorf("%s: %v", w.user, err)
				} else if err != nil {
					l.count("interrupted")
				}
			}
		})
	}
}

func (l *load) count(outcome string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.outcomes == nil {
		l.outcomes = map[string]int{}
	}
	l.outcomes[outcome]++
}

func (l *load) counted() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.outcomes)
}

func unmet(loads []*load) (outcomes []string) {
	for _, l := range loads {
		for _, outcome := range l.expected {
			if l.counted()[outcome] == 0 {
				outcomes = append(outcomes, l.name+": "+outcome)
			}
		}
	}
	return outcomes
}

func printOutcomes(loads []*load) {
	for _, l := range loads {
		fmt.Printf("%-10s", l.name)
		outcomes := l.counted()
		for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
			fmt.Printf("  %s %d", outcome, outcomes[outcome])
		}
		fmt.Println()
	}
}

// worker takes one load's turns, each as a new user.
type worker struct {
	*run
	*load
	ctx  context.Context
	user string
}

// rest waits for about so long, and reports whether the run goes on.
func (w *worker) rest(mean time.Duration) bool {
	select {
	case <-time.After(mean/2 + rand.N(mean)):
		return true
	case <-w.ctx.Done():
		return false
	}
}

func oneIn(n int) bool { return rand.IntN(n) == 0 }

// send takes any other status than those allowed for a fault, except the one
// that a server gives while it starts.
func (w *worker) send(request h.Request, allowed ...int) (h.Reply, error) {
	reply, err := w.server.TrySend(request)
	switch {
	case err != nil || slices.Contains(allowed, reply.Status):
		return reply, err
	case reply.Status == http.StatusServiceUnavailable:
		w.count("503")
		return reply, errors.New(reply.String())
	}
	return reply, wrong("%s gave %v", request.Path, reply)
}

// insist repeats something through reloads and crashes.
func (w *worker) insist(try func() error) error {
	for {
		if err := try(); err == nil || errors.Is(err, errWrong) || !w.rest(100*time.Millisecond) {
			return err
		}
	}
}
