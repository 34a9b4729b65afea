//go:build unix

package command

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// endingSignals end the wait for a seat, and later go to the command.
var endingSignals = []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT}

// job is a command in a process group of its own, which its children share.
type job struct {
	exited    chan exitCode
	suspended chan syscall.Signal

	group int
	// terminal is the controlling one, or nil. The job gets it only if it is
	// interactive, since the rest of a pipeline may be using it.
	terminal    *os.File
	interactive bool
	dismiss     func()
}

func startJob(program *exec.Cmd, signals chan<- os.Signal) (*job, error) {
	j := &job{exited: make(chan exitCode, 1), suspended: make(chan syscall.Signal, 1)}
	j.terminal, _ = os.OpenFile("/dev/tty", os.O_RDWR, 0) // There may be none.
	j.interactive = isTerminal(os.Stdin) && isTerminal(os.Stdout)
	program.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(program.SysProcAttr)
	if j.interactive && j.inForeground(ownGroup()) {
		program.SysProcAttr.Foreground, program.SysProcAttr.Ctty = true, int(j.terminal.Fd())
	}
	signal.Notify(signals, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT)
	// Linux kills the command when the thread that started it ends.
	runtime.LockOSThread()
	err := program.Start()
	// Taking the terminal back would suspend this process. The command must not inherit this.
	signal.Ignore(unix.SIGTTOU)
	if err != nil {
		if program.SysProcAttr.Foreground {
			j.giveTerminal(ownGroup())
		}
		return nil, err
	}
	j.group = program.Process.Pid
	j.dismiss = guard(j.group)
	go j.wait()
	return j, nil
}

// guard has a shell kill the whole group if this process dies, which closes the
// shell's input. A system without a shell has only dieWithParent.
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

// wait is exec.Cmd's Wait, except that it sees suspensions too.
func (j *job) wait() {
	for {
		var status unix.WaitStatus
		switch _, err := unix.Wait4(j.group, &status, unix.WUNTRACED, nil); {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			j.exited <- exitOther
		case status.Stopped():
			select {
			case j.suspended <- status.StopSignal():
			default:
			}
			continue
		case status.Signaled():
			j.exited <- exitRunSignal + exitCode(status.Signal())
		default:
			j.exited <- exitCode(status.ExitStatus())
		}
		return
	}
}

// signal reports whether any process of the job was there to get it.
func (j *job) signal(number syscall.Signal) bool { return unix.Kill(-j.group, number) == nil }

func (j *job) pass(received os.Signal) {
	if received == unix.SIGCONT && j.interactive && j.inForeground(ownGroup()) {
		j.giveTerminal(j.group)
	}
	if number, ok := received.(syscall.Signal); ok {
		j.signal(number)
	}
}

// follow suspends this process along with the command, so that the user's shell
// regains the terminal. The shell's SIGCONT is then passed on.
func (j *job) follow(by syscall.Signal) {
	if by == unix.SIGSTOP && !j.inForeground(j.group) {
		return // Whoever sent it will also resume the command.
	}
	wantsTerminal := by == unix.SIGTTIN || by == unix.SIGTTOU
	j.interactive = j.interactive || wantsTerminal
	session, _ := unix.Getsid(0) // It cannot fail for the caller.
	switch {
	case wantsTerminal && j.inForeground(ownGroup()):
		j.pass(unix.SIGCONT)
	case session == ownGroup():
		// No shell with job control started this process, so none would resume it.
		if !wantsTerminal {
			j.signal(unix.SIGCONT)
		}
	case j.inForeground(j.group):
		j.giveTerminal(ownGroup())
		_ = unix.Kill(0, unix.SIGSTOP) // the group, as the terminal would have
	default:
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
	}
}

// stop ends whatever is left of the job, by force after the grace.
func (j *job) stop(grace time.Duration) {
	if grace > 0 && j.signal(unix.SIGTERM) {
		j.signal(unix.SIGCONT)
		for deadline := time.Now().Add(grace); j.signal(0) && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	j.signal(unix.SIGKILL)
	j.dismiss()
	if j.inForeground(j.group) {
		j.giveTerminal(ownGroup())
	}
}

func ownGroup() int { return syscall.Getpgrp() }

func (j *job) inForeground(group int) bool {
	if j.terminal == nil {
		return false
	}
	foreground, err := unix.IoctlGetInt(int(j.terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == group
}

func (j *job) giveTerminal(group int) {
	_ = unix.IoctlSetPointerInt(int(j.terminal.Fd()), unix.TIOCSPGRP, group) // It fails only after a hang-up.
}
