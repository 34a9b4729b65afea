//go:build ci && unix && !race

package cluster

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/anishathalye/porcupine"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/model"
)

const sharedSeats = 3

// The ways in which a fleet can break its promises.
var (
	errOverCapacity    = errors.New("the upstream had too many users at once")
	errFence           = errors.New("a fence did not rise")
	errLostGrant       = errors.New("an acknowledged grant was lost")
	errNotLinearizable = errors.New("the API's history is not linearizable")
	errDisagreement    = errors.New("the nodes disagree")
)

// trial is a fleet under rounds of load, with what it has promised so far.
type trial struct {
	t        *testing.T
	fleet    fleet
	upstream *upstream
	random   *rand.Rand
	rounds   int
	// lastFence is the highest of the earlier rounds.
	lastFence uint64

	mu       sync.Mutex
	settlers []string
	findings []error
}

func startTrial(t *testing.T, db database) *trial {
	t.Helper()
	r := &trial{t: t, upstream: startUpstream(t), random: rand.New(rand.NewPCG(*seed, 0))}
	const refuse = "when_full refuse"
	r.fleet = startFleet(t, db, h.Gate(fmt.Sprint("/seats seats ", sharedSeats), refuse, "threshold 0")+
		h.Gate("/archive archive unlimited", "threshold 0")+
		h.Gate("/desk/* desk:{path.1} 1", refuse, "threshold 1500ms")+
		h.Gate("/anchor anchor 1", refuse, "threshold 2h")+
		r.upstream.directive())
	r.fleet[2].Expect(admitted, r.upstream.stamp(h.Visit("anchor", "/anchor"), 0))
	return r
}

func capacityOf(pool string) int {
	switch pool {
	case "seats":
		return sharedSeats
	case "archive":
		return math.MaxInt
	}
	return 1
}

func (r *trial) report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.findings = append(r.findings, err)
	}
}

// round runs a load for as long as during does, and returns the promises broken.
func (r *trial) round(name string, during func(*load)) []error {
	r.t.Helper()
	r.rounds++
	l := &load{trial: r, name: fmt.Sprint(r.rounds)}
	// A test that gives up must not leave its clients running.
	defer l.stopping.Store(true)
	l.start()
	during(l)
	l.stop()

	r.auditHistory(&l.history)
	stays := r.upstream.takeStays()
	r.report(checkCapacity(stays, capacityOf))
	var err error
	r.lastFence, err = checkFences(stays, r.lastFence)
	r.report(err)
	r.auditInfo()

	answered, inDoubt := l.history.Size()
	r.t.Logf("%s: %d calls answered, %d in doubt, %d grants used", name, answered, inDoubt, len(stays))
	return r.findings
}

// auditHistory ends the history with each node's view, and leaves its application empty.
func (r *trial) auditHistory(history *model.History) {
	r.t.Helper()
	record := func(n *node, call h.Call) {
		h.Eventually(r.t, "the call is answered", func() bool { return history.Record(n.API("/model"), call) == nil })
	}
	for _, n := range r.fleet {
		record(n, h.Call{Method: "Info"})
	}
	for _, name := range model.Users {
		record(r.fleet[0], h.End(name))
	}
	if verdict := history.Check(); verdict != porcupine.Ok {
		r.report(fmt.Errorf("%w: the verdict is %s", errNotLinearizable, verdict))
	}
}

func (r *trial) auditInfo() {
	r.t.Helper()
	info, err := r.fleet.agreement()
	r.report(err)
	kept := map[string]bool{}
	for _, b := range info.Bindings {
		if kept[b.UserID] = true; b.ResourceID == "seats" {
			r.report(fmt.Errorf("%s has a seat after it was refused or ended", b.UserID))
		}
	}
	var lost []string
	for _, name := range append([]string{"anchor"}, r.settlers...) {
		if !kept[name] {
			lost = append(lost, name)
		}
	}
	if lost != nil {
		r.report(fmt.Errorf("%w: %.200s", errLostGrant, strings.Join(lost, ", ")))
	}
}
