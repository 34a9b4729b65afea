package harness

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// StartOnTerminal returns the keyboard and screen of a new terminal that runs cmd.
func StartOnTerminal(t *testing.T, cmd *exec.Cmd) *os.File {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	Check(t, err)
	console := os.NewFile(uintptr(fd), "console")
	t.Cleanup(func() { console.Close() })
	Check(t, console.SetDeadline(time.Now().Add(Patience)))
	Check(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	Check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	Check(t, err)
	defer terminal.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Pdeathsig: syscall.SIGKILL}
	Check(t, cmd.Start())
	return console
}

// RestartWithTERM stops Caddy as a service manager does, and starts it again.
func RestartWithTERM(t *testing.T, server *Server) {
	t.Helper()
	pid := server.PID()
	Check(t, syscall.Kill(pid, syscall.SIGTERM))
	Eventually(t, "Caddy exits", func() bool { return syscall.Kill(pid, 0) != nil })
	server.Kill() // It has exited already. This drops the connections to it.
	server.Start()
}
