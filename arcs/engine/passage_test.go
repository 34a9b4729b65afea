package engine_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

func (r *rig) startStream(c arcs.Command) *request {
	r.Helper()
	q := r.startRequest(c)
	q.Stream()
	return q
}

func (r *rig) startPassive(c arcs.Command) (q *request, passed bool) {
	q = new(request)
	q.Request = q
	o, _ := r.Follow(&c, &q.Passage)
	return q, o.Holding
}

func (r *rig) expectCut(want bool, requests ...*request) {
	r.Helper()
	synctest.Wait()
	for i, q := range requests {
		if q.wasCut.Load() != want {
			r.Fatalf("request %d: cut is %v, want %v", i, !want, want)
		}
	}
}

func (r *rig) logout(user string) {
	r.Helper()
	if err := r.GiveUp(app, user, "", arcs.ReasonLogout); err != nil {
		r.Fatal(err)
	}
}

func TestAStreamIsTrafficOnlyWhenHeard(t *testing.T) {
	withRig(t, func(r *rig) {
		socket := r.startStream(enter("alice"))
		for range 6 {
			time.Sleep(50 * time.Second)
			r.expect(arcs.Refused, enter("bob"))
			socket.Heard()
		}
		r.expectCut(false, socket)
		r.expectSeatFreeAfter(time.Minute, enter("bob"))
		r.expectCut(true, socket)
		r.expect(arcs.Success, end("bob"))
		socket.Heard()
		r.expect(arcs.Success, enter("carol"))
	})
}

func TestAnOverdueStreamKeepsItsSeatOnlyAsANewcomerWould(t *testing.T) {
	withRig(t, func(r *rig) {
		socket := r.startStream(enter("alice"))
		time.Sleep(time.Hour)
		socket.Heard()
		r.expect(arcs.Refused, queued("bob"))
		time.Sleep(65 * time.Second)
		r.expectCut(false, socket)
		socket.Heard()
		r.expectCut(true, socket)
		r.expect(arcs.Success, queued("bob"))
	})
}

func TestPassiveRequestsNeedTheSeatAndRenewNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		if _, passed := r.startPassive(enter("alice")); passed {
			r.Fatal("a passive request took a seat")
		}
		r.expect(arcs.Success, enter("alice"))
		time.Sleep(30 * time.Second)
		poll, passed := r.startPassive(enter("alice"))
		if !passed {
			r.Fatal("the holder's passive request was refused")
		}
		r.expectFreeAfter(32*time.Second, 2*time.Second, enter("bob"))
		r.expectCut(true, poll)
		if o, _ := r.Look(new(enter("alice"))); o.Lost != arcs.ReasonIdle || o.Position != 0 {
			r.Errorf("alice's outlook is %+v", o)
		}
	})
}

func TestLogoutWaitsForRequestsAndEndsStreams(t *testing.T) {
	withRig(t, func(r *rig) {
		slow, socket := r.startRequest(enter("alice")), r.startStream(enter("alice"))
		r.logout("alice")
		r.expectCut(true, socket)
		time.Sleep(29 * time.Second)
		r.expect(arcs.Refused, enter("bob"))
		slow.Leave()
		r.expect(arcs.Success, enter("bob"))
		r.expectCut(false, slow)
	})
}

func TestOnlyALogoutThatGivesSomethingUpIsWritten(t *testing.T) {
	for name, test := range map[string]struct {
		before  func(*rig)
		written bool
	}{
		"a stranger":          {func(*rig) {}, false},
		"a waiter":            {func(r *rig) { r.expect(arcs.Refused, queued("bob")) }, true},
		"just refused":        {func(r *rig) { r.expect(arcs.Refused, enter("bob")) }, true},
		"refused a while ago": {func(r *rig) { r.expect(arcs.Refused, enter("bob")); time.Sleep(time.Second) }, true},
		"joining the queue": {func(r *rig) {
			go func() { _, _ = r.Enter(new(queued("bob")), new(engine.Passage)) }()
			synctest.Wait()
		}, true},
		"logged out already": {func(r *rig) { r.expect(arcs.Refused, queued("bob")); r.logout("bob") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.expect(arcs.Success, enter("alice"))
				test.before(r)
				began := time.Now()
				r.logout("bob")
				if written := time.Since(began) > 0; written != test.written {
					t.Errorf("waited for the store on the fake clock: %t, want %t", written, test.written)
				}
				if o, _ := r.Look(new(queued("bob"))); o.Position != 0 {
					t.Errorf("bob still has the place %d", o.Position)
				}
			})
		})
	}
}

func TestLogoutWaitsOnlyThirtySeconds(t *testing.T) {
	withRig(t, func(r *rig) {
		slow := r.startRequest(enter("alice"))
		r.logout("alice")
		r.expectFreeAfter(30*time.Second, moment, enter("bob"))
		r.expectCut(true, slow)
	})
}

func TestComingBackCallsALogoutOff(t *testing.T) {
	withRig(t, func(r *rig) {
		slow := r.startRequest(enter("alice"))
		r.logout("alice")
		r.expect(arcs.Success, enter("alice"))
		slow.Leave()
		r.expectSeatFreeAfter(time.Minute, enter("bob"))
	})
}

func TestALogoutOutlastsAFailingStore(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, enter("alice"))
		r.setFault(failBefore)
		if err := r.GiveUp(app, "alice", "", arcs.ReasonLogout); err == nil {
			r.Fatal("the logout was acknowledged")
		}
		time.Sleep(10 * time.Second)
		r.setFault(none)
		time.Sleep(time.Second)
		r.expect(arcs.Success, enter("bob"))
	})
}

func TestAReleasingRequestFreesTheSeatAndGoesOn(t *testing.T) {
	withRig(t, func(r *rig) {
		save := r.startRequest(enter("alice"))
		save.GiveUp()
		r.expect(arcs.Success, enter("bob"))
		r.expectCut(false, save)
		save.Leave()
		r.expect(arcs.Refused, enter("alice"))
	})
}

func TestRetreatUndoesOnlyASeatThatServedNothing(t *testing.T) {
	for name, test := range map[string]struct {
		act  func(*rig)
		want arcs.Code
	}{
		"taken for the request": {func(r *rig) { r.startRequest(enter("alice")).Retreat() }, arcs.Success},
		"taken for two tabs": {func(r *rig) {
			first, second := r.startRequest(enter("alice")), r.startRequest(enter("alice"))
			first.Retreat()
			second.Retreat()
		}, arcs.Success},
		"used by another tab": {func(r *rig) {
			refused := r.startRequest(enter("alice"))
			r.expect(arcs.Success, enter("alice"))
			refused.Retreat()
		}, arcs.Refused},
		"queued for": {func(r *rig) {
			r.expect(arcs.Success, enter("carol"))
			r.expect(arcs.Refused, queued("alice"))
			r.logout("carol")
			r.startRequest(queued("alice")).Retreat()
		}, arcs.Refused},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				test.act(r)
				r.expect(test.want, enter("bob"))
			})
		})
	}
}

func TestTakeoverGoesByTheVeryLastRequest(t *testing.T) {
	for _, later := range []time.Duration{0, 30 * time.Second} {
		withRig(t, func(r *rig) {
			device := func(name string) arcs.Command {
				c := enter(name)
				c.Capacity = 2
				return c
			}
			for _, name := range []string{"phone", "laptop", "phone"} {
				r.expect(arcs.Success, device(name))
				time.Sleep(moment)
			}
			time.Sleep(later)
			if o, err := r.Takeover(new(device("tablet"))); !o.Holding {
				r.Fatalf("the takeover failed: %v", err)
			}
			var users []string
			for row := range r.info("").Users {
				users = append(users, row.User)
			}
			if !slices.Equal(users, []string{"phone", "tablet"}) {
				r.Errorf("%v hold the seats", users)
			}
		})
	}
}

func TestARequestDuringADepartureGetsASeatOfItsOwn(t *testing.T) {
	for name, depart := range map[string]func(*rig, *request){
		"undone":   func(_ *rig, q *request) { q.Retreat() },
		"released": func(_ *rig, q *request) { q.GiveUp() },
		"logout":   func(r *rig, q *request) { q.Leave(); r.logout("alice") },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				first := r.startRequest(enter("alice"))
				go depart(r, first)
				synctest.Wait()
				second := r.startRequest(enter("alice"))
				time.Sleep(time.Minute)
				r.expectCut(false, second)
				r.expect(arcs.Refused, enter("bob"))
			})
		})
	}
}

func TestRetreatSparesARequestThatIsStillInTheLog(t *testing.T) {
	withRig(t, func(r *rig) {
		refused := make(chan *request)
		go func() { refused <- r.startRequest(enter("alice")) }()
		time.Sleep(diskLatency / 2)
		go func() { (<-refused).Retreat() }()
		second := r.startRequest(enter("alice"))
		time.Sleep(time.Second)
		r.expectCut(false, second)
	})
}

func TestOnlyAClusterNodeWithOpenRequestsIsStillNeeded(t *testing.T) {
	withCluster(t, func(a, _ *rig) {
		slow := a.startRequest(enter("alice"))
		during := a.StillNeeded()
		if slow.Leave(); !during || a.StillNeeded() {
			t.Errorf("needed during the request: %t; after it: %t", during, a.StillNeeded())
		}
	})
	withRig(t, func(r *rig) {
		defer r.startRequest(enter("alice")).Leave()
		if r.StillNeeded() {
			t.Error("a store that no other node shares is needed")
		}
	})
}
