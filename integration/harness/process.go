package harness

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/caddy-arcs/caddy-arcs/internal/testing/testproc"
)

// Command prepares a program that is killed at the end of the test, if it is
// still running then.
func Command(t T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = testproc.DieWithParent(syscall.SIGKILL)
	// The user's HTTP proxy cannot reach this machine's loopback address.
	cmd.Env = append(os.Environ(), "no_proxy=localhost,127.0.0.1")
	return cmd
}

// FreePort reserves a loopback port until the end of the test.
func FreePort(t T) string {
	t.Helper()
	return testproc.FreePort(t)
}

func awaitExit(t T, run *testproc.Process) {
	t.Helper()
	select {
	case <-run.Exited:
	case <-time.After(Patience):
		t.Fatalf("%s did not exit", run.Cmd)
	}
}

func outputOf(t T, run *testproc.Process) string {
	t.Helper()
	output, err := run.Output()
	Check(t, err)
	return output
}
