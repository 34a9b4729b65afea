package host

import (
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestThrottleCountsWhatItLeavesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		throttled := NewThrottle(zap.New(core))
		for range 50 {
			throttled.Warn("flood")
			throttled.With(zap.String("user", "alice")).Warn("flood")
			throttled.Debug("disabled")
		}
		throttled.Warn("rare")
		if floods, all := logs.FilterMessage("flood").Len(), logs.Len(); floods != throttleLines || all != throttleLines+1 {
			t.Fatalf("wrote %v, want %d of the flood and the rare line", logs.All(), throttleLines)
		}

		logs.TakeAll()
		time.Sleep(throttlePeriod)
		synctest.Wait()
		reports := logs.FilterField(zap.String("message", "flood")).FilterField(zap.Int64("count", 100-throttleLines))
		if reports.Len() != 1 || logs.Len() != 1 {
			t.Fatalf("after the period: %v, want one count of the flood", logs.All())
		}

		throttled.Warn("flood")
		if logs.FilterMessage("flood").Len() != 1 {
			t.Error("the next period began with a line left out")
		}
	})
}
