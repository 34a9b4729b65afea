//go:build ci && unix && !race

package cluster

import (
	"errors"
	"flag"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

var (
	seed   = flag.Uint64("seed", 1, "picks the calls, the order of the faults and their victims")
	cycles = flag.Int("cycles", 1, "how many times each fault strikes")
	calls  = flag.Int("calls", 40, "how many calls each node answers before, during and after a fault")
)

// fault strikes under load, and has been mended when it returns.
type fault struct {
	name   string
	strike func(l *load, db database, victim int)
}

var faults = []fault{
	{"a killed node", func(l *load, _ database, victim int) {
		l.killing.Store(true)
		l.fleet[victim].Kill()
		l.goOnWithout(victim)
		l.fleet[victim].Start()
	}},
	{"a paused node", func(l *load, _ database, victim int) {
		l.fleet[victim].pause()
		l.goOnWithout(victim)
		l.fleet[victim].resume()
	}},
	{"a node whose connections are refused", func(l *load, _ database, victim int) {
		l.cutOff(victim, (*network).refuse)
	}},
	{"a node whose packets are dropped", func(l *load, _ database, victim int) {
		l.cutOff(victim, (*network).silence)
	}},
	{"a killed leader or database", func(l *load, db database, _ int) {
		mend, survives := db.stumble()
		if survives {
			l.awaitAnswers(nil)
		} else {
			for _, n := range l.fleet {
				n.awaitFailure()
			}
		}
		mend()
	}},
}

// goOnWithout waits until the other nodes have given the victim's desk away, and worked on.
func (l *load) goOnWithout(victim int) {
	h.Eventually(l.t, "a rival takes the desk", l.ousted[victim].Load)
	l.awaitAnswers(l.fleet[victim])
}

func (l *load) cutOff(victim int, cut func(*network)) {
	n := l.fleet[victim]
	cut(n.network)
	n.awaitFailure()
	l.goOnWithout(victim)
	n.network.mend()
}

func (n *node) awaitFailure() {
	n.t.Helper()
	h.Eventually(n.t, "the node gives 503", func() bool {
		return n.Send(n.api.Request(h.CheckIn("nobody"))).Status == unavailable
	})
}

func TestFaultsUnderLoad(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		db = awkward(db)
		r := startTrial(t, db)
		r.fleet.expectSkew()
		for range *cycles {
			for _, i := range r.random.Perm(len(faults)) {
				findings := r.round(faults[i].name, func(l *load) {
					l.awaitProgress()
					faults[i].strike(l, db, r.random.IntN(len(r.fleet)))
					l.awaitProgress()
				})
				if len(findings) > 0 {
					t.Fatalf("with seed %d, after %s:\n%v", *seed, faults[i].name, errors.Join(findings[:min(len(findings), 10)]...))
				}
			}
		}
	})
}

// expectSkew proves that each node dates what it writes by its own wrong clock.
func (f fleet) expectSkew() {
	for i, n := range f {
		n.api.Expect(1, h.Begin("clock", ""))
		info, err := n.api.TryInfo("clock", "")
		h.Check(n.t, err)
		if offset := time.Until(info.Users[0].InitialTimestamp.Time).Round(time.Hour); offset != wallOffsets[i] {
			n.t.Fatalf("the clock of node %d is off by %v, want %v", i, offset, wallOffsets[i])
		}
		n.api.Expect(1, h.End("clock"))
	}
}

func TestEveryCheckFailsOnSeparateStores(t *testing.T) {
	t.Parallel()
	found := errors.Join(startTrial(t, nil).round("no fault", func(l *load) {
		l.goOnWithout(0)
		l.awaitAnswers(nil)
	})...)
	for _, want := range []error{errOverCapacity, errFence, errLostGrant, errNotLinearizable, errDisagreement} {
		if !errors.Is(found, want) {
			t.Errorf("the checks did not find that %v", want)
		}
	}
}
