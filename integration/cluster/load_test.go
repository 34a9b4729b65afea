//go:build ci && unix && !race

package cluster

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/model"
)

// load is one round of traffic. Each node has clients of every kind, so that one
// which hangs holds up nobody else's.
type load struct {
	*trial
	name    string
	history model.History
	// answered counts each node's calls in the history, and seated the grants of
	// the shared pool.
	answered [3]atomic.Int64
	seated   atomic.Int64
	// ousted says, for each node, that a rival has taken its resident's desk.
	ousted [3]atomic.Bool
	// killing says that a request may get no reply at all.
	killing, stopping atomic.Bool
	clients           sync.WaitGroup
}

func (l *load) start() {
	for i, n := range l.fleet {
		l.repeat(5*time.Millisecond, l.caller(i))
		l.repeat(5*time.Millisecond, l.caller(i))
		l.repeat(10*time.Millisecond, func(random *rand.Rand) { l.browse(n, random) })
		l.repeat(10*time.Millisecond, func(random *rand.Rand) { l.browse(n, random) })
		l.repeat(10*time.Millisecond, func(*rand.Rand) { l.runProgram(n) })
		l.repeat(50*time.Millisecond, func(*rand.Rand) { l.settle(n) })
		l.contestDesk(i)
	}
	// No clock, however wrong, may take the anchor's seat.
	l.repeat(50*time.Millisecond, func(random *rand.Rand) {
		if reply := l.visit(l.anyNode(random), l.newUser("pirate"), "/anchor"); reply.Status == admitted {
			l.report(fmt.Errorf("%w: the anchor's seat was given away", errLostGrant))
		}
	})
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.clients.Wait()
}

func (l *load) repeat(rest time.Duration, work func(*rand.Rand)) {
	random := rand.New(rand.NewPCG(l.random.Uint64(), 0))
	l.clients.Go(func() {
		for ; !l.stopping.Load(); time.Sleep(rest) {
			work(random)
		}
	})
}

func (l *load) anyNode(random *rand.Rand) *node { return l.fleet[random.IntN(len(l.fleet))] }

// tolerate allows only the failures that the promises do.
func (l *load) tolerate(err error) {
	_, network := errors.AsType[net.Error](err)
	dropped := network || errors.Is(err, io.ErrUnexpectedEOF)
	if err != nil && !strings.Contains(err.Error(), "failed: 503") && (!dropped || !l.killing.Load()) {
		l.report(err)
	}
}

// caller adds to the history. After a failure it only reads until the node is
// back, since every call in doubt doubles the orders to try.
func (l *load) caller(i int) func(*rand.Rand) {
	var err error
	return func(random *rand.Rand) {
		call := model.RandomCall(random)
		if err != nil {
			call = h.Call{Method: "Info"}
		}
		if err = l.history.Record(l.fleet[i].API("/model"), call); err == nil {
			l.answered[i].Add(1)
		}
		l.tolerate(err)
	}
}

type user struct {
	name  string
	asked int64
}

func (l *load) newUser(kind string) user {
	now := l.upstream.now()
	return user{fmt.Sprint(kind, now), now}
}

// visit gives a reply with no status if there was none.
func (l *load) visit(n *node, u user, path string) h.Reply {
	reply, err := n.TrySend(l.upstream.stamp(h.Visit(u.name, path), u.asked))
	if err != nil {
		l.tolerate(err)
		return h.Reply{}
	}
	if reply.Status != admitted && reply.Status != full && reply.Status != unavailable {
		l.report(fmt.Errorf("%s at %s: got %v", u.name, path, reply))
	}
	return reply
}

// browse takes a shared seat at a gate, uses it through other nodes, and leaves.
func (l *load) browse(home *node, random *rand.Rand) {
	u := l.newUser("browser")
	first := l.visit(home, u, "/seats")
	if first.Status == full {
		return
	}
	defer l.end(home, u)
	if first.Status != admitted {
		return
	}
	l.seated.Add(1)
	for range 1 + random.IntN(4) {
		time.Sleep(5 * time.Millisecond)
		if next := l.visit(l.anyNode(random), u, "/seats"); next.Status == full || next.Status == admitted && next.Body != first.Body {
			l.report(fmt.Errorf("%w: %s got %v, and then %v", errLostGrant, u.name, first, next))
		}
	}
}

// runProgram takes a shared seat by the API, and uses the upstream directly.
func (l *load) runProgram(home *node) {
	u := l.newUser("program")
	defer l.end(home, u)
	for _, call := range []h.Call{h.Begin(u.name, ""), h.Bind(u.name, "seats", fmt.Sprint(sharedSeats))} {
		code, err := home.api.Try(call)
		if l.tolerate(err); code == -1 {
			l.report(fmt.Errorf("%w: %s has no session", errLostGrant, u.name))
		}
		if code != 1 {
			return
		}
	}
	l.seated.Add(1)
	for range 2 {
		l.upstream.serve(grant{pool: "seats", user: u.name}, u.asked, l.upstream.now())
		time.Sleep(10 * time.Millisecond)
	}
}

// end repeats End until a node answers it.
func (l *load) end(n *node, u user) {
	for i := 0; !l.t.Failed(); i++ {
		_, err := n.api.Try(h.End(u.name))
		if l.tolerate(err); err == nil {
			return
		}
		n = l.fleet[i%len(l.fleet)]
		time.Sleep(20 * time.Millisecond)
	}
}

// settle takes a seat for good.
func (l *load) settle(n *node) {
	if u := l.newUser("settler"); l.visit(n, u, "/archive").Status == admitted {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.settlers = append(l.settlers, u.name)
	}
}

// contestDesk has a resident work at a desk through one node alone, while a rival
// asks for it through the next. The rival wins if the first node fails, and from
// then on that node must pass the resident no more.
func (l *load) contestDesk(i int) {
	path := fmt.Sprintf("/desk/%s-%d", l.name, i)
	resident, rival := l.newUser("resident"), l.newUser("rival")
	h.Eventually(l.t, "the resident has its desk", func() bool { return l.visit(l.fleet[i], resident, path).Status == admitted })
	// The resident does not wait for replies, so it goes on asking a node that hangs.
	l.repeat(50*time.Millisecond, func(*rand.Rand) {
		l.clients.Go(func() { l.visit(l.fleet[i], resident, path) })
	})
	l.repeat(25*time.Millisecond, func(*rand.Rand) {
		if l.visit(l.fleet[(i+1)%len(l.fleet)], rival, path).Status == admitted {
			l.ousted[i].Store(true)
		}
	})
}

// awaitAnswers waits until every node but the absent one has answered more calls.
func (l *load) awaitAnswers(absent *node) {
	l.t.Helper()
	var before [len(l.answered)]int64
	for i := range before {
		before[i] = l.answered[i].Load()
	}
	for i, n := range l.fleet {
		h.Eventually(l.t, fmt.Sprintf("node %d answers calls", i), func() bool {
			return n == absent || l.answered[i].Load() >= before[i]+int64(*calls)
		})
	}
}

// awaitProgress also waits until the shared seats have changed hands.
func (l *load) awaitProgress() {
	l.t.Helper()
	before := l.seated.Load()
	l.awaitAnswers(nil)
	h.Eventually(l.t, "the seats change hands", func() bool { return l.seated.Load() > before+2*sharedSeats })
}
