//go:build unix

package supervisor

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

// EndingSignals returns the signals that ask a program to end. What nohup ignores
// is left out, so that it stays ignored, for the command too.
func EndingSignals() []os.Signal {
	return slices.DeleteFunc([]os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT}, signal.Ignored)
}

// orderInterval is how often the watchdog is told the lease's deadline.
func orderInterval(threshold time.Duration) time.Duration { return threshold / 32 }

// Supervisor runs one job.
type Supervisor struct {
	watchdog *exec.Cmd
	link     *os.File
	orders   *gob.Encoder
	reports  <-chan report
	// descendants come to this process if the watchdog dies, and are then stopped from here.
	descendants *descendants

	job          Job
	terminal     *terminal
	dismissGuard func()
}

// New starts the watchdog, by running this program again with these arguments and
// a number. That program must pass the number to Watchdog. Call New before waiting
// for the lease, so that the command can start as soon as it is granted.
func New(watchdogArgs ...string) (*Supervisor, error) {
	adopted, err := adoptDescendants()
	if err != nil {
		return nil, err
	}
	s := &Supervisor{descendants: adopted, dismissGuard: func() {}}
	if err := s.startWatchdog(watchdogArgs); err != nil {
		return nil, fmt.Errorf("starting the watchdog: %w", err)
	}
	first, open := <-s.reports
	if open && first.Event == ready {
		return s, nil
	}
	s.Close()
	if first.Event == failed {
		return nil, first.Failure
	}
	return nil, fmt.Errorf("the watchdog ended at its start, with %v", s.watchdog.ProcessState)
}

func (s *Supervisor) startWatchdog(args []string) error {
	program, err := ownProgram()
	if err != nil {
		return err
	}
	// The watchdog inherits its end under the number that it has here. ExtraFiles
	// would put it in place of any file 3 that is meant for the command.
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ends[1])
	syscall.CloseOnExec(ends[0])
	s.link = os.NewFile(uintptr(ends[0]), "watchdog")
	s.orders, s.reports = gob.NewEncoder(s.link), receive[report](s.link)

	s.watchdog = newCommand(slices.Concat([]string{program}, args, []string{strconv.Itoa(ends[1])}), nil)
	s.watchdog.Args[0] = "lease-watchdog"
	// In a process group of its own, it is spared a signal to this process's group or
	// to the command's. It stays in the session, since the command needs the terminal.
	s.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return s.watchdog.Start()
}

// Close ends the watchdog of a supervisor that has run no job. After Run it does nothing.
func (s *Supervisor) Close() {
	if s.watchdog.ProcessState == nil {
		_ = s.watchdog.Process.Kill()
		_ = s.watchdog.Wait() // It reports the kill.
	}
	s.link.Close()
}

// Run returns only when the command and its descendants have been stopped. The error
// is a *StartError, ErrWatchdogDied, or the cause of the lease's end.
func (s *Supervisor) Run(job Job) (Outcome, error) {
	s.job, s.terminal = job, findTerminal()
	signal.Notify(job.Signals, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT)
	// Taking the terminal back would otherwise suspend this process.
	signal.Ignore(unix.SIGTTOU)
	s.terminal.lent = s.terminal.shouldLend()
	s.send(order{Start: &launch{Args: job.Args, Env: job.Env, Threshold: job.Threshold, Foreground: s.terminal.lent}})

	ticker := time.NewTicker(orderInterval(job.Threshold))
	defer ticker.Stop()
	code, err := s.supervise(ticker.C)
	survivors := s.stop(ticker.C)
	s.terminal.takeBack(s.descendants.group)
	return Outcome{Code: code, Survivors: survivors}, err
}

// supervise returns when the command or the lease has ended.
func (s *Supervisor) supervise(ticks <-chan time.Time) (code int, err error) {
	lease := s.job.Leases
	var signals <-chan os.Signal // They wait until the command has started.
	for lease.Err() == nil {
		select {
		case r, open := <-s.reports:
			switch {
			case !open:
				return 0, ErrWatchdogDied
			case r.Event == failed:
				return 0, r.Failure
			case r.Event == expired:
				return 0, client.ErrUnconfirmed
			case r.Event == exited:
				return r.Code, lease.Err()
			case r.Event == started:
				s.descendants.group, s.dismissGuard, signals = r.Group, guard(r.Group), s.job.Signals
			case r.Event == suspended && s.terminal.follow(s.descendants.group, r.Signal):
				s.pass(unix.SIGCONT)
			}
		case received := <-signals:
			s.pass(received.(syscall.Signal))
		case <-ticks:
			s.send(order{})
		case <-lease.Context().Done():
		}
	}
	return 0, lease.Err()
}

func (s *Supervisor) pass(number syscall.Signal) {
	// A suspended command must not wake up without its lease.
	if s.job.Leases.Err() != nil {
		return
	}
	if number == unix.SIGCONT {
		s.terminal.resume(s.descendants.group)
	}
	s.send(order{Signal: number})
}

// send adds the deadline to an order. The clock is read first, so that a pause
// between the two readings can only make the deadline earlier.
func (s *Supervisor) send(o order) {
	now := systemClock()
	o.Deadline = now + s.job.Leases.Remaining()
	s.wakeWatchdog()
	_ = s.orders.Encode(o) // If the watchdog is gone, the end of its reports says so.
}

// wakeWatchdog resumes the watchdog, in case someone has suspended it.
func (s *Supervisor) wakeWatchdog() { _ = s.watchdog.Process.Signal(unix.SIGCONT) }

// stop has the watchdog stop the descendants, and does so itself if the watchdog dies first.
func (s *Supervisor) stop(ticks <-chan time.Time) (survivors []int) {
	s.send(order{Stop: true})
	var last report
	for open := true; open && last.Event != finished; {
		select {
		case last, open = <-s.reports:
		case <-ticks:
			s.wakeWatchdog()
		}
	}
	s.Close()
	s.dismissGuard()
	if last.Event != finished {
		return s.descendants.stop(0)
	}
	return last.Survivors
}

// guard has a shell kill the command's process group if this process dies, which
// closes the shell's input. It is for when every process of this program is killed
// at once, the watchdog included. A system without a shell goes without.
func guard(group int) (dismiss func()) {
	shell := exec.Command("/bin/sh", "-c", `read line; kill -s KILL -- "-$0"`, strconv.Itoa(group))
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if _, err := shell.StdinPipe(); err != nil || shell.Start() != nil {
		return func() {}
	}
	return func() {
		_ = shell.Process.Kill()
		_ = shell.Wait() // It reports the kill.
	}
}
