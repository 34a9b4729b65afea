package servers

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/caddy-arcs/caddy-arcs/internal/testing/testproc"
)

// process is a server that can be started again and again.
type process struct {
	t T
	// directory takes the log, and the process runs as its owner.
	directory string
	// fatal is the signal that ends it without a chance to save anything.
	fatal syscall.Signal

	// latest is nil until the first start.
	latest *testproc.Process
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
	latest, err := testproc.Start(p.command(program, args...), p.directory)
	check(p.t, err)
	p.latest = latest
}

// await polls until the server is ready.
func (p *process) await(ready func() error) {
	p.t.Helper()
	deadline := time.Now().Add(patience)
	for err := ready(); err != nil; err = ready() {
		if !p.running() || time.Now().After(deadline) {
			log, _ := p.latest.Output()
			p.t.Fatalf("%s is not ready: %v\n%s", p.latest.Cmd, err, log)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (p *process) running() bool { return p.latest != nil && p.latest.Running() }

func (p *process) kill() {
	if !p.running() {
		return
	}
	if p.latest.Cmd.Process.Signal(p.fatal) != nil {
		_ = p.latest.Cmd.Process.Kill() // Windows has no other signal.
	}
	<-p.latest.Exited
}
