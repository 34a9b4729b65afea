package servers

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// process is a server that can be started again and again.
type process struct {
	t T
	// directory takes the log, and the process runs as its owner.
	directory string
	// fatal is the signal that ends it without a chance to save anything.
	fatal syscall.Signal

	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func newProcess(t T, directory string, fatal syscall.Signal) *process {
	p := &process{t: t, directory: directory, fatal: fatal}
	t.Cleanup(p.kill)
	return p
}

func (p *process) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = p.directory
	// The user's settings for other servers must not reach ours.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "ETCD") || strings.HasPrefix(setting, "PG")
	})
	cmd.SysProcAttr = attributes(p.directory, p.fatal)
	return cmd
}

// run runs one of the server's tools to its end.
func (p *process) run(program string, args ...string) {
	p.t.Helper()
	if output, err := p.command(program, args...).CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func (p *process) start(program string, args ...string) {
	p.t.Helper()
	p.kill()
	log, err := os.CreateTemp(p.directory, "*.log")
	check(p.t, err)
	defer log.Close()
	cmd, exited := p.command(program, args...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	check(p.t, cmd.Start())
	p.cmd, p.log, p.exited = cmd, log.Name(), exited
	go func() {
		_ = cmd.Wait() // It only ever ends by a signal or a fault.
		close(exited)
	}()
}

// await polls until the server is ready.
func (p *process) await(ready func() error) {
	p.t.Helper()
	deadline := time.Now().Add(patience)
	for err := ready(); err != nil; err = ready() {
		if !p.running() || time.Now().After(deadline) {
			log, _ := os.ReadFile(p.log)
			p.t.Fatalf("%s is not ready: %v\n%s", p.cmd, err, log)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

func (p *process) kill() {
	if !p.running() {
		return
	}
	if p.cmd.Process.Signal(p.fatal) != nil {
		_ = p.cmd.Process.Kill() // Windows has no other signal.
	}
	<-p.exited
}
