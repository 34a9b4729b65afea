//go:build unix

package supervisor

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal moves the controlling terminal between the supervisor's process group
// and the command's, so that a user's shell can treat the two as one job.
type terminal struct {
	// tty is nil if there is no controlling terminal.
	tty *os.File
	// interactive says that the command should have the terminal. Otherwise the rest
	// of a pipeline may be using it.
	interactive bool
	// lent says that the terminal was given to the command, and not taken back since.
	lent bool
}

func openTTY() (*os.File, error) { return os.OpenFile("/dev/tty", os.O_RDWR, 0) }

func findTerminal() *terminal {
	tty, _ := openTTY() // There may be none.
	return &terminal{tty: tty, interactive: term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))}
}

// shouldLend reports whether the command wants the terminal, and this process has it to give.
func (t *terminal) shouldLend() bool { return t.interactive && t.foreground() == ownGroup() }

// resume gives the terminal to a command that is about to get SIGCONT, if it should have it.
func (t *terminal) resume(group int) {
	if t.shouldLend() {
		t.give(group)
	}
}

// follow suspends this process along with the command, so that the user's shell
// regains the terminal. The shell's SIGCONT is then passed on. If follow returns
// true, the command should be resumed at once instead.
func (t *terminal) follow(group int, by syscall.Signal) (resume bool) {
	if by == unix.SIGSTOP && t.foreground() != group {
		return false // Whoever sent it will also resume the command.
	}
	wantsTerminal := by == unix.SIGTTIN || by == unix.SIGTTOU
	t.interactive = t.interactive || wantsTerminal
	session, _ := unix.Getsid(0) // It cannot fail for the caller.
	switch {
	case wantsTerminal && t.foreground() == ownGroup():
		return true
	case session == ownGroup():
		// No shell with job control started this process, so none would resume it.
		return !wantsTerminal
	case t.foreground() == group:
		t.give(ownGroup())
		_ = unix.Kill(0, unix.SIGSTOP) // the group, as the terminal would have
	default:
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
	}
	return false
}

// takeBack regains the terminal from a command that has been stopped. If the command
// was a shell, the terminal may be with one of its jobs, whose group is empty by now.
func (t *terminal) takeBack(group int) {
	holder := t.foreground()
	if holder > 0 && (holder == group || t.lent && errors.Is(unix.Kill(-holder, 0), unix.ESRCH)) {
		t.give(ownGroup())
	}
}

func ownGroup() int { return syscall.Getpgrp() }

// foreground returns the process group that has the terminal, or -1.
func (t *terminal) foreground() int {
	if t.tty == nil {
		return -1
	}
	group, err := unix.IoctlGetInt(int(t.tty.Fd()), unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return group
}

func (t *terminal) give(group int) {
	t.lent = group != ownGroup()
	_ = unix.IoctlSetPointerInt(int(t.tty.Fd()), unix.TIOCSPGRP, group) // It fails only after a hang-up.
}
