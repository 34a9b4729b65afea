package integration

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// startOnTerminal returns the keyboard and screen of a new terminal that runs cmd.
func startOnTerminal(t *testing.T, cmd *exec.Cmd) *os.File {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	h.Check(t, err)
	console := os.NewFile(uintptr(fd), "console")
	t.Cleanup(func() { console.Close() })
	h.Check(t, console.SetDeadline(time.Now().Add(h.Patience)))
	h.Check(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	h.Check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	h.Check(t, err)
	defer terminal.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Pdeathsig: syscall.SIGKILL}
	h.Check(t, cmd.Start())
	return console
}

func TestRunOnTerminal(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, "")
	shell := server.Command("sh", "-c", `
		run() { "$0" arcs run --url "$URL" --resource r -- sh -c "$1"; }
		run 'echo ready; read a; echo "got $a"'
		read b; echo "back $b"
		echo | run 'echo prompt; read a </dev/tty; echo "got $a"'
		"$0" arcs run --url "$URL" --resource r --user ada --threshold 8s -- sh -mc 'sh -c "echo inner; read a"; exit'
		echo "lost $?"; read b; echo "back $b"
		set -m
		run 'echo ready; read a; echo "got $a"; read a'
		echo suspended; read b; fg; echo "code $?"`, h.Binary(t))
	shell.Env = append(shell.Env, "URL="+server.URL+"/default")
	console := startOnTerminal(t, shell)
	screen := bufio.NewReader(console)
	for _, step := range []struct{ await, press string }{
		{"ready", "one\n"}, {"got one", "two\n"}, {"back two", ""},
		{"prompt", "three\n"}, {"got three", ""},
		// This command is a shell that has handed the terminal on to a job when its lease is lost.
		{"inner", ""}, {"lost 76", "again\n"}, {"back again", ""},
		{"ready", "\x1a"}, {"suspended", "\nfour\n"}, {"got four", "\x03"}, {"code 130", ""},
	} {
		for shown := ""; !strings.HasSuffix(shown, step.await+"\r\n"); {
			line, err := screen.ReadString('\n')
			if shown += line; err != nil {
				t.Fatalf("got %q and %v, want %q", shown, err, step.await)
			}
		}
		if step.await == "inner" {
			operator{t: t, server: server}.run("end", "ada")
		}
		fmt.Fprint(console, step.press)
	}
	h.Check(t, shell.Wait())
	expectRows(t, api.Info())
}
