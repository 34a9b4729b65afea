package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func TestWallClockStepsEvictNobodyAndKeepNobody(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		rival := nodetest.AliceHolds(r)
		r.WallStep.Store(int64(time.Hour))
		time.Sleep(10 * time.Second)
		r.Expect(rules.Refused, rival)
		if shown := r.Report("").Time; time.Until(shown).Round(time.Second) != time.Hour {
			r.Errorf("Info shows %v, not the wall clock", shown)
		}
		r.WallStep.Store(int64(-time.Hour))
		r.ExpectFreeAfter(50*time.Second, nodetest.Moment, rival)
	})
}

func TestOnlyTheFirstRestartGivesAFullThreshold(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		rival := nodetest.AliceHolds(r)
		for range 3 {
			time.Sleep(20*time.Second + 200*time.Millisecond)
			r.Crash(time.Hour)
			r.Expect(rules.Refused, rival)
		}
		// A crash forgets up to a tick of idleness.
		r.ExpectFreeAfter(21*time.Second, 2*time.Second, rival)
	})
}

func TestActivityEarnsAnotherFullThreshold(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		rival := nodetest.AliceHolds(r)
		r.Crash(time.Hour)
		time.Sleep(50 * time.Second)
		r.Expect(rules.Success, nodetest.CheckIn("alice"))
		r.Crash(time.Hour)
		r.ExpectFreeAfter(time.Minute, nodetest.Moment, rival)
	})
}

func TestTheOverdueStayOverdueAfterARestart(t *testing.T) {
	for name, restart := range map[string]func(*nodetest.Rig){
		"crash": func(r *nodetest.Rig) { time.Sleep(2 * time.Second); r.Crash(0) },
		"stop":  func(r *nodetest.Rig) { r.Stop(); r.Start() },
	} {
		t.Run(name, func(t *testing.T) {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				rival := nodetest.AliceHolds(r)
				time.Sleep(time.Minute + nodetest.Moment)
				restart(r)
				r.Expect(rules.Success, rival)
			})
		})
	}
}

func TestAFailingStoreIsNotIdleness(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		rival := nodetest.AliceHolds(r)
		time.Sleep(30 * time.Second)
		r.SetFault(nodetest.FailBefore)
		time.Sleep(time.Hour)
		r.SetFault(nodetest.NoFault)
		r.ExpectFreeAfter(time.Minute, 200*time.Millisecond, rival)
	})
}

func TestTicksStopWhenNobodyIsCurrent(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		rival := nodetest.AliceHolds(r)
		time.Sleep(2 * time.Minute)
		before := r.Appends.Load()
		time.Sleep(time.Hour)
		r.Report("")
		if writes := r.Appends.Load() - before; writes != 0 {
			r.Errorf("an idle hour took %d writes", writes)
		}
		// The quiet hour is no outage, so it earns nothing.
		r.Expect(rules.Success, rival)
	})
}

func TestAForgottenSeatIsDroppedAfterADay(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Enter("alice"))
		for _, step := range []struct {
			wait time.Duration
			want int
		}{{24 * time.Hour, 1}, {2 * time.Minute, 0}} {
			time.Sleep(step.wait)
			if got := len(slices.Collect(r.Report("").Users)); got != step.want {
				r.Fatalf("%d users, want %d", got, step.want)
			}
		}
	})
}

func TestInfoCountsAsActivityAfterItsReading(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		rival := nodetest.AliceHolds(r)
		time.Sleep(50 * time.Second)
		for _, wantIdle := range []time.Duration{50 * time.Second, 0} {
			report := r.Report("alice")
			if idle := report.Time.Sub(slices.Collect(report.Users)[0].Activity).Round(time.Second); idle != wantIdle {
				r.Errorf("idle for %v, want %v", idle, wantIdle)
			}
		}
		r.ExpectFreeAfter(time.Minute, nodetest.Moment, rival)
	})
}
