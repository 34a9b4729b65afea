package harness

import (
	"context"
	"os"
	"os/exec"
	"time"
)

// Command prepares a program that is killed at the end of the test, if it is
// still running then.
func Command(t T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = dieWithParent()
	// The user's HTTP proxy cannot reach this machine's loopback address.
	cmd.Env = append(os.Environ(), "no_proxy=localhost,127.0.0.1")
	return cmd
}

// process is one run of a server.
type process struct {
	cmd     *exec.Cmd
	logFile string
	exited  chan struct{}
	err     error // set before exited is closed
}

// spawn starts cmd with its output in a new file in dir.
func spawn(cmd *exec.Cmd, dir string) (*process, error) {
	log, err := os.CreateTemp(dir, "*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, logFile: log.Name(), exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) awaitExit(t T) {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		t.Fatalf("%s did not exit", p.cmd)
	}
}

func (p *process) output(t T) string {
	t.Helper()
	output, err := os.ReadFile(p.logFile)
	Check(t, err)
	return string(output)
}
