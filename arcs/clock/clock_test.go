package clock_test

import (
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

func TestSpan(t *testing.T) {
	for seconds, want := range map[float64]clock.Time{
		0: clock.Never, 4e9: clock.Never, 1e300: clock.Never, 1e-10: -1, 1e-9: 1, 0.3: clock.Time(300 * time.Millisecond),
	} {
		if got := clock.Span(seconds); got != want {
			t.Errorf("%g seconds are %d, want %d", seconds, got, want)
		}
	}
}

func TestImpossibleMomentsAreRefused(t *testing.T) {
	if err := (clock.Moment{Time: clock.Time(time.Hour), Wall: 1_800_000_000_000, FenceFloor: 1_800_000_000_000_000}).Check(); err != nil {
		t.Error(err)
	}
	for _, m := range []clock.Moment{{Time: -1}, {Time: clock.Never}, {Wall: 1 << 62}, {Wall: -1 << 62}, {FenceFloor: 1 << 63}} {
		if m.Check() == nil {
			t.Errorf("%+v was accepted", m)
		}
	}
}
