//go:build unix

package supervisor

import (
	"encoding/gob"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// clockCheck is how soon the watchdog notices that the machine was suspended, which no timer counts.
const clockCheck = 200 * time.Millisecond

// watchdog is the command's parent process.
type watchdog struct {
	orders      <-chan order
	reports     chan<- report
	descendants *descendants

	deadline, threshold time.Duration
}

// Watchdog does the work of the process that New starts. fd is its link to the supervisor.
func Watchdog(fd int) error {
	// A signal to all of a service's processes must leave this one to clear up. If
	// the signals were ignored instead of caught, the command would ignore them too.
	signal.Notify(make(chan os.Signal, 1), append(EndingSignals(), unix.SIGTSTP)...)
	syscall.CloseOnExec(fd)
	link := os.NewFile(uintptr(fd), "supervisor")

	// A suspended supervisor reads nothing, so the work must never wait for a write.
	// The buffer has room for every report of one run.
	reports := make(chan report, 8)
	go func() {
		defer close(reports)
		w := watchdog{orders: receive[order](link), reports: reports}
		reports <- report{Event: finished, Survivors: w.run()}
	}()
	encoder := gob.NewEncoder(link)
	for r := range reports {
		_ = encoder.Encode(r) // If the supervisor is gone, the end of its orders says so.
	}
	return link.Close()
}

func (w *watchdog) run() (survivors []int) {
	var err error
	if w.descendants, err = adoptDescendants(); err != nil {
		w.reports <- report{Event: failed, Failure: &StartError{Text: err.Error()}}
		return nil
	}
	childChanged := make(chan os.Signal, 1)
	signal.Notify(childChanged, unix.SIGCHLD)
	w.reports <- report{Event: ready}

	first := <-w.orders
	if first.Start == nil {
		return nil // The supervisor got no lease.
	}
	w.deadline, w.threshold = first.Deadline, first.Start.Threshold
	if w.timeToWork() <= 0 {
		w.reports <- report{Event: expired}
		return nil
	}
	if err := w.start(first.Start); err != nil {
		w.reports <- report{Event: failed, Failure: NewStartError(err)}
		return nil
	}
	w.reports <- report{Event: started, Group: w.descendants.group}
	return w.descendants.stop(w.watch(childChanged))
}

// start puts the command in a process group of its own, which its children share unless they leave it.
func (w *watchdog) start(l *launch) error {
	command := newCommand(l.Args, l.Env)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if l.Foreground {
		tty, err := openTTY()
		if err != nil {
			return err
		}
		defer tty.Close()
		command.SysProcAttr.Foreground, command.SysProcAttr.Ctty = true, int(tty.Fd())
	}
	if err := command.Start(); err != nil {
		return err
	}
	w.descendants.group = command.Process.Pid
	return nil
}

// watch returns when the descendants must be stopped, with the time that they get to end by themselves.
func (w *watchdog) watch(childChanged <-chan os.Signal) (grace time.Duration) {
	for w.timeToWork() > 0 {
		select {
		case o, open := <-w.orders:
			if !open {
				return 0 // The supervisor was killed, and the command goes the same way.
			}
			w.deadline = o.Deadline
			if o.Stop {
				return w.grace()
			}
			// A suspended command must not wake up without its lease.
			if o.Signal != 0 && w.timeToWork() > 0 {
				w.descendants.pass(o.Signal)
			}
		case <-childChanged:
			if w.reportChanges() {
				return w.grace()
			}
		case <-time.After(min(w.timeToWork(), clockCheck)):
		}
	}
	w.reports <- report{Event: expired}
	return w.grace()
}

// reportChanges tells the supervisor what has happened to the command.
func (w *watchdog) reportChanges() (hasExited bool) {
	status, changed := w.descendants.reap()
	switch {
	case !changed:
		return false
	case status.Stopped():
		// A command can be suspended any number of times, which must not fill the buffer.
		if len(w.reports) <= 1 {
			w.reports <- report{Event: suspended, Signal: status.StopSignal()}
		}
		return false
	case status.Signaled():
		w.reports <- report{Event: exited, Code: 128 + int(status.Signal())}
	default:
		w.reports <- report{Event: exited, Code: status.ExitStatus()}
	}
	return true
}

// timeToWork is how long the command may go on if no order comes. The supervisor
// gives up a lease that has a quarter of its threshold left. The watchdog allows a
// little longer, since the deadline that it knows can be one order out of date.
func (w *watchdog) timeToWork() time.Duration {
	return w.deadline - systemClock() - w.threshold/4 + 2*orderInterval(w.threshold)
}

// grace is half of the time that is left, so that the kill lands before another grant can.
func (w *watchdog) grace() time.Duration { return min(w.deadline-systemClock(), w.threshold/4) / 2 }
