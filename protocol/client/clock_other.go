//go:build !linux

package client

import "time"

// clockWithSleep is the wall clock. A step forward can end a lease early, but
// no step makes one last longer.
func clockWithSleep() time.Duration { return time.Duration(time.Now().UnixNano()) }
