//go:build ci && unix && !race

package cluster

import (
	"strconv"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// These take the whole store down, one after the other.
func TestTheStoreGoesAway(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		t.Run("for longer than the threshold", func(t *testing.T) { testLongOutage(t, db) })
		t.Run("and comes back from a backup", func(t *testing.T) { testRestore(t, db) })
	})
}

func testLongOutage(t *testing.T, db database) {
	const threshold = 5 * time.Second
	f := newFleet(t, db, h.Gate("seats 1", "when_full refuse", "threshold "+threshold.String())+"respond {arcs.fence}")
	running, late := f[:2], f[2]
	running.start()

	// The holders must be current when the store goes, even on a machine that stalls.
	var start func()
	h.Eventually(t, "the store stops while the holders are current", func() bool {
		active := time.Now()
		f[0].Expect(admitted, h.Visit("alice", "/"))
		f[1].api.Expect(1, h.Begin("program", "5"), h.Bind("program", "doc", "1"), h.Begin("rival", ""))
		if start = db.stop(); time.Since(active) < threshold {
			return true
		}
		start()
		running.awaitService()
		return false
	})
	stopped := time.Now()

	late.Start()
	for _, n := range f {
		n.awaitFailure()
		n.Expect(unavailable, h.Visit("bob", "/"))
		n.AwaitLog("store failed")
	}
	time.Sleep(threshold + time.Second - time.Since(stopped))
	for _, n := range f {
		n.Expect(unavailable, h.Visit("alice", "/"))
	}

	restarted := time.Now()
	start()
	var seatTaken, docTaken bool
	turn := 0
	h.Eventually(t, "rivals get the slots of the holders, who stay idle", func() bool {
		turn++
		n := f[turn%3]
		seatTaken = seatTaken || n.Send(h.Visit("bob", "/")).Status == admitted
		docTaken = docTaken || n.Send(n.api.Request(h.Bind("rival", "doc", "1"))).Body == "1"
		if idle := time.Since(restarted); (seatTaken || docTaken) && idle < threshold {
			t.Fatalf("%v after the outage, the seat is taken: %t; the document: %t", idle, seatTaken, docTaken)
		}
		return seatTaken && docTaken
	})
	f.expectHolders("doc", "rival")
	for _, n := range f {
		n.AwaitLog("store recovered")
	}
}

func testRestore(t *testing.T, db database) {
	f := startFleet(t, db, oneSeat)
	fence := f[0].Expect(admitted, h.Visit("alice", "/")).Body
	backup := db.Backup()
	f[1].api.Expect(1, h.End("alice"))
	lost := f[2].fenceOf("bob")
	f.expectHolders("seats", "bob")

	// One node sleeps through it, and wakes to a log that has grown past its own.
	awake, sleeper := f[:2], f[2]
	sleeper.pause()
	db.Restore(backup)
	awake.awaitRecoveryFromLoss()
	for range 200 {
		f[0].api.Expect(1, h.Begin("program", ""))
	}
	sleeper.resume()
	f[2:].awaitRecoveryFromLoss()

	f.expectHolders("seats", "alice")
	for _, n := range f {
		n.expectFence("alice", fence)
		n.expectPosition("bob", 1)
	}
	f[1].api.Expect(1, h.End("alice"))
	if again := f[0].fenceOf("bob"); again <= lost {
		t.Errorf("the fence %d came after %d", again, lost)
	}
}

func (f fleet) awaitRecoveryFromLoss() {
	for _, n := range f {
		n.AwaitLog("store failed", "has lost the latest changes")
		n.awaitInfo()
	}
}

func (n *node) fenceOf(user string) uint64 {
	n.t.Helper()
	fence, err := strconv.ParseUint(n.Expect(admitted, h.Visit(user, "/")).Body, 10, 64)
	h.Check(n.t, err)
	return fence
}
