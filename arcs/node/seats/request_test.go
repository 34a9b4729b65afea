package seats_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func TestAStreamIsTrafficOnlyWhenHeard(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		socket := r.StartStream(nodetest.Enter("alice"))
		for range 6 {
			time.Sleep(50 * time.Second)
			r.Expect(rules.Refused, nodetest.Enter("bob"))
			socket.Heard()
		}
		r.ExpectCut(false, socket)
		expectSeatFreeAfter(r, time.Minute, nodetest.Enter("bob"))
		r.ExpectCut(true, socket)
		r.Expect(rules.Success, nodetest.End("bob"))
		socket.Heard()
		r.Expect(rules.Success, nodetest.Enter("carol"))
	})
}

func TestAnOverdueStreamKeepsItsSeatOnlyAsANewcomerWould(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		socket := r.StartStream(nodetest.Enter("alice"))
		time.Sleep(time.Hour)
		socket.Heard()
		r.Expect(rules.Refused, nodetest.Queued("bob"))
		time.Sleep(65 * time.Second)
		r.ExpectCut(false, socket)
		socket.Heard()
		r.ExpectCut(true, socket)
		r.Expect(rules.Success, nodetest.Queued("bob"))
	})
}

func TestPassiveRequestsNeedTheSeatAndRenewNothing(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		if _, passed := r.StartPassive(nodetest.Enter("alice")); passed {
			r.Fatal("a passive request took a seat")
		}
		r.Expect(rules.Success, nodetest.Enter("alice"))
		time.Sleep(30 * time.Second)
		poll, passed := r.StartPassive(nodetest.Enter("alice"))
		if !passed {
			r.Fatal("the holder's passive request was refused")
		}
		r.ExpectFreeAfter(32*time.Second, 2*time.Second, nodetest.Enter("bob"))
		r.ExpectCut(true, poll)
		if o, _ := r.Seats.Look(new(nodetest.Enter("alice"))); o.Lost != rules.ReasonIdle || o.Position != 0 {
			r.Errorf("alice's outlook is %+v", o)
		}
	})
}

func TestLogoutWaitsForRequestsAndEndsStreams(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		slow, socket := r.StartRequest(nodetest.Enter("alice")), r.StartStream(nodetest.Enter("alice"))
		r.Logout("alice")
		r.ExpectCut(true, socket)
		time.Sleep(29 * time.Second)
		r.Expect(rules.Refused, nodetest.Enter("bob"))
		slow.Leave()
		r.Expect(rules.Success, nodetest.Enter("bob"))
		r.ExpectCut(false, slow)
	})
}

func TestOnlyALogoutThatGivesSomethingUpIsWritten(t *testing.T) {
	for name, test := range map[string]struct {
		before  func(*nodetest.Rig)
		written bool
	}{
		"a stranger":          {func(*nodetest.Rig) {}, false},
		"a waiter":            {func(r *nodetest.Rig) { r.Expect(rules.Refused, nodetest.Queued("bob")) }, true},
		"just refused":        {func(r *nodetest.Rig) { r.Expect(rules.Refused, nodetest.Enter("bob")) }, true},
		"refused a while ago": {func(r *nodetest.Rig) { r.Expect(rules.Refused, nodetest.Enter("bob")); time.Sleep(time.Second) }, true},
		"joining the queue": {func(r *nodetest.Rig) {
			go func() { _, _ = r.Seats.Enter(new(nodetest.Queued("bob")), new(seats.Request)) }()
			synctest.Wait()
		}, true},
		"logged out already": {func(r *nodetest.Rig) { r.Expect(rules.Refused, nodetest.Queued("bob")); r.Logout("bob") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				r.Expect(rules.Success, nodetest.Enter("alice"))
				test.before(r)
				began := time.Now()
				r.Logout("bob")
				if written := time.Since(began) > 0; written != test.written {
					t.Errorf("waited for the store on the fake clock: %t, want %t", written, test.written)
				}
				if o, _ := r.Seats.Look(new(nodetest.Queued("bob"))); o.Position != 0 {
					t.Errorf("bob still has the place %d", o.Position)
				}
			})
		})
	}
}

func TestLogoutWaitsOnlyThirtySeconds(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		slow := r.StartRequest(nodetest.Enter("alice"))
		r.Logout("alice")
		r.ExpectFreeAfter(30*time.Second, nodetest.Moment, nodetest.Enter("bob"))
		r.ExpectCut(true, slow)
	})
}

func TestComingBackCallsALogoutOff(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		slow := r.StartRequest(nodetest.Enter("alice"))
		r.Logout("alice")
		r.Expect(rules.Success, nodetest.Enter("alice"))
		slow.Leave()
		expectSeatFreeAfter(r, time.Minute, nodetest.Enter("bob"))
	})
}

func TestALogoutOutlastsAFailingStore(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Enter("alice"))
		r.SetFault(nodetest.FailBefore)
		if err := r.Seats.GiveUp(arcs.Key{Application: nodetest.App, User: "alice"}, rules.ReasonLogout); err == nil {
			r.Fatal("the logout was acknowledged")
		}
		time.Sleep(10 * time.Second)
		r.SetFault(nodetest.NoFault)
		time.Sleep(time.Second)
		r.Expect(rules.Success, nodetest.Enter("bob"))
	})
}

func TestAReleasingRequestFreesTheSeatAndGoesOn(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		save := r.StartRequest(nodetest.Enter("alice"))
		save.GiveUp()
		r.Expect(rules.Success, nodetest.Enter("bob"))
		r.ExpectCut(false, save)
		save.Leave()
		r.Expect(rules.Refused, nodetest.Enter("alice"))
	})
}

func TestRetreatUndoesOnlyASeatThatServedNothing(t *testing.T) {
	for name, test := range map[string]struct {
		act  func(*nodetest.Rig)
		want rules.Code
	}{
		"taken for the request": {func(r *nodetest.Rig) { r.StartRequest(nodetest.Enter("alice")).Retreat() }, rules.Success},
		"taken for two tabs": {func(r *nodetest.Rig) {
			first, second := r.StartRequest(nodetest.Enter("alice")), r.StartRequest(nodetest.Enter("alice"))
			first.Retreat()
			second.Retreat()
		}, rules.Success},
		"used by another tab": {func(r *nodetest.Rig) {
			refused := r.StartRequest(nodetest.Enter("alice"))
			r.Expect(rules.Success, nodetest.Enter("alice"))
			refused.Retreat()
		}, rules.Refused},
		"queued for": {func(r *nodetest.Rig) {
			r.Expect(rules.Success, nodetest.Enter("carol"))
			r.Expect(rules.Refused, nodetest.Queued("alice"))
			r.Logout("carol")
			r.StartRequest(nodetest.Queued("alice")).Retreat()
		}, rules.Refused},
	} {
		t.Run(name, func(t *testing.T) {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				test.act(r)
				r.Expect(test.want, nodetest.Enter("bob"))
			})
		})
	}
}

func TestTakeoverGoesByTheVeryLastRequest(t *testing.T) {
	for _, later := range []time.Duration{0, 30 * time.Second} {
		nodetest.WithRig(t, func(r *nodetest.Rig) {
			device := func(name string) arcs.Command {
				c := nodetest.Enter(name)
				c.Capacity = 2
				return c
			}
			for _, name := range []string{"phone", "laptop", "phone"} {
				r.Expect(rules.Success, device(name))
				time.Sleep(nodetest.Moment)
			}
			time.Sleep(later)
			if o, err := r.Seats.Takeover(new(device("tablet"))); !o.Holding {
				r.Fatalf("the takeover failed: %v", err)
			}
			var users []string
			for row := range r.Report("").Users {
				users = append(users, row.User)
			}
			if !slices.Equal(users, []string{"phone", "tablet"}) {
				r.Errorf("%v hold the seats", users)
			}
		})
	}
}

func TestARequestDuringADepartureGetsASeatOfItsOwn(t *testing.T) {
	for name, depart := range map[string]func(*nodetest.Rig, *nodetest.Request){
		"undone":   func(_ *nodetest.Rig, q *nodetest.Request) { q.Retreat() },
		"released": func(_ *nodetest.Rig, q *nodetest.Request) { q.GiveUp() },
		"logout":   func(r *nodetest.Rig, q *nodetest.Request) { q.Leave(); r.Logout("alice") },
	} {
		t.Run(name, func(t *testing.T) {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				first := r.StartRequest(nodetest.Enter("alice"))
				go depart(r, first)
				synctest.Wait()
				second := r.StartRequest(nodetest.Enter("alice"))
				time.Sleep(time.Minute)
				r.ExpectCut(false, second)
				r.Expect(rules.Refused, nodetest.Enter("bob"))
			})
		})
	}
}

func TestRetreatSparesARequestThatIsStillInTheLog(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		refused := make(chan *nodetest.Request)
		go func() { refused <- r.StartRequest(nodetest.Enter("alice")) }()
		time.Sleep(nodetest.DiskLatency / 2)
		go func() { (<-refused).Retreat() }()
		second := r.StartRequest(nodetest.Enter("alice"))
		time.Sleep(time.Second)
		r.ExpectCut(false, second)
	})
}

func TestOnlyAClusterNodeWithOpenRequestsIsStillNeeded(t *testing.T) {
	nodetest.WithCluster(t, func(a, _ *nodetest.Rig) {
		slow := a.StartRequest(nodetest.Enter("alice"))
		during := a.Seats.StillNeeded()
		if slow.Leave(); !during || a.Seats.StillNeeded() {
			t.Errorf("needed during the request: %t; after it: %t", during, a.Seats.StillNeeded())
		}
	})
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		defer r.StartRequest(nodetest.Enter("alice")).Leave()
		if r.Seats.StillNeeded() {
			t.Error("a store that no other node shares is needed")
		}
	})
}

func TestASeatThatWasQueuedForIsKeptBrieflyForAChallenge(t *testing.T) {
	for _, signsIn := range []bool{true, false} {
		nodetest.WithRig(t, func(r *nodetest.Rig) {
			r.Expect(rules.Success, nodetest.Enter("alice"))
			r.Expect(rules.Refused, nodetest.Queued("bob"), nodetest.Queued("carol"))
			r.Logout("alice")
			r.StartRequest(nodetest.Queued("bob")).Challenge()
			time.Sleep(10 * time.Second)
			r.Expect(rules.Refused, nodetest.Queued("carol"))
			carolGets := rules.Refused
			if again := r.StartRequest(nodetest.Queued("bob")); signsIn {
				again.Leave()
			} else {
				again.Challenge()
				carolGets = rules.Success
			}
			time.Sleep(6 * time.Second)
			r.Expect(carolGets, nodetest.Queued("carol"))
		})
	}
}
