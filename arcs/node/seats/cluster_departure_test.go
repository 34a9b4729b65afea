package seats_test

import (
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

// waysToGiveUp are how alice gives her seat up through a node.
var waysToGiveUp = map[string]func(*nodetest.Rig){
	"logout": func(r *nodetest.Rig) { r.Logout("alice") },
	"save": func(r *nodetest.Rig) {
		save := r.StartRequest(nodetest.Enter("alice"))
		save.GiveUp()
		save.Leave()
	},
}

func withEachWayToGiveUp(t *testing.T, test func(a, b *nodetest.Rig, giveUp func(*nodetest.Rig))) {
	for name, giveUp := range waysToGiveUp {
		t.Run(name, func(t *testing.T) {
			nodetest.WithCluster(t, func(a, b *nodetest.Rig) { test(a, b, giveUp) })
		})
	}
}

func TestASeatPassesOnlyWhenItsRequestsHaveEndedOnEveryNode(t *testing.T) {
	withEachWayToGiveUp(t, func(a, b *nodetest.Rig, giveUp func(*nodetest.Rig)) {
		b.Expect(rules.Success, nodetest.Enter("alice"))
		time.Sleep(nodetest.Moment)
		slow, socket := a.StartRequest(nodetest.Enter("alice")), a.StartStream(nodetest.Enter("alice"))
		giveUp(b)
		time.Sleep(20 * time.Second)
		a.ExpectCut(true, socket)
		b.Expect(rules.Refused, nodetest.Enter("bob"))
		slow.Leave()
		b.Expect(rules.Success, nodetest.Enter("bob"))
		a.ExpectCut(false, slow)
	})
}

func TestASeatWithNoRequestsOnAnyNodePassesAtOnce(t *testing.T) {
	withEachWayToGiveUp(t, func(a, b *nodetest.Rig, giveUp func(*nodetest.Rig)) {
		a.Expect(rules.Success, nodetest.Enter("alice"))
		began := time.Now()
		giveUp(b)
		b.Expect(rules.Success, nodetest.Enter("bob"))
		if waited := time.Since(began); waited > nodetest.Moment {
			b.Errorf("it took %v on the fake clock", waited)
		}
	})
}

func TestRequestsOnAnotherNodeAreWaitedForOnlyThirtySeconds(t *testing.T) {
	withEachWayToGiveUp(t, func(a, b *nodetest.Rig, giveUp func(*nodetest.Rig)) {
		slow := a.StartRequest(nodetest.Enter("alice"))
		began := time.Now()
		giveUp(b)
		b.ExpectFreeAfter(30*time.Second-time.Since(began), 200*time.Millisecond, nodetest.Enter("bob"))
		a.ExpectCut(true, slow)
	})
}

func TestComingBackOnAnyNodeCallsADepartureOff(t *testing.T) {
	for _, slowOnSameNode := range []bool{false, true} {
		withEachWayToGiveUp(t, func(a, b *nodetest.Rig, giveUp func(*nodetest.Rig)) {
			if slowOnSameNode {
				a, b = b, a
			}
			slow := a.StartRequest(nodetest.Enter("alice"))
			giveUp(map[bool]*nodetest.Rig{true: a, false: b}[slowOnSameNode])
			time.Sleep(time.Second)
			b.Expect(rules.Success, nodetest.Enter("alice"))
			time.Sleep(40 * time.Second)
			a.ExpectCut(false, slow)
			slow.Leave()
			time.Sleep(time.Second)
			b.Expect(rules.Refused, nodetest.Enter("bob"))
		})
	}
}

func TestADeadNodeHoldsUpADepartureOnlyBriefly(t *testing.T) {
	withEachWayToGiveUp(t, func(a, b *nodetest.Rig, giveUp func(*nodetest.Rig)) {
		a.Expect(rules.Success, nodetest.Enter("alice"))
		a.SetFault(nodetest.CrashBefore)
		time.Sleep(10 * time.Second)
		giveUp(b)
		time.Sleep(3 * time.Second)
		b.Expect(rules.Success, nodetest.Enter("bob"))
	})
}
