package host

import (
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	throttleLines  = 5
	throttlePeriod = 10 * time.Second
)

// NewThrottle returns a logger for lines that clients can cause at will. It
// writes each message five times in ten seconds, and then says how many it left
// out. Messages must be constants, since each has a counter. Logging through
// Check saves building the fields of a line that is left out.
func NewThrottle(logger *zap.Logger) *zap.Logger {
	return logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return &throttle{Core: core, unthrottled: logger, counters: new(sync.Map)}
	}))
}

// LogLeftOut says that count lines with the given message were not written.
func LogLeftOut(logger *zap.Logger, level zapcore.Level, message string, count int64) {
	if count > 0 {
		logger.Log(level, "lines left out", zap.String("message", message), zap.Int64("count", count))
	}
}

// throttle differs from zap's sampler in reporting what it drops, even if no
// further line comes.
type throttle struct {
	zapcore.Core
	unthrottled *zap.Logger
	counters    *sync.Map // from a message to the *atomic.Int64 of its lines in this period
}

func (t *throttle) With(fields []zapcore.Field) zapcore.Core {
	return &throttle{Core: t.Core.With(fields), unthrottled: t.unthrottled, counters: t.counters}
}

func (t *throttle) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if t.count(entry.Level, entry.Message) > throttleLines {
		return checked
	}
	return t.Core.Check(entry, checked)
}

// count numbers a line within its message's period, which the first line opens.
func (t *throttle) count(level zapcore.Level, message string) int64 {
	counter, found := t.counters.Load(message)
	if !found {
		counter, _ = t.counters.LoadOrStore(message, new(atomic.Int64))
	}
	lines := counter.(*atomic.Int64)
	number := lines.Add(1)
	if number == 1 {
		time.AfterFunc(throttlePeriod, func() {
			LogLeftOut(t.unthrottled, level, message, lines.Swap(0)-throttleLines)
		})
	}
	return number
}
