package engine_test

import (
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// waysToGiveUp are how alice gives her seat up through a node.
var waysToGiveUp = map[string]func(*rig){
	"logout": func(r *rig) { r.logout("alice") },
	"save": func(r *rig) {
		save := r.startRequest(enter("alice"))
		save.GiveUp()
		save.Leave()
	},
}

func withEachWayToGiveUp(t *testing.T, test func(a, b *rig, giveUp func(*rig))) {
	for name, giveUp := range waysToGiveUp {
		t.Run(name, func(t *testing.T) {
			withCluster(t, func(a, b *rig) { test(a, b, giveUp) })
		})
	}
}

func TestASeatPassesOnlyWhenItsRequestsHaveEndedOnEveryNode(t *testing.T) {
	withEachWayToGiveUp(t, func(a, b *rig, giveUp func(*rig)) {
		b.expect(arcs.Success, enter("alice"))
		time.Sleep(moment)
		slow, socket := a.startRequest(enter("alice")), a.startStream(enter("alice"))
		giveUp(b)
		time.Sleep(20 * time.Second)
		a.expectCut(true, socket)
		b.expect(arcs.Refused, enter("bob"))
		slow.Leave()
		b.expect(arcs.Success, enter("bob"))
		a.expectCut(false, slow)
	})
}

func TestASeatWithNoRequestsOnAnyNodePassesAtOnce(t *testing.T) {
	withEachWayToGiveUp(t, func(a, b *rig, giveUp func(*rig)) {
		a.expect(arcs.Success, enter("alice"))
		began := time.Now()
		giveUp(b)
		b.expect(arcs.Success, enter("bob"))
		if waited := time.Since(began); waited > moment {
			b.Errorf("it took %v on the fake clock", waited)
		}
	})
}

func TestRequestsOnAnotherNodeAreWaitedForOnlyThirtySeconds(t *testing.T) {
	withEachWayToGiveUp(t, func(a, b *rig, giveUp func(*rig)) {
		slow := a.startRequest(enter("alice"))
		began := time.Now()
		giveUp(b)
		b.expectFreeAfter(30*time.Second-time.Since(began), 200*time.Millisecond, enter("bob"))
		a.expectCut(true, slow)
	})
}

func TestComingBackOnAnyNodeCallsADepartureOff(t *testing.T) {
	for _, slowOnSameNode := range []bool{false, true} {
		withEachWayToGiveUp(t, func(a, b *rig, giveUp func(*rig)) {
			if slowOnSameNode {
				a, b = b, a
			}
			slow := a.startRequest(enter("alice"))
			giveUp(map[bool]*rig{true: a, false: b}[slowOnSameNode])
			time.Sleep(time.Second)
			b.expect(arcs.Success, enter("alice"))
			time.Sleep(40 * time.Second)
			a.expectCut(false, slow)
			slow.Leave()
			time.Sleep(time.Second)
			b.expect(arcs.Refused, enter("bob"))
		})
	}
}

func TestADeadNodeHoldsUpADepartureOnlyBriefly(t *testing.T) {
	withEachWayToGiveUp(t, func(a, b *rig, giveUp func(*rig)) {
		a.expect(arcs.Success, enter("alice"))
		a.setFault(crashBefore)
		time.Sleep(10 * time.Second)
		giveUp(b)
		time.Sleep(3 * time.Second)
		b.expect(arcs.Success, enter("bob"))
	})
}
