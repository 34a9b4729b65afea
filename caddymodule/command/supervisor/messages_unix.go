//go:build unix

package supervisor

import (
	"encoding/gob"
	"io"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// order is a message from the supervisor to the watchdog. Every order has the
// deadline, and at most one of the other fields.
type order struct {
	// Deadline is the earliest time at which someone else could get the lease. It is
	// a reading of systemClock, since either process may be suspended while it travels.
	Deadline time.Duration

	Start  *launch
	Signal syscall.Signal
	Stop   bool
}

// launch is what the watchdog needs to start the command. The command is not among
// the watchdog's own arguments, where a pkill -f that is meant for it would find it.
type launch struct {
	Args, Env []string
	Threshold time.Duration
	// Foreground gives the command the terminal.
	Foreground bool
}

// report is a message from the watchdog to the supervisor.
type report struct {
	Event event

	Group     int
	Failure   *StartError
	Signal    syscall.Signal
	Code      int
	Survivors []int
}

type event int

const (
	// ready says that the watchdog awaits its first order.
	ready event = iota
	// started comes with the command's process Group.
	started
	// failed comes with the Failure that kept the watchdog or the command from starting.
	failed
	// suspended comes with the Signal that suspended the command.
	suspended
	// exited comes with the command's exit Code. Its descendants are stopped next.
	exited
	// expired says that the watchdog is stopping the command because the deadline is near.
	expired
	// finished is the last report, and comes with any Survivors.
	finished
)

// receive returns the messages from the other process. The channel is closed once that is gone.
func receive[Message order | report](link io.Reader) <-chan Message {
	messages := make(chan Message)
	go func() {
		defer close(messages)
		for decoder := gob.NewDecoder(link); ; {
			var message Message
			if decoder.Decode(&message) != nil {
				return
			}
			messages <- message
		}
	}()
	return messages
}

// systemClock reads a clock that all processes share, and that nobody can set.
func systemClock() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clockID, &now) // It fails only for a clock that does not exist.
	return time.Duration(now.Nano())
}
