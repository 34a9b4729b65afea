package client

import (
	"time"

	"golang.org/x/sys/unix"
)

func clockWithSleep() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &t) // Every kernel that Go supports has it.
	return time.Duration(t.Nano())
}
