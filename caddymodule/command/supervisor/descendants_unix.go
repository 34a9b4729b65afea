//go:build unix

package supervisor

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// stopCheck is how often stop looks whether any process is left.
	stopCheck = 20 * time.Millisecond
	// killPatience is how long stop waits for processes to die of SIGKILL. One that
	// outlasts it belongs to another user, or is stuck in the kernel.
	killPatience = 5 * time.Second
)

// descendants is the command and all that it has started.
type descendants struct {
	// group is the ID of the command and of its process group, or 0 before it starts.
	group int
	// inherited has the children that this process had before the command. A shell
	// hands over its own when it execs a program.
	inherited []int
}

// found is the descendants of one moment.
type found struct {
	pids []int
	// targets reaches each of them once, as kill(2) takes it: a negative number is a process group.
	// Parents come first, so that a script cannot go on to its next step when its job dies.
	targets []int
}

func (f found) signal(number syscall.Signal) {
	for _, target := range f.targets {
		_ = unix.Kill(target, number) // It may have just exited. If it may not be signalled, stop reports it.
	}
}

// pass sends a signal to the command's process group, as a terminal would. SIGTERM
// asks for the whole job to end, so it goes to every descendant.
func (d *descendants) pass(number syscall.Signal) {
	if number == unix.SIGTERM {
		d.find().signal(number)
	} else {
		_ = unix.Kill(-d.group, number) // It may have just exited.
	}
}

// reap collects the children that have exited, and returns the command's latest change, if any.
func (d *descendants) reap() (command unix.WaitStatus, changed bool) {
	for {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED, nil) // The only error is that there is no child.
		if pid <= 0 {
			return command, changed
		}
		if pid == d.group {
			command, changed = status, true
		}
	}
}

// stop asks the descendants to end, and kills those that are left after the grace.
func (d *descendants) stop(grace time.Duration) (survivors []int) {
	killAt := systemClock() + grace
	left := d.remaining()
	if grace > 0 {
		left.signal(unix.SIGTERM)
		left.signal(unix.SIGCONT)
	}
	for len(left.targets) > 0 && systemClock() < killAt {
		time.Sleep(min(stopCheck, killAt-systemClock()))
		left = d.remaining()
	}
	// One round is not enough, since a process can start another just before it is killed.
	for giveUp := time.Now().Add(killPatience); len(left.targets) > 0 && time.Now().Before(giveUp); {
		left.signal(unix.SIGKILL)
		time.Sleep(stopCheck)
		left = d.remaining()
	}
	return left.pids
}

// remaining is empty only if no descendant is left, however fast they come and go.
// While there is any, one of them is a child of this process, and a child stays
// listed until the next reap even if it exits.
func (d *descendants) remaining() found {
	d.reap()
	return d.find()
}
