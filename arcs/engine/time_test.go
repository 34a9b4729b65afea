package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// aliceHolds gives alice the only slot for a minute, and begins bob.
func aliceHolds(r *rig) (rival arcs.Command) {
	r.expect(arcs.Success, begin("bob", 0), begin("alice", 60), bind("alice", "doc", 1))
	return bind("bob", "doc", 1)
}

// expectFreeAfter checks that the rival gets in after the given time, and not
// shortly before.
func (r *rig) expectFreeAfter(wait, margin time.Duration, rival arcs.Command) {
	r.Helper()
	time.Sleep(wait - margin)
	r.expect(arcs.Refused, rival)
	time.Sleep(2 * margin)
	r.expect(arcs.Success, rival)
}

const moment = 50 * time.Millisecond

func TestWallClockStepsEvictNobodyAndKeepNobody(t *testing.T) {
	withRig(t, func(r *rig) {
		rival := aliceHolds(r)
		r.wallStep.Store(int64(time.Hour))
		time.Sleep(10 * time.Second)
		r.expect(arcs.Refused, rival)
		if shown := r.info("").Time; time.Until(shown).Round(time.Second) != time.Hour {
			r.Errorf("Info shows %v, not the wall clock", shown)
		}
		r.wallStep.Store(int64(-time.Hour))
		r.expectFreeAfter(50*time.Second, moment, rival)
	})
}

func TestOnlyTheFirstRestartGivesAFullThreshold(t *testing.T) {
	withRig(t, func(r *rig) {
		rival := aliceHolds(r)
		for range 3 {
			time.Sleep(20*time.Second + 200*time.Millisecond)
			r.crash(time.Hour)
			r.expect(arcs.Refused, rival)
		}
		// A crash forgets up to a tick of idleness.
		r.expectFreeAfter(21*time.Second, 2*time.Second, rival)
	})
}

func TestActivityEarnsAnotherFullThreshold(t *testing.T) {
	withRig(t, func(r *rig) {
		rival := aliceHolds(r)
		r.crash(time.Hour)
		time.Sleep(50 * time.Second)
		r.expect(arcs.Success, checkIn("alice"))
		r.crash(time.Hour)
		r.expectFreeAfter(time.Minute, moment, rival)
	})
}

func TestTheOverdueStayOverdueAfterARestart(t *testing.T) {
	for name, restart := range map[string]func(*rig){
		"crash": func(r *rig) { time.Sleep(2 * time.Second); r.crash(0) },
		"stop":  func(r *rig) { r.stop(); r.start() },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				rival := aliceHolds(r)
				time.Sleep(time.Minute + moment)
				restart(r)
				r.expect(arcs.Success, rival)
			})
		})
	}
}

func TestAFailingStoreIsNotIdleness(t *testing.T) {
	withRig(t, func(r *rig) {
		rival := aliceHolds(r)
		time.Sleep(30 * time.Second)
		r.setFault(failBefore)
		time.Sleep(time.Hour)
		r.setFault(none)
		r.expectFreeAfter(time.Minute, 200*time.Millisecond, rival)
	})
}

func TestTicksStopWhenNobodyIsCurrent(t *testing.T) {
	withRig(t, func(r *rig) {
		rival := aliceHolds(r)
		time.Sleep(2 * time.Minute)
		before := r.appends.Load()
		time.Sleep(time.Hour)
		r.info("")
		if writes := r.appends.Load() - before; writes != 0 {
			r.Errorf("an idle hour took %d writes", writes)
		}
		// The quiet hour is no outage, so it earns nothing.
		r.expect(arcs.Success, rival)
	})
}

func TestAForgottenSeatIsDroppedAfterADay(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, enter("alice"))
		for _, step := range []struct {
			wait time.Duration
			want int
		}{{24 * time.Hour, 1}, {2 * time.Minute, 0}} {
			time.Sleep(step.wait)
			if got := len(slices.Collect(r.info("").Users)); got != step.want {
				r.Fatalf("%d users, want %d", got, step.want)
			}
		}
	})
}

func TestInfoCountsAsActivityAfterItsReading(t *testing.T) {
	withRig(t, func(r *rig) {
		rival := aliceHolds(r)
		time.Sleep(50 * time.Second)
		for _, wantIdle := range []time.Duration{50 * time.Second, 0} {
			report := r.info("alice")
			if idle := report.Time.Sub(slices.Collect(report.Users)[0].Activity).Round(time.Second); idle != wantIdle {
				r.Errorf("idle for %v, want %v", idle, wantIdle)
			}
		}
		r.expectFreeAfter(time.Minute, moment, rival)
	})
}
