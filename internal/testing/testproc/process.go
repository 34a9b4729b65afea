// Package testproc gives tests and the benchmark what any server of theirs
// needs: a port, and a process that logs to a file.
package testproc

import (
	"os"
	"os/exec"
)

// Process is one run of a server.
type Process struct {
	Cmd *exec.Cmd
	// Exited is closed when the process is gone, and Err then says how it ended.
	Exited chan struct{}
	Err    error

	logFile string
}

// Start starts cmd with its output in a new file in dir.
func Start(cmd *exec.Cmd, dir string) (*Process, error) {
	log, err := os.CreateTemp(dir, "*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{Cmd: cmd, Exited: make(chan struct{}), logFile: log.Name()}
	go func() {
		p.Err = cmd.Wait()
		close(p.Exited)
	}()
	return p, nil
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.Exited:
		return false
	default:
		return true
	}
}

// Output returns what the process has printed so far.
func (p *Process) Output() (string, error) {
	output, err := os.ReadFile(p.logFile)
	return string(output), err
}
