package host

import (
	"sync/atomic"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// LineQuota caps how many lines with one message are logged in a period, and
// counts the rest. Its owner says when a period ends. The zero value is ready.
type LineQuota struct{ offered, leftOut atomic.Int64 }

// Take reports whether a line is within the limit, and whether it is the period's first.
func (q *LineQuota) Take(limit int64) (allowed, first bool) {
	number := q.offered.Add(1)
	if number > limit {
		q.LeaveOut()
	}
	return number <= limit, number == 1
}

// LeaveOut counts a line that is not written.
func (q *LineQuota) LeaveOut() { q.leftOut.Add(1) }

// Renew begins the next period, and logs how many lines were left out, if any.
func (q *LineQuota) Renew(logger *zap.Logger, level zapcore.Level, message string) {
	q.offered.Store(0)
	if count := q.leftOut.Swap(0); count > 0 {
		logger.Log(level, "lines left out", zap.String("message", message), zap.Int64("count", count))
	}
}
