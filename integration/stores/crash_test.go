package stores

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	crashSeats   = 5
	crashWorkers = 12
)

// ledger is what the clients have been told. Its rows are those of Info.Rows,
// and no user has a threshold, so that only a call can remove one.
type ledger struct {
	mu sync.Mutex
	// promised rows must exist. Rows in doubt belong to an unanswered call, and
	// may exist. No other row may.
	promised, inDoubt map[string]bool
	// fences holds each gate user's fence.
	fences map[string]uint64
	// lastFence is the highest that anyone has been told.
	lastFence uint64
	answered  atomic.Int64
}

// change makes a call that adds or removes rows if it succeeds.
func (l *ledger) change(adding bool, rows []string, call func() (bool, error)) (bool, error) {
	mark := func(table map[string]bool, value bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, row := range rows {
			table[row] = value
		}
	}
	mark(l.inDoubt, true)
	succeeded, err := call()
	if err != nil {
		return false, err
	}
	if succeeded {
		mark(l.promised, adding)
	}
	mark(l.inDoubt, false)
	l.answered.Add(1)
	return succeeded, nil
}

// audit compares a restarted server with the ledger, and settles the doubts.
func (l *ledger) audit(t *testing.T, info h.Info) {
	t.Helper()
	found := map[string]bool{}
	for _, row := range info.Rows() {
		found[row] = true
		if !l.promised[row] && !l.inDoubt[row] {
			t.Errorf("%q exists, but was refused or removed", row)
		}
	}
	for row, promised := range l.promised {
		if promised && !found[row] && !l.inDoubt[row] {
			t.Errorf("%q was acknowledged, and is lost", row)
		}
	}
	h.Check(t, withinCapacity(info))
	l.promised, l.inDoubt = found, map[string]bool{}
}

func withinCapacity(info h.Info) error {
	if holders := info.Holders("seats"); len(holders) > crashSeats {
		return fmt.Errorf("%d seats have the holders %v", crashSeats, holders)
	}
	return nil
}

// crashClient makes calls, and keeps the ledger.
type crashClient struct {
	*ledger
	server *h.Server
	api    h.API
}

func (c crashClient) call(adding bool, call h.Call, rows ...string) (bool, error) {
	return c.change(adding, rows, func() (bool, error) {
		code, err := c.api.Try(call)
		if err == nil && code != 1 && (code != 0 || call.ResourceID != "seats") {
			err = fmt.Errorf("%+v: got %d", call, code)
		}
		return code == 1, err
	})
}

func sessionRow(user string) string { return user + "|0" }

func seatRow(user string) string { return fmt.Sprintf("%s|seats|%d|", user, crashSeats) }

// enter visits the gate. A new grant's fence must exceed all that came before.
func (c crashClient) enter(user string) (bool, error) {
	c.mu.Lock()
	floor := c.lastFence
	c.mu.Unlock()
	return c.change(true, []string{sessionRow(user), seatRow(user)}, func() (bool, error) {
		reply, err := c.server.TrySend(h.Visit(user, "/"))
		if err != nil || reply.Status == h.Full {
			return false, err
		}
		fence, err := strconv.ParseUint(reply.Body, 10, 64)
		if err != nil {
			return false, fmt.Errorf("%s: got %v", user, reply)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if known, holder := c.fences[user]; holder && fence != known || !holder && fence <= floor {
			return false, fmt.Errorf("%s got fence %d, after %d for itself and %d for anyone", user, fence, known, floor)
		}
		c.fences[user], c.lastFence = fence, max(c.lastFence, fence)
		return true, nil
	})
}

// browse takes a seat at the gate, counts the holders, and leaves.
func (c crashClient) browse(user string) error {
	if seated, err := c.enter(user); !seated {
		return err
	}
	info, err := c.api.TryInfo("", "seats")
	if err != nil {
		return err
	}
	if err := withinCapacity(info); err != nil {
		return err
	}
	_, err = c.call(false, h.End(user), sessionRow(user), seatRow(user))
	return err
}

// work takes and releases a seat by the API, and leaves a binding behind.
func (c crashClient) work(user string) error {
	if _, err := c.call(true, h.Begin(user, ""), sessionRow(user)); err != nil {
		return err
	}
	if _, err := c.call(true, h.Bind(user, "archive", "0").WithData(user), user+"|archive|0|"+user); err != nil {
		return err
	}
	if seated, err := c.call(true, h.Bind(user, "seats", fmt.Sprint(crashSeats)), seatRow(user)); !seated {
		return err
	}
	_, err := c.call(false, h.Release(user, "seats"), seatRow(user))
	return err
}

// loadAndKill runs the workers, and kills the server after this many answers.
func (c crashClient) loadAndKill(t *testing.T, round int, answers int64) {
	t.Helper()
	var workers sync.WaitGroup
	var killing atomic.Bool
	defer workers.Wait()
	defer c.server.Kill()
	defer killing.Store(true)

	c.answered.Store(0)
	for worker := range crashWorkers {
		job := []func(string) error{c.browse, c.work}[worker%2]
		workers.Go(func() {
			var err error
			for n := 0; err == nil; n++ {
				err = job(fmt.Sprintf("user-%d-%d-%d", round, worker, n))
			}
			var network net.Error
			if cutOff := errors.As(err, &network) || errors.Is(err, io.ErrUnexpectedEOF); !cutOff || !killing.Load() {
				t.Errorf("round %d: %v", round, err)
			}
		})
	}
	h.Eventually(t, "the load is under way", func() bool { return c.answered.Load() >= answers || t.Failed() })
}

// expectExactCapacity fills the pool, and then empties it but for the anchor.
func (c crashClient) expectExactCapacity(t *testing.T, round int, anchor string) {
	t.Helper()
	free := crashSeats - len(c.api.Info().Holders("seats"))
	for n := range free + 1 {
		if seated, err := c.enter(fmt.Sprintf("probe-%d-%d", round, n)); err != nil || seated != (n < free) {
			t.Fatalf("probe %d for %d free seats: seated is %t (error: %v)", n, free, seated, err)
		}
	}
	for _, user := range c.api.Info().Holders("seats") {
		if user == anchor {
			continue
		}
		rows := slices.DeleteFunc(slices.Collect(maps.Keys(c.promised)), func(row string) bool {
			return !strings.HasPrefix(row, user+"|")
		})
		_, err := c.call(false, h.End(user), rows...)
		h.Check(t, err)
	}
}

func TestKillUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate(fmt.Sprint("seats ", crashSeats), "threshold 0")+"respond {arcs.fence}")
	c := crashClient{
		ledger: &ledger{promised: map[string]bool{}, inDoubt: map[string]bool{}, fences: map[string]uint64{}},
		server: server, api: api,
	}
	random := rand.New(rand.NewPCG(1, 2))
	for round := 0; round < 8 && !t.Failed(); round++ {
		// The anchor holds throughout, so its fence must never change.
		if seated, err := c.enter("anchor"); !seated {
			t.Fatalf("the anchor is not seated (error: %v)", err)
		}
		c.loadAndKill(t, round, 100+random.Int64N(400))
		server.Start()
		c.audit(t, api.Info())
		c.expectExactCapacity(t, round, "anchor")
	}
}
