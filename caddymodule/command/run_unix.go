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

// child is the command in a process group of its own, which its own children share.
type child struct {
	exited    chan exitCode
	suspended chan syscall.Signal

	group int
	// terminal is the controlling one, or nil. The command gets it only if it is
	// interactive, since the rest of a pipeline may be using it.
	terminal    *os.File
	interactive bool
	dismiss     func()
}

func startChild(program *exec.Cmd, signals chan<- os.Signal) (*child, error) {
	c := &child{exited: make(chan exitCode, 1), suspended: make(chan syscall.Signal, 1)}
	c.terminal, _ = os.OpenFile("/dev/tty", os.O_RDWR, 0) // There may be none.
	c.interactive = isTerminal(os.Stdin) && isTerminal(os.Stdout)
	program.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(program.SysProcAttr)
	if c.interactive && c.inForeground(ownGroup()) {
		program.SysProcAttr.Foreground, program.SysProcAttr.Ctty = true, int(c.terminal.Fd())
	}
	signal.Notify(signals, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT)
	// Linux kills the command when the thread that started it ends.
	runtime.LockOSThread()
	err := program.Start()
	// Taking the terminal back would suspend this process. The command must not inherit this.
	signal.Ignore(unix.SIGTTOU)
	if err != nil {
		if program.SysProcAttr.Foreground {
			c.giveTerminal(ownGroup())
		}
		return nil, err
	}
	c.group = program.Process.Pid
	c.dismiss = guard(c.group)
	go c.wait()
	return c, nil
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
func (c *child) wait() {
	for {
		var status unix.WaitStatus
		switch _, err := unix.Wait4(c.group, &status, unix.WUNTRACED, nil); {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			c.exited <- exitOther
		case status.Stopped():
			select {
			case c.suspended <- status.StopSignal():
			default:
			}
			continue
		case status.Signaled():
			c.exited <- exitRunSignal + exitCode(status.Signal())
		default:
			c.exited <- exitCode(status.ExitStatus())
		}
		return
	}
}

// signal reports whether any process of the group was there to get it.
func (c *child) signal(number syscall.Signal) bool { return unix.Kill(-c.group, number) == nil }

func (c *child) pass(received os.Signal) {
	if received == unix.SIGCONT && c.interactive && c.inForeground(ownGroup()) {
		c.giveTerminal(c.group)
	}
	if number, ok := received.(syscall.Signal); ok {
		c.signal(number)
	}
}

// follow suspends this process along with the command, so that the user's shell
// regains the terminal. The shell's SIGCONT is then passed on.
func (c *child) follow(by syscall.Signal) {
	if by == unix.SIGSTOP && !c.inForeground(c.group) {
		return // Whoever sent it will also resume the command.
	}
	wantsTerminal := by == unix.SIGTTIN || by == unix.SIGTTOU
	c.interactive = c.interactive || wantsTerminal
	session, _ := unix.Getsid(0) // It cannot fail for the caller.
	switch {
	case wantsTerminal && c.inForeground(ownGroup()):
		c.pass(unix.SIGCONT)
	case session == ownGroup():
		// No shell with job control started this process, so none would resume it.
		if !wantsTerminal {
			c.signal(unix.SIGCONT)
		}
	case c.inForeground(c.group):
		c.giveTerminal(ownGroup())
		_ = unix.Kill(0, unix.SIGSTOP) // the group, as the terminal would have
	default:
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
	}
}

// stop ends whatever is left of the group, by force after the grace.
func (c *child) stop(grace time.Duration) {
	if grace > 0 && c.signal(unix.SIGTERM) {
		c.signal(unix.SIGCONT)
		for deadline := time.Now().Add(grace); c.signal(0) && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	c.signal(unix.SIGKILL)
	c.dismiss()
	if c.inForeground(c.group) {
		c.giveTerminal(ownGroup())
	}
}

func ownGroup() int { return syscall.Getpgrp() }

func (c *child) inForeground(group int) bool {
	if c.terminal == nil {
		return false
	}
	foreground, err := unix.IoctlGetInt(int(c.terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == group
}

func (c *child) giveTerminal(group int) {
	_ = unix.IoctlSetPointerInt(int(c.terminal.Fd()), unix.TIOCSPGRP, group) // It fails only after a hang-up.
}
