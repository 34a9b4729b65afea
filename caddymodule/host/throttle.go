package host

import (
	"sync"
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
		return &throttle{Core: core, unthrottled: logger, quotas: new(sync.Map)}
	}))
}

// throttle differs from zap's sampler in reporting what it drops, even if no
// further line comes.
type throttle struct {
	zapcore.Core
	unthrottled *zap.Logger
	quotas      *sync.Map // from a message to its *LineQuota
}

func (t *throttle) With(fields []zapcore.Field) zapcore.Core {
	return &throttle{Core: t.Core.With(fields), unthrottled: t.unthrottled, quotas: t.quotas}
}

func (t *throttle) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !t.take(entry.Level, entry.Message) {
		return checked
	}
	return t.Core.Check(entry, checked)
}

// take reports whether a line is within its message's quota. The first line opens a period.
func (t *throttle) take(level zapcore.Level, message string) bool {
	stored, found := t.quotas.Load(message)
	if !found {
		stored, _ = t.quotas.LoadOrStore(message, new(LineQuota))
	}
	quota := stored.(*LineQuota)
	allowed, first := quota.Take(throttleLines)
	if first {
		time.AfterFunc(throttlePeriod, func() { quota.Renew(t.unthrottled, level, message) })
	}
	return allowed
}
