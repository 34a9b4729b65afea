package client

import "time"

// instant is a reading of two clocks, since Go's monotonic one stands still
// while the machine is suspended.
type instant struct {
	monotonic time.Time
	withSleep time.Duration
}

func now() instant { return instant{time.Now(), clockWithSleep()} }

func (i instant) elapsed() time.Duration {
	return max(time.Since(i.monotonic), clockWithSleep()-i.withSleep)
}
